"""The timer method: that it stands in for perf events, and leaves its target as it was."""

import os
import signal
import subprocess
import time

from support import Case, hotwait_path, program, share_tolerance
from timer_checks import TRANSFERS, check_sleeper, check_tree, check_undisturbed


class Fallback(Case):
    unprivileged = True

    def setUp(self):
        self.method = "timer"
        super().setUp()

    def confined(self, *words, flags=(), **options):
        return self.run_command(program("confine.c", *flags), hotwait_path(), "record", *words,
                                **options)

    def test_a_static_program_splits_60_30_10(self):
        self.confined(program("tree.c", "-static"), 600)
        self.assertEqual(self.json("report")["recording"]["capture"], "timer")
        self.assertIn("timer-fallback", self.finding_ids())
        self.assertNotIn("timer-lockstep", self.finding_ids())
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


def tracer_of(tid):
    with open(f"/proc/{tid}/status") as status:
        return int(status.read().split("TracerPid:")[1].split()[0])


class Disturbance(Case):
    method = "timer"
    unprivileged = True

    def test_transfers_are_whole(self):
        for what in TRANSFERS:
            for more in (), ("threads",):
                with self.subTest(what=what, more=more):
                    check_undisturbed(self, what, 100, *more)

    def record_with_shifted_clock(self, how, *words):
        done = self.run_command(program("shifted_clock.c"), how, *self.record_words("-q", *words),
                                status=None)
        if done.returncode == 77:
            self.skipTest("this user cannot make a time namespace")
        self.assertEqual(done.returncode, 0, done.stderr)
        return done

    def test_calls_are_whole_and_code_is_sampled_in_a_time_namespace(self):
        done = self.record_with_shifted_clock("shown", program("undisturbed.c"), "epoll", 500)
        self.assertEqual(done.stdout.split()[1], "0")
        self.assertGreater(self.folded().under("main", "compute"), 0)

    def test_nothing_is_stopped_when_the_ticks_are_not_where_they_should_be(self):
        done = self.record_with_shifted_clock("hidden", program("undisturbed.c"), "copy", 300)
        self.assertEqual(done.stdout.split()[1], "0")
        self.assertEqual(self.folded().under("main", "compute"), 0)

    def test_epoll_is_not_interrupted(self):
        for what in "epoll", "woken", "sigchld":
            with self.subTest(what):
                check_undisturbed(self, what, 50)

    def test_each_signal_arrives_once(self):
        check_undisturbed(self, "signal", 150)

    def test_the_programs_own_timers_fire_once(self):
        check_undisturbed(self, "timers", 200)

    def test_the_programs_own_clock_keeps_moving(self):
        check_undisturbed(self, "clock", 200)

    def test_a_program_that_blocks_signals_and_forbids_timers_is_sampled(self):
        check_undisturbed(self, "epoll", 500, "guarded")
        self.assertGreater(self.folded().under("main", "compute"), 0)

    def test_a_process_is_as_it_was_after_attaching(self):
        target = self.start(program("undisturbed.c"), "getrandom", 600, stdout=subprocess.PIPE)
        done = self.record("-q", "-p", target.pid, "--duration", 0.2, status=None)
        if "may not trace" in done.stderr:
            self.skipTest("Yama forbids attaching")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(tracer_of(target.pid), 0)
        self.assertEqual(target.stdout.read().split()[1], "0")

    def test_the_children_of_vfork_are_sampled(self):
        self.assertEqual(self.record("-q", program("vforker.c"), 20).stdout, "20\n")

    def test_a_process_that_may_trace_itself_is_left_alone_meanwhile(self):
        self.assertEqual(self.record("-q", program("self_tracing.c")).stdout, "1 1 1\n")

    def test_leak_checking_still_works(self):
        checked = program("family.c", "-fsanitize=leak")
        if self.run_command(checked, "execed", 0, status=None).returncode:
            self.skipTest("LeakSanitizer does not run here")
        self.assertEqual(self.record("-q", "--repeat", 5, checked, "execed", 10).stderr, "")

    def test_a_stopped_job_stays_stopped_until_it_is_continued(self):
        words = self.record_words("-q", program("family.c"), "pair")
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

    def test_ctrl_z_leaves_a_process_that_was_attached_to_running(self):
        target = self.start(program("undisturbed.c"), "signal", 60000, "threads")
        words = self.record_words("-q", "-p", target.pid)
        recorder = self.start(*words, process_group=0, stderr=subprocess.PIPE)
        for _ in range(60):
            time.sleep(0.02)
            recorder.send_signal(signal.SIGTSTP)
            if os.waitid(os.P_PID, recorder.pid,
                         os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code != os.CLD_STOPPED:
                self.assertIn("may not trace", recorder.stderr.read())
                self.skipTest("Yama forbids attaching")
            tracers = {tracer_of(tid) for tid in os.listdir(f"/proc/{target.pid}/task")}
            recorder.send_signal(signal.SIGCONT)
            self.assertEqual(tracers, {0})

    def test_the_target_survives_our_death_with_all_its_signals_and_calls(self):
        for what in "signal", "signal", "copy", "pipe":
            script = f"echo; exec {program('undisturbed.c')} {what} 80"
            recorder = self.start(*self.record_words("sh", "-c", script),
                                  stdout=subprocess.PIPE)
            recorder.stdout.readline()
            time.sleep(0.03)
            recorder.kill()
            self.assertEqual(recorder.stdout.read().split()[1], "0")


class Answers(Case):
    method = "timer"
    unprivileged = True

    def test_a_cheap_system_call_is_not_shown_as_a_dear_one(self):
        """It shows under its caller or as the kernel, whichever could be seen."""
        for more in (), ("threads",):
            with self.subTest(more):
                true_share = float(self.record("-q", program("cheap_call.c"), 700, *more).stdout)
                stacks = self.folded("--weight", "samples")
                in_call = stacks.under("call") + stacks.under("cheap_call", "[kernel]")
                samples = in_call + stacks.under("compute")
                self.assertGreater(samples, 10)
                self.assertAlmostEqual(in_call / samples, true_share,
                                       delta=0.05 + share_tolerance(true_share, samples))

    def test_a_loop_in_step_with_the_tick_is_declined(self):
        coarse_monotonic_clock = 6
        ticks = round(1 / time.clock_getres(coarse_monotonic_clock))
        if 10**9 % ticks:
            self.skipTest("a tick is no whole number of nanoseconds")
        self.record(program("lockstep.c"), ticks, 2)
        self.assertIn("timer-lockstep", self.finding_ids())

    def test_time_that_no_sample_saw_is_no_thread_and_a_sample_is_called_one(self):
        summary = self.record("sh", "-c", "for i in $(seq 100); do /bin/true; done").stderr
        self.assertNotIn("threads", summary.splitlines()[0])
        summary = self.record(program("undisturbed.c"), "zero", 500, "threads").stderr
        self.assertNotRegex(summary, r"±.*\[kernel\].*not sampled")

    def test_a_worker_of_io_uring_runs_in_the_kernel_alone(self):
        done = self.record("-q", program("uring.c"), 300, status=None)
        if done.returncode == 77:
            self.skipTest("io_uring is not allowed here")
        self.assertEqual(done.returncode, 0, done.stderr)
        threads = {int(tid) for tid in done.stdout.split()}
        rows = self.json("report", "--view", "wall", "--sort", "tid")["rows"]
        self.assertLessEqual({row["tid"] for row in rows}, threads)
        frames = {stack[1:] for stack in self.folded() if stack[0].startswith("iou-wrk")}
        self.assertEqual(frames - {("[unsampled]",)}, {("[kernel]",)})

    def test_a_thread_that_has_exited_takes_no_time(self):
        lifetimes = self.record("-q", program("early_exit.c")).stdout.split()
        rows = self.json("report", "--view", "wall", "--sort", "tid")["rows"]
        shown = {row["tid"]: row["total"] / 1e9 for row in rows}
        for tid, seconds in zip(lifetimes[::2], lifetimes[1::2]):
            # Its end, after it has printed this, takes far less than the 400 ms that follow.
            self.assertLess(shown.pop(int(tid), 0), float(seconds) + 0.2)
        self.assertGreater(max(shown.values()), 0.2)

    def test_no_cost_is_stated_that_was_not_measured(self):
        self.assertNotRegex(self.record(program("tree.c"), 50).stderr, r"\bcost|slowed")
