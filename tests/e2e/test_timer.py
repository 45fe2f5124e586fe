"""The timer method: that it stands in for perf events, and leaves its target as it was."""

import os
import platform
import signal
import subprocess
import time

from support import NOBODY, Case, hotwait_path, program
from timer_checks import check_sleeper, check_tree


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
        self.assertEqual(self.json("report")["recording"]["capture"], "timer")
        self.assertIn("timer-fallback", self.finding_ids())
        check_tree(self)

    def test_waits_are_found(self):
        flags = ("-DWITHOUT_PIDFD",)
        check_sleeper(self, lambda: self.confined(program("sleeper.c"), 25, flags=flags))

    def test_events_that_it_cannot_give_keep_the_first_refusal(self):
        self.assertIn("seccomp", self.confined("-e", "page-faults", "true", status=125).stderr)

    def test_without_ptrace_either_it_says_what_to_do(self):
        # In a sanitized build, the check for leaks needs ptrace too.
        done = self.confined("--capture", "timer", "true", flags=("-DWITHOUT_PTRACE",), status=125,
                             env={**os.environ, "ASAN_OPTIONS": "detect_leaks=0",
                                  "LSAN_OPTIONS": "detect_leaks=0"})
        self.assertIn("SYS_PTRACE", done.stderr)


def reaches_state(pid, state):
    for _ in range(20000):
        with open(f"/proc/{pid}/stat") as stat:
            if stat.read().rsplit(")", 1)[1].split()[0] == state:
                return True
        time.sleep(0.002)
    return False


def may_trace_others():
    """Whether we have CAP_SETUID and CAP_SYS_PTRACE."""
    with open("/proc/self/status") as status:
        held = int(next(line for line in status if line.startswith("CapEff:")).split()[1], 16)
    return held >> 7 & held >> 19 & 1


class Disturbance(Case):
    method = "timer"

    def check(self, what, *user):
        if platform.machine() == "aarch64" and what != "signal":
            self.skipTest("arm64 hides a system call's first argument from a tracer")
        done = self.record("-q", "-F", 3000, program("undisturbed.c"), what, 250, *user)
        self.assertEqual(done.stdout.split()[1], "0")

    def test_epoll_is_not_interrupted(self):
        self.check("woken")

    def test_an_ignored_sigchld_interrupts_nothing(self):
        self.check("sigchld")

    def test_writes_to_a_pipe_are_whole(self):
        self.check("pipe")

    def need_borrowing(self):
        probe = self.run_command(program("undisturbed.c"), "may-borrow", status=None)
        if probe.returncode:
            self.skipTest("pidfd_getfd is not allowed here")

    def test_writes_to_a_socket_are_whole(self):
        self.need_borrowing()
        self.check("socket")

    def test_receives_that_wait_for_all_are_whole(self):
        self.need_borrowing()
        self.check("receive")

    def test_another_users_writes_to_a_pipe_are_whole(self):
        self.need_borrowing()
        if not may_trace_others():
            self.skipTest("tracing another user's program takes CAP_SYS_PTRACE")
        self.check("pipe", NOBODY)

    def test_getrandom_is_whole(self):
        self.check("getrandom")

    def test_reads_of_zeros_are_whole(self):
        self.check("zero")

    def test_each_signal_arrives_once(self):
        self.check("signal")

    def test_a_parent_that_vfork_keeps_from_stopping_hides_no_child(self):
        self.assertEqual(self.record("-q", "-F", 5000, program("vforker.c"), 1000).stdout, "1000\n")

    def test_a_process_that_may_trace_itself_is_left_alone_meanwhile(self):
        self.assertEqual(self.record("-q", program("self_tracing.c")).stdout, "1 1 1\n")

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
                self.assertTrue(reaches_state(pid, "T"))
                # A stop of ours that crosses it leaves that state for a moment.
                time.sleep(0.01)
                self.assertTrue(reaches_state(pid, "T"))
                os.kill(pid, signal.SIGCONT)
                self.assertTrue(reaches_state(pid, "R"))
        finally:
            os.kill(pid, signal.SIGKILL)
        self.assertEqual(recorder.wait(60), -signal.SIGKILL)

    def test_the_target_survives_our_death_with_all_its_signals(self):
        for _ in range(4):
            script = f"echo; exec {program('undisturbed.c')} signal 120"
            recorder = self.start(*self.record_words("-F", 5000, "sh", "-c", script),
                                  stdout=subprocess.PIPE)
            recorder.stdout.readline()
            time.sleep(0.03)
            recorder.kill()
            self.assertEqual(recorder.stdout.read().split()[1], "0")
