"""Provokes each finding, does what its own text says, and sees the finding go.

Advice about the program is followed by a variant of the program. Where the advice is root or a
sysctl (kernel-hidden, wait-stacks-denied), it is followed by becoming root, so those tests need
root. timer-fallback is provoked by a seccomp filter, which is then lifted; its sysctl is in
tests/guests/test_capture.py. ELSEWHERE lists the findings that only another machine can have.
"""

import os
import re
import shlex
import signal
import subprocess
import unittest
from pathlib import Path

import support
from support import Case, program

ELSEWHERE = {
    "throttled": "takes a sysctl to provoke: tests/guests/test_sample_rate.py",
    "sample-rate-lowered": "its sysctl is followed in tests/guests/test_sample_rate.py",
    "no-hardware-counters": "takes a PMU that is broken: tests/guests/test_arm.py",
    "bpf-unsafe": "only a newer kernel helps",
    "timer-lockstep": "tests/e2e/test_timer.py provokes it, and test_record.py shows perf immune",
    "lost-regions": "takes a recorder that falls behind: tests/capture/test_regions.c",
    "perf-data-incomplete": "gives no advice",
    "runtime-unknown": "gives no advice",
    "deadlock": "gives no advice",
    "stuck": "gives no advice",
    "stalls": "followed in tests/e2e/test_calls.py",
    "calls-let-go": "tests/extra/test_call_probes.py provokes it",
    "leak": "followed in tests/e2e/test_heap.py",
    "memory-growth": "tests/e2e/test_resources.py provokes it",
    "heap-not-seen": "tests/e2e/test_heap.py provokes it",
    "lost-allocations": "tests/e2e/test_heap.py provokes it",
    "cpu-throttled": "takes a cgroup: tests/guests/test_throttling.py",
}
FOLLOWED = set()
BECOME_ROOT = r"\bsudo\b|\bas root\b"
SAMPLE_MORE = r"--repeat|-F\b|[Rr]ecord for longer"


def follows(finding_id):
    """Marks a test as following this finding's advice."""
    FOLLOWED.add(finding_id)

    def mark(test):
        test.finding_id = finding_id
        return test
    return mark


def advised(*words):
    return [program("advised.c"), *words]


def stolen_ticks():
    return int(Path("/proc/stat").read_text().split()[8])


class AdviceCase(Case):
    @property
    def finding_id(self):
        return getattr(self, self._testMethodName).finding_id

    def findings(self):
        """The text of each finding. Whatever a test records as root is checked here."""
        texts = {each["id"]: each["text"] for each in self.json("report")["findings"]}
        if support.IS_ROOT and not self.unprivileged:
            self.assertNotRegex("\n".join(texts.values()), BECOME_ROOT)
        return texts

    def advice(self, pattern):
        """The part of the finding's text that matches, or that its group does."""
        findings = self.findings()
        self.assertIn(self.finding_id, findings)
        self.assertRegex(findings[self.finding_id], pattern)
        match = re.search(pattern, findings[self.finding_id])
        return match[match.lastindex or 0]

    def assert_gone(self):
        self.assertNotIn(self.finding_id, self.findings())

    def type_in(self, line):
        """Runs a line as a user who pastes it into a shell would, and returns its output."""
        path = f"{Path(support.hotwait_path()).parent}:{os.environ['PATH']}"
        return self.run_command("sh", "-c", line, env={**os.environ, "PATH": path}).stdout

    def use(self, method, unprivileged=False):
        if refusal := support.method_refusal(method, unprivileged):
            self.skipTest(refusal)
        self.method, self.unprivileged = method, unprivileged

    def become_root(self):
        if not support.IS_ROOT:
            self.skipTest("following this advice takes root")
        self.use("bpf")
        self.method = None
        (self.dir / "hotwait.data").unlink()


class Coverage(unittest.TestCase):
    def test_each_finding_of_the_manual_is_followed_or_listed(self):
        manual = (support.ROOT / "docs" / "findings.md").read_text()
        first_cells = "".join(re.findall(r"^\| (`[^|]+)", manual, re.MULTILINE))
        self.assertCountEqual(re.findall(r"`([^`]+)`", first_cells), [*FOLLOWED, *ELSEWHERE])


class AboutTheProgram(AdviceCase):
    @follows("lock-contention")
    def test_the_holder_that_locks_names_lets_go_before_it_sleeps(self):
        self.record(*advised("nap-under-lock"))
        self.assertIn("nap_under_lock", self.type_in(self.advice(r"See: (.*)")))
        self.record(*advised("nap-after-lock"))
        self.assert_gone()

    @follows("mostly-waiting")
    def test_the_sleep_that_the_report_names_is_taken_out(self):
        self.record(*advised("work-and-doze", 20))
        self.assertIn("doze", self.type_in(self.advice(r"See: (.*)")))
        self.record(*advised("work", 20))
        self.assert_gone()

    @follows("cpu-starved")
    def test_no_more_threads_than_the_affinity_has_cpus(self):
        self.record(*advised("crowd", 4))
        self.advice(r"use fewer|narrow affinity")
        # Where it is allowed, a real-time priority keeps the machine's other load out of the way.
        support.require("chrt")
        urgently = ["chrt", "--fifo", 1]
        if self.run_command(*urgently, "true", status=None).returncode:
            urgently = []
        if float(self.record(*urgently, *advised("crowd", 1)).stdout) > 0.1:
            self.skipTest("by the kernel's account, other load starves even one thread")
        self.assert_gone()

    @follows("startup-dominates")
    def test_fewer_libraries_or_more_work(self):
        library = program("advised.c", "-DLIBRARY", "-shared", "-fPIC")
        slow_to_load = program("advised.c", "-Wl,--no-as-needed", library)
        self.record("-F", 999, slow_to_load, "work", 20)
        self.advice(r"fewer libraries, or do more in each process")
        for command in advised("work", 200), [slow_to_load, "work", 600]:
            self.record("-F", 999, *command)
            self.assert_gone()
            self.assertNotIn("too-few-samples", self.findings())


class AboutSamples(AdviceCase):
    @follows("too-few-samples")
    def test_the_command_that_repeats_a_short_program(self):
        self.use("perf")
        self.record("sh", "-c", 'exec "$0" work 20', program("advised.c"))
        self.type_in(self.advice(r": (hotwait --repeat .*)"))
        self.assert_gone()
        self.assertGreater(self.folded().under("main", "work"), 0)

    def record_short_threads(self, *options):
        """Samples without copies of the stack are small, so that none is lost."""
        self.record("--call-graph", "fp", *options, *advised("short-threads", 60))

    def check_short_threads_are_sampled(self, *options):
        before = stolen_ticks()
        self.record_short_threads(*options)
        if self.finding_id in self.findings() and stolen_ticks() > before:
            self.skipTest("the host of this VM took the CPU away, which the advice does not cover")
        self.assert_gone()

    @follows("unsampled-time")
    def test_a_higher_rate_for_short_threads(self):
        self.use("perf", unprivileged=True)
        self.record_short_threads("-F", 49)
        self.check_short_threads_are_sampled(self.advice(r"raise the rate with (-F)"), 4999)

    @follows("unsampled-time")
    def test_root_for_short_threads(self):
        self.use("perf", unprivileged=True)
        self.record_short_threads("-F", 49)
        self.advice(r"record as root")
        self.become_root()
        self.check_short_threads_are_sampled("-F", 49)

    def record_with_the_recorder_held_up(self, *options):
        words = self.record_words("-q", *options, *advised("work-on-cue", 300))
        recorder = self.start(*words, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.assertEqual(recorder.stdout.readline(), "ready\n")
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        self.assertEqual(recorder.stdout.readline(), "done\n")
        recorder.send_signal(signal.SIGCONT)
        recorder.communicate(timeout=60)
        self.assertEqual(recorder.returncode, 0)

    @follows("lost-samples")
    def test_a_lower_rate_for_a_recorder_that_falls_behind(self):
        self.use("perf")
        self.record_with_the_recorder_held_up("-F", 10000)
        self.assertNotIn("raise the rate", "\n".join(self.findings().values()))
        self.record_with_the_recorder_held_up(self.advice(r"rate with (-F)"), 10)
        self.assert_gone()

    @follows("high-overhead")
    def test_a_lower_rate_costs_less(self):
        self.use("perf")
        words = "--call-graph", "fp", *advised("work", 200)  # small samples, so that none is lost
        self.record("-F", 20000, *words)
        self.record(self.advice(r"Lower the rate with (-F)"), 999, *words)
        self.assert_gone()

    @follows("high-overhead")
    def test_switches_are_left_out(self):
        self.use("perf")
        command = program("pingpong.c"), 20000
        switches = int(self.record(*command).stdout.split()[-1])
        if self.json("report")["recording"]["running_ns"] > 8000 * switches:
            self.skipTest("this machine switches too slowly for recording to add much")
        self.record(self.advice(r"Leave them out with (--[a-z-]+)"), *command)
        self.assert_gone()


class AboutStacksAndNames(AdviceCase):
    def record_deep(self, *options):
        self.record(*options, program("deep.c"), 50, 200)

    @follows("truncated-stacks")
    def test_a_larger_copy_of_a_deep_stack(self):
        self.use("perf", unprivileged=True)
        self.record_deep()
        self.record_deep(*self.advice(r"--call-graph dwarf,\d+").split())
        self.assert_gone()

    @follows("truncated-stacks")
    def test_root_for_a_deep_stack(self):
        self.use("perf", unprivileged=True)
        self.record_deep()
        self.advice(r"or as root")
        self.become_root()
        self.record_deep()
        self.assert_gone()

    @follows("truncated-stacks")
    def test_another_method_for_a_deep_stack_of_root(self):
        self.use("bpf")
        self.use("perf")
        self.record_deep()
        self.use(self.advice(r"--capture (\w+)"))
        self.record_deep()
        self.assert_gone()

    @follows("truncated-stacks")
    def test_unwind_tables_in_place_of_frame_pointers(self):
        self.use("perf")
        self.record_deep("--call-graph", "fp")
        options = self.advice(r"--call-graph \w+").split()
        self.record(*options, program("deep.c"), 3, 200)
        self.assert_gone()

    @follows("missing-symbols")
    def test_a_build_that_is_not_stripped(self):
        self.record(program("advised.c", "-g0", "-s"), "work", 200)
        flag = self.advice(r"Build it with (\S+) and do not strip it")
        self.record(program("advised.c", "-g0", flag), "work", 200)
        self.assert_gone()

    @follows("jit-unnamed")
    def test_the_perf_map_that_it_asks_for_is_written(self):
        self.record(program("jit.c"), "none")
        path = self.advice(r"/tmp/perf-PID\.map")
        pid = self.record(program("jit.c"), "map-at-exit").stdout.strip()
        self.addCleanup(Path(path.replace("PID", pid)).unlink)
        self.assert_gone()


class AboutWhatWasHidden(AdviceCase):
    IN_THE_KERNEL = "dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=2000"

    @follows("kernel-hidden")
    def test_root_sees_the_kernel(self):
        self.use("perf", unprivileged=True)
        if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
            self.skipTest("this machine lets anyone sample its kernel")
        self.record(*self.IN_THE_KERNEL)
        self.advice(r"record as root")
        self.become_root()
        self.record(*self.IN_THE_KERNEL)
        self.assert_gone()

    @follows("wait-stacks-denied")
    def test_root_may_look_into_a_private_process(self):
        self.use("perf", unprivileged=True)
        self.record(*advised("doze-in-private"))
        self.advice(r"run as root")
        self.become_root()
        self.record(*advised("doze-in-private"))
        self.assert_gone()
        self.assertGreater(self.folded("--view", "wait").under("doze"), 0)

    @follows("timer-fallback")
    def test_the_filter_that_refuses_perf_events_is_lifted(self):
        self.use("perf")
        self.method = None
        self.run_command(program("confine.c"), *self.record_words(*advised("work", 20)))
        self.advice(r"allow perf_event_open in its profile")
        self.record(*advised("work", 20))
        self.assert_gone()

    @follows("unwatched-processes")
    def test_the_work_is_kept_in_the_foreground(self):
        pid = int(self.record("sh", "-c", "sleep 600 <&- >&- 2>&- & echo $!").stdout)
        self.addCleanup(os.kill, pid, signal.SIGKILL)
        self.advice(r"Keep the work in the foreground")
        self.record("sh", "-c", "sleep 0.05; true")
        self.assert_gone()

    @follows("incomplete-file")
    def test_a_file_that_was_cut_off_is_recorded_again(self):
        self.record(*advised("work", 20))
        recording = self.dir / "hotwait.data"
        os.truncate(recording, recording.stat().st_size - 1)
        self.advice(r"Record again")
        self.record(*advised("work", 20))
        self.assert_gone()


class NoUselessAdvice:
    def check_no_call_for_more_samples(self, summary):
        self.assertIn("too-few-samples", self.findings())
        self.assertNotRegex("\n".join([summary, *self.findings().values()]), SAMPLE_MORE)

    def test_a_program_that_sleeps_is_not_to_be_sampled_more(self):
        self.check_no_call_for_more_samples(self.record(*advised("work-and-doze", 0)).stderr)

    def test_nor_is_one_that_hangs(self):
        target = self.start(*advised("work-on-cue", 0), stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
        self.assertEqual(target.stdout.readline(), "ready\n")
        done = self.record("-p", target.pid, "--duration", 0.5, status=None)
        if done.returncode and "ptrace_scope" in done.stderr:
            self.skipTest(done.stderr)
        self.check_no_call_for_more_samples(done.stderr)

    @unittest.skipUnless(support.IS_ROOT, "only root can be told this wrongly")
    def test_root_is_not_told_to_become_root(self):
        """Nor is the root of a container, who lacks the capabilities or the system calls."""
        support.require("setpriv")
        script = shlex.join([str(program("deep.c", "-s")), "50", "30"])
        script += "; " + shlex.join([*AboutWhatWasHidden.IN_THE_KERNEL])
        for prefix in [], ["setpriv", "--bounding-set=-all"], [program("confine.c")]:
            with self.subTest(prefix):
                done = self.run_command(*prefix, *self.record_words("sh", "-c", script),
                                        status=None)
                self.assertIn(done.returncode, (0, 125), done.stderr)
                self.assertNotRegex(done.stderr, BECOME_ROOT)
                if not done.returncode:
                    self.assertTrue(self.findings())


class Bpf(NoUselessAdvice, AdviceCase):
    method = "bpf"


class Perf(NoUselessAdvice, AdviceCase):
    method = "perf"


class Timer(NoUselessAdvice, AdviceCase):
    method = "timer"
