"""--heap, on programs whose allocations are known."""

import gzip
import math
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from exports import protobuf_field, varints
from heap_checks import FORMS, MIB, HeapCase
from support import program, wait_until

FORKS_AFTER_INPUT = """
import os, sys
kept = bytearray(1 << 20)
print("ready", flush=True)
sys.stdin.read()
if not os.fork():
    kept = bytearray(1 << 20)
    os._exit(0)
print(os.wait3(0)[2].ru_nvcsw)
"""


class EachMethod:
    def test_every_form_is_in_its_views(self):
        self.check_forms(program("heap.c"))

    def test_threads_that_free_each_others_blocks_leak_nothing(self):
        self.assertEqual(self.heap(program("heap.c"), "threads").stdout, "done\n")
        self.assertEqual(self.folded("--view", "leaked"), {})
        for view in ("allocated", "peak"):
            self.assert_estimate(self.folded("--view", view).at("hand_over"), 2 * 100_000 * 200)

    def test_each_process_owns_its_blocks_through_fork_exec_and_a_kill(self):
        self.heap(program("heap.c"), "family")
        self.assertEqual(self.sites("leaked"), {"by_malloc": 1, "by_calloc": 2, "by_memalign": 6})

    def test_a_process_under_a_seccomp_filter_lives_and_is_said_to_be_unseen(self):
        self.check_sandbox("filter")


class Bpf(EachMethod, HeapCase):
    method = "bpf"


class Perf(EachMethod, HeapCase):
    method = "perf"
    unprivileged = True


class Timer(EachMethod, HeapCase):
    method = "timer"
    unprivileged = True


class Programs(HeapCase):
    def test_musl(self):
        self.check_forms(program("heap.c", "-fasynchronous-unwind-tables", compiler="musl-gcc"))

    def test_operators_new_and_delete(self):
        self.check_operators()

    def test_a_c_program_finds_no_jemalloc_and_its_plugin_keeps_its_operators(self):
        plugin = program("heap_plugin.cpp", "-shared", "-fPIC")
        self.assertEqual(self.heap(program("heap_host.c"), plugin).stdout, "no jemalloc\n3 calls\n")
        self.assertEqual(self.sites("leaked"), {"by_plugin": 3})

    def test_memory_between_two_stacks_may_be_unmapped(self):
        hazard = program("heap_hazard.c")
        for prefix in ((), (hazard, "contain")):
            self.run_command(*prefix, *self.record_words("--heap", "-q", hazard, "stacks"))
            self.assertEqual(self.sites("leaked"), {"by_coroutine": 2})

    def test_strict_seccomp(self):
        self.check_sandbox("strict")

    def test_a_program_that_never_exits(self):
        recorder = self.start_heap(program("heap.c"), "endless")
        recorder.terminate()
        recorder.wait()
        self.assertEqual(self.sites("leaked"), {"by_memalign": 6})

    def test_only_what_kept_growing_is_a_leak(self):
        self.heap(program("heap.c"), "serve")
        self.assertNotIn("leak", self.finding_ids())
        self.heap(program("heap.c"), "serve", "drip")
        findings = {each["id"]: each["text"] for each in self.json("report")["findings"]}
        self.assertRegex(findings["leak"], r"from drip \(heap\.c:\d+\).* 83\.9 MB")

    def test_a_hot_site_is_thinned_and_neither_hides_others_nor_makes_a_peak(self):
        self.heap(program("heap.c"), "hot")
        # Each of the last doublings has 128 samples, and together they hold most of the bytes.
        self.assertAlmostEqual(self.folded("--view", "allocated").at("hot_loop") / 1e11, 1,
                               delta=5 / math.sqrt(128))
        peak = self.folded("--view", "peak")
        self.assertEqual((peak.at("hot_loop"), peak.at("by_memalign")), (0, 6 * MIB))
        self.assertEqual(peak.at("small_table"), self.folded("--view", "leaked").at("small_table"))

    def test_signal_handlers_and_errno_are_undisturbed(self):
        self.heap(program("heap.c"), "signals")
        self.assertEqual(self.folded("--view", "leaked"), {})

    def test_without_stacks_the_caller_is_still_named(self):
        self.heap("--call-graph", "none", program("heap.c"), "forms")
        self.assertEqual(self.sites("leaked"), FORMS)


class Troubles(HeapCase):
    # A recorder that is stopped would hold up a program that the timer method traces.
    method = "perf"

    def test_a_full_ring_makes_no_leak(self):
        recorder = self.start_heap(program("heap.c"), "flood")
        recorder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, recorder.pid, os.WSTOPPED)
        print(file=recorder.stdin, flush=True)
        self.assertEqual(recorder.stdout.readline(), "ready\n")
        recorder.send_signal(signal.SIGCONT)
        recorder.communicate()
        self.assertEqual(self.folded("--view", "leaked"), {})
        self.assertIn("lost-allocations", self.finding_ids())

    def test_the_program_outlives_the_recorder_in_silence(self):
        recorder = self.start_heap(program("heap.c"), "orphan")
        wait_until((self.dir / "hotwait.data").exists, "the recording")
        recorder.kill()
        recorder.wait()
        self.assertEqual(recorder.communicate(), ("quiet\n", ""))
        refusal = self.hotwait("report", "--view", "leaked", status=None)
        self.assertIn("not finished", refusal.stderr)

    def test_python_does_not_wait_for_a_recorder_that_was_killed(self):
        recorder = self.start_heap("/usr/bin/python3", "-c", FORKS_AFTER_INPUT)
        recorder.kill()
        recorder.wait()
        # Waiting would take a thousand sleeps.
        self.assertLess(int(recorder.communicate()[0]), 500)

    def record_hidden(self, *flags):
        recorder = self.start_heap(program("heap.c", *flags), "hidden")
        status = Path(f"/proc/{recorder.pid}/status")

        def sleeps():
            return int(re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", status.read_text())[1])

        # Resident memory is read every 10 ms, between two of the recorder's sleeps.
        time.sleep(0.02)
        before = sleeps()
        wait_until(lambda: sleeps() > before + 20, "a reading of resident memory")
        return recorder.communicate()[1]

    def test_memory_outside_the_heap_has_a_row(self):
        self.record_hidden()
        # The block that makes the peak was never touched.
        outside = self.folded("--view", "peak").at("[resident, outside the heap]")
        self.assertAlmostEqual(outside / MIB, 64 - 50, delta=3)

    def test_a_static_program_is_said_to_be_unseen(self):
        self.assertIn("linked statically", self.record_hidden("-static"))
        for view in ("allocated", "peak"):
            unseen = self.folded("--view", view).at("[heap not seen: static program]")
            self.assertAlmostEqual(unseen / MIB, 64, delta=3)
        self.assertIn("heap-not-seen", self.finding_ids())

    def test_a_static_program_has_no_preload_to_pass_on(self):
        static = program("heap_hazard.c", "-static")
        path = f"PATH=/nowhere:{static.parent}"
        for name in (static, static.name):
            done = self.run_command("env", "-u", "LD_PRELOAD", path,
                                    *self.record_words("--heap", "-q", name, "preload"))
            self.assertEqual(done.stdout, "none\n")

    def test_a_program_is_judged_by_its_own_file_and_not_by_its_path(self):
        shutil.copy(program("heap.c", "-static"), self.dir / "gone")
        recorder = self.start_heap("sh", "-c", "exec 3<gone; rm gone; exec /proc/self/fd/3 endless")
        self.assertIn("linked statically", recorder.stderr.readline())

    def test_a_built_in_allocator_keeps_its_blocks_and_is_said_to_be_unseen(self):
        done = self.heap(program("heap.c", "-DOWN_ALLOCATOR", "-fno-builtin"), "array")
        self.assertIn("has a malloc built in", done.stderr)

    def test_a_cleared_environment_is_said_to_be_unseen(self):
        recorder = self.start_heap("env", "-i", program("heap.c"), "hidden")
        self.assertIn("did not load the shim", recorder.stderr.readline())

    def test_a_running_program_is_said_to_be_unseen(self):
        target = self.start(program("heap.c"), "hidden", stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
        target.stdout.readline()
        self.assertIn("already running", self.heap("-p", target.pid, "--duration", 0.05).stderr)
        unseen = self.folded("--view", "leaked").at("[heap not seen: already running]")
        self.assertAlmostEqual(unseen / MIB, 64, delta=3)

    def test_the_views_need_the_option(self):
        self.record("-q", "true")
        self.assertIn("--heap", self.hotwait("report", "--view", "peak", status=None).stderr)


class Outputs(HeapCase):
    def test_each_output_has_the_bytes(self):
        self.heap("-o", "old.data", program("heap.c"), "endless")
        summary = self.record("--heap", program("heap.c"), "forms").stderr
        self.assertRegex(summary, r"(?s)HEAP.*peak +81\.8 MB.*briefly +heap\.c:\d+.*leaked +37\.7")
        report = self.json("report", "--view", "leaked")
        self.assertEqual(report["unit"], "bytes")
        self.assertEqual([report["rows"][0][key] for key in ("symbol", "self", "margin")],
                         ["by_mremap", 8 * MIB, 0])
        self.assertLess(self.folded("--view", "cpu").under("by_mremap"), MIB)
        self.assertRegex(self.hotwait("annotate", "--view", "leaked", "by_calloc").stdout,
                         r"100.*calloc\(2, MIB\)")
        difference = self.hotwait("diff", "--view", "leaked", "old.data", "hotwait.data").stdout
        self.assertRegex(difference, r"(?s)leaked +6\.29 MB +37\.7 MB.*\+8\.39 MB.*by_mremap")
        self.assertRegex(self.hotwait("script", "--view", "leaked").stdout, "8388608 +leaked:")
        for form in ("svg", "speedscope", "firefox", "callgrind"):
            text = self.hotwait("export", "--format", form, "--view", "leaked").stdout
            self.assertIn("by_mremap", text)
            self.assertNotIn("briefly", text)

        pprof = gzip.decompress(self.hotwait("export", "--format", "pprof", "--view", "leaked",
                                             text=False).stdout)
        strings = list(protobuf_field(pprof, 6))
        types = [strings[next(protobuf_field(each, 1))] for each in protobuf_field(pprof, 1)]
        values = [varints(next(protobuf_field(each, 2))) for each in protobuf_field(pprof, 2)]
        self.assertEqual(dict(zip(types, map(sum, zip(*values)))),
                         {b"alloc_objects": 13, b"alloc_space": 90 * MIB, b"inuse_objects": 9,
                          b"inuse_space": 36 * MIB})
