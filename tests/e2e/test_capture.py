"""Whom the perf and timer methods watch, and how the perf method bears its limits."""

import math
import os
import re
import resource
import signal
import subprocess
import time
from pathlib import Path

from support import IS_ROOT, Case, limit, program, wait_until


def progress(tid):
    """A thread's CPU time in seconds, and how often it has slept or been stopped."""
    status = Path(f"/proc/{tid}/status").read_text()
    stops = re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)
    return int(Path(f"/proc/{tid}/schedstat").read_text().split()[0]) / 1e9, int(stops[1])


def let_run(tid, seconds, stops=0):
    """Waits until a thread has come that much further, however busy the machine is."""
    start = progress(tid)
    while (now := progress(tid))[0] < start[0] + seconds or now[1] < start[1] + stops:
        time.sleep(0.005)


class Watching:
    # How many stops each place waits for, so that a recorder that comes late cannot miss it.
    stops = 0

    def attach(self, *words, busy_tid):
        """Records from outside until the thread has run for a while."""
        recorder = self.start(*self.record_words("-q", *words, "--", "sh", "-c", "echo; read x"),
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        recorder.stdout.readline()
        let_run(busy_tid, 0.04, self.stops)
        recorder.communicate("\n")
        self.assertEqual(recorder.returncode, 0)
        return self.folded()

    def start_pair(self):
        pair = self.start(program("family.c"), "pair", stdout=subprocess.PIPE)
        return map(int, pair.stdout.readline().split())

    def test_threads_children_orphans_and_execs_are_followed(self):
        self.record("-q", program("family.c"), "all", 30, self.stops)
        stacks = self.folded()
        for place in "in_main", "in_thread", "in_child", "in_orphan", "after_exec":
            self.assertGreater(stacks.under(place), 0, place)
            self.assertEqual(stacks.under(place, "[truncated]"), 0, place)

    def test_children_can_be_left_out(self):
        self.record("-q", "-i", program("family.c"), "all", 30)
        stacks = self.folded("--view", "wall")
        self.assertGreater(stacks.under("family"), 0)
        for place in "in_child", "in_orphan", "after_exec":
            self.assertEqual(stacks.under(place), 0, place)

    def test_an_exec_from_another_thread(self):
        self.record("-q", program("family.c"), "takeover", 30, self.stops)
        self.assertGreater(self.folded().under("main", "after_exec"), 0)

    def test_the_target_gets_our_limits_and_signal_mask(self):
        def prepare():
            _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            resource.setrlimit(resource.RLIMIT_NOFILE, (200, hard))
            signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGUSR1})
            signal.signal(signal.SIGUSR2, signal.SIG_IGN)

        def state(done):
            """Without the two signals that libc keeps to itself, and posix_spawn() ignores."""
            blocked, ignored, *limits = done.stdout.splitlines()
            mask = int(ignored.split()[1], 16)
            return blocked, {n for n in signal.valid_signals() if mask >> n - 1 & 1}, limits

        words = "grep", "-hE", "^Sig(Blk|Ign)|^Max (open|locked)", "/proc/self/status", \
            "/proc/self/limits"
        recorded = state(self.record("-q", "--", *words, preexec_fn=prepare))
        self.assertEqual(recorded, state(self.run_command(*words, preexec_fn=prepare)))
        self.assertIn(signal.SIGUSR2, recorded[1])

    def test_attaching_to_one_thread_leaves_the_other_out(self):
        _, tid = self.start_pair()
        stacks = self.attach("-t", tid, busy_tid=tid)
        self.assertGreater(stacks.under("in_thread"), 0)
        self.assertEqual(stacks.under("in_main"), 0)

    def test_attaching_ends_with_the_process(self):
        target = self.start(program("family.c"), "reader", stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
        target.stdout.readline()
        words = self.record_words("-q", "-p", target.pid, "--", "sh", "-c", "echo; exec sleep 300")
        recorder = self.start(*words, stdout=subprocess.PIPE)
        recorder.stdout.readline()
        target.stdin.close()
        self.assertEqual(recorder.wait(60), 0)

    def test_a_missing_process_is_named(self):
        done = self.record("-p", 2**22 + 1, status=125)
        self.assertIn("no process 4194305", done.stderr)


class Timer(Watching, Case):
    method = "timer"
    stops = 15


class TimerUnprivileged(Case):
    method = "timer"
    unprivileged = True
    stops = Timer.stops

    def test_attaching_after_the_first_thread_has_exited(self):
        """The files of that thread then belong to root."""
        target = self.start(program("family.c"), "headless", stdout=subprocess.PIPE)
        pid, tid = map(int, target.stdout.readline().split())
        wait_until(lambda: "(zombie)" in Path(f"/proc/{pid}/status").read_text(), "its exit")
        self.assertGreater(Watching.attach(self, "-p", pid, busy_tid=tid).under("in_thread"), 0)


class Perf(Watching, Case):
    method = "perf"

    def test_threads_born_during_an_attach_are_sampled_once(self):
        target = self.start(program("family.c"), "churn", 2, stdout=subprocess.PIPE)
        target.stdout.readline()
        self.record("-q", "-e", "cpu-clock", "-F", 4999, "--call-graph", "fp", "-p", target.pid,
                    "--duration", 0.4)
        running_us = self.json("report")["recording"]["running_ns"] / 1000
        self.assertGreater(self.folded().under("in_thread"), 0)
        self.assertLess(self.folded().under("in_thread"), running_us * 1.25)
        waits = self.folded("--view", "wait")
        self.assertGreater(waits.under("sleep_for_ever"), 90 * 400_000)

    def test_events_keep_their_own_periods(self):
        touch = "b = bytearray(4096 * 1024)"
        self.record("-q", "-e", "{page-faults/period=1/,minor-faults/period=8/}",
                    "--call-graph", "none", "/usr/bin/python3", "-S", "-c", touch)
        report = self.json("report")
        if report["recording"]["lost"]:
            self.skipTest("the machine is too busy to keep every sample")
        every, eighth = (event["samples"] for event in report["events"])
        self.assertGreater(every, 200)
        self.assertAlmostEqual(eighth, every / 8, delta=every / 32 + os.cpu_count())

    def test_a_tracepoint_is_filtered_and_decoded(self):
        words = "-q", "-e", "syscalls:sys_enter_write", "--filter", "count == 3"
        script = "printf abc; printf abcd; printf def"
        done = self.record(*words, "sh", "-c", script, status=None)
        if done.returncode and (not IS_ROOT or "tracepoint" in done.stderr
                                or "tracefs" in done.stderr):
            self.skipTest(done.stderr)
        self.assertEqual(self.json("report")["events"][0]["samples"], 2)
        self.assertIn("count=3", self.hotwait("script").stdout)

    def test_repeats_sample_every_part_of_a_short_program(self):
        runs = 200
        self.record("-q", "-e", "cpu-clock", "-F", 999, "--repeat", runs, program("family.c"),
                    "phases")
        stacks = self.folded("--weight", "samples")
        counts = [stacks.under(f"phase{i}") for i in range(6)]
        for count in counts:
            self.assertAlmostEqual(count, sum(counts) / 6, msg=counts,
                                   delta=5 * math.sqrt(runs / 4))
        self.assertGreater(sum(counts), runs)

    def test_an_overflow_is_counted(self):
        words = self.record_words("-q", "-F", 4999, program("family.c"), "pair")
        one_cpu = {min(os.sched_getaffinity(0))}
        recorder = self.start(*words, stdout=subprocess.PIPE,
                              preexec_fn=lambda: os.sched_setaffinity(0, one_cpu))
        pid, tid = map(int, recorder.stdout.readline().split())
        recorder.send_signal(signal.SIGSTOP)
        let_run(tid, 0.1)
        recorder.send_signal(signal.SIGCONT)
        let_run(tid, 0.03)
        os.kill(pid, signal.SIGKILL)
        self.assertEqual(recorder.wait(60), -signal.SIGKILL)
        self.assertIn("lost-samples", self.finding_ids())


class PerfUnprivileged(Case):
    method = "perf"
    unprivileged = True

    def test_what_repeats_of_a_short_program_cannot_sample_is_the_kernel(self):
        self.record("-q", "--repeat", 400, "true")
        if "kernel-hidden" not in self.finding_ids():
            self.skipTest("ordinary users may sample the kernel here")
        stacks = self.folded()
        # The kernel's own account rests on the few runs in which one of its ticks fell.
        self.assertGreater(stacks.under("[kernel]"), stacks.under("[unsampled]") / 4)

    def test_rings_shrink_to_the_memory_that_may_be_locked(self):
        done = self.record("-q", program("family.c"), "execed", 50, status=None,
                           preexec_fn=limit(resource.RLIMIT_MEMLOCK, 64 * 1024))
        if done.returncode:
            self.assertIn("ulimit -l", done.stderr)
            self.skipTest("this user's other recordings hold all of its locked memory")
        self.assertGreater(self.folded().under("main", "after_exec"), 0)

    def test_too_few_descriptors_is_explained(self):
        target = self.start(program("family.c"), "churn", 2, stdout=subprocess.PIPE)
        target.stdout.readline()
        done = self.record("-p", target.pid, "--duration", 0.1, status=125,
                           preexec_fn=limit(resource.RLIMIT_NOFILE, 64))
        self.assertIn("ulimit -n", done.stderr)
