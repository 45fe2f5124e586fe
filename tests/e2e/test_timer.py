"""The timer method: that it stands in for perf events, and leaves its target as it was."""

import os
import platform
import signal
import subprocess
import time

from support import Case, hotwait_path, program, share_tolerance


class Fallback(Case):
    unprivileged = True

    def setUp(self):
        self.method = "timer"
        super().setUp()

    def confined(self, *words, flags=(), **options):
        return self.run_command(program("confine.c", *flags), hotwait_path(), "record", *words,
                                **options)

    def test_a_static_program_splits_60_30_10(self):
        self.confined("-F", 2000, program("tree.c", "-static"), 400)
        recording = self.json("report")["recording"]
        self.assertEqual(recording["capture"], "timer")
        self.assertIn("timer-fallback", self.finding_ids())
        stacks = self.folded()
        # A late look carries more time, so uneven weights count as fewer samples.
        for name, share in ("hot60", 0.6), ("hot30", 0.3), ("hot10", 0.1):
            self.assertAlmostEqual(stacks.under("main", "level20", name) / stacks.under("main"),
                                   share, delta=share_tolerance(share, recording["samples"] / 3))

    def test_waits_are_found(self):
        words = self.confined(program("sleeper.c"), 30, flags=("-DWITHOUT_PIDFD",)).stdout.split()
        measured_us = dict(zip(words[::2], (float(word) * 1e6 for word in words[1::2])))
        stacks = self.folded("--view", "wall")
        # On a busy machine our looks come late, and time slips to a neighbouring wait.
        slack_us = self.json("report")["recording"]["runnable_ns"] / 1000
        for name in "sleep", "pipe":
            self.assertAlmostEqual(stacks.under(f"in_{name}"), measured_us[name],
                                   delta=0.2 * measured_us[name] + slack_us)

    def test_events_that_it_cannot_give_keep_the_first_refusal(self):
        self.assertIn("seccomp", self.confined("-e", "page-faults", "true", status=125).stderr)

    def test_without_ptrace_either_it_says_what_to_do(self):
        done = self.confined("--capture", "timer", "true", flags=("-DWITHOUT_PTRACE",), status=125)
        self.assertIn("SYS_PTRACE", done.stderr)


def state_of(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return stat.read().rsplit(")", 1)[1].split()[0]


class Disturbance(Case):
    method = "timer"

    def check(self, what):
        if platform.machine() == "aarch64" and what != "signal":
            self.skipTest("arm64 hides a system call's first argument from a tracer")
        done = self.record("-q", "-F", 3000, program("undisturbed.c"), what, 250)
        self.assertEqual(done.stdout.split()[1], "0")

    def test_epoll_is_not_interrupted(self):
        self.check("epoll")

    def test_an_ignored_sigchld_interrupts_nothing(self):
        self.check("sigchld")

    def test_writes_to_a_pipe_are_whole(self):
        self.check("pipe")

    def test_writes_to_a_socket_are_whole(self):
        probe = self.run_command(program("undisturbed.c"), "may-borrow", status=None)
        if probe.returncode:
            self.skipTest("pidfd_getfd is not allowed here")
        self.check("socket")

    def test_getrandom_is_whole(self):
        self.check("getrandom")

    def test_reads_of_zeros_are_whole(self):
        self.check("zero")

    def test_each_signal_arrives_once(self):
        self.check("signal")

    def test_leak_checking_still_works(self):
        checked = program("family.c", "-fsanitize=leak")
        if self.run_command(checked, "execed", 0, status=None).returncode:
            self.skipTest("LeakSanitizer does not run here")
        self.assertEqual(self.record("-q", "--repeat", 5, checked, "execed", 10).stderr, "")

    def test_a_stopped_job_stays_stopped_until_it_is_continued(self):
        words = self.record_words("-q", "-F", 3000, program("family.c"), "pair")
        recorder = self.start(*words, stdout=subprocess.PIPE)
        pid, _ = map(int, recorder.stdout.readline().split())
        try:
            for _ in range(5):
                os.kill(pid, signal.SIGSTOP)
                while state_of(pid) != "T":
                    time.sleep(0.002)
                time.sleep(0.01)
                self.assertIn(state_of(pid), "Tt")
                os.kill(pid, signal.SIGCONT)
                while state_of(pid) != "R":
                    time.sleep(0.002)
        finally:
            os.kill(pid, signal.SIGKILL)
        self.assertEqual(recorder.wait(60), 128 + signal.SIGKILL)

    def test_the_target_survives_our_death_with_all_its_signals(self):
        for _ in range(4):
            script = f"echo; exec {program('undisturbed.c')} signal 120"
            recorder = self.start(*self.record_words("-F", 5000, "sh", "-c", script),
                                  stdout=subprocess.PIPE)
            recorder.stdout.readline()
            time.sleep(0.03)
            recorder.kill()
            self.assertEqual(recorder.stdout.read().split()[1], "0")
