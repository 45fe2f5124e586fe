"""What only the bpf method does, and whom it keeps its eyes off."""

import math
import os
import subprocess
from pathlib import Path

import support
from wait_checks import US_PER_S, Measures


class Bpf(Measures, support.Case):
    method = "bpf"

    def threads(self):
        rows = self.json("report", "--view", "wall", "--sort", "pid,tid,comm")["rows"]
        return {(row["pid"], row["tid"], row["comm"]) for row in rows}

    def names(self):
        return {name for _, _, name in self.threads()}

    def test_it_is_chosen_where_it_is_allowed(self):
        self.hotwait("record", "-q", "true")
        self.assertEqual(self.json("report")["recording"]["capture"], "bpf")

    def test_an_ordinary_user_is_told_why_not_and_gets_another_method(self):
        if not support.IS_ROOT:
            self.skipTest("giving up privilege takes root")
        self.unprivileged = True
        self.assertIn("CAP_BPF", self.record("true", status=125).stderr)
        self.hotwait("record", "-q", "true")
        self.assertNotEqual(self.json("report")["recording"]["capture"], "bpf")

    def test_events_that_it_cannot_sample_go_to_perf(self):
        words = "-q", "-e", "{cpu-clock,page-faults}", "true"
        self.assertIn("--capture perf", self.record(*words, status=125).stderr)
        self.hotwait("record", *words)
        self.assertEqual(self.json("report")["recording"]["capture"], "perf")

    def test_threads_shorter_than_a_period_are_sampled(self):
        flashing = self.record_figures(self.program("flashes.c"), 700)["flashing"]
        sampled = self.folded().under("flash") / US_PER_S
        self.assertAlmostEqual(sampled / flashing, 1, delta=5 / math.sqrt(flashing * 999))

    def test_a_stack_of_100_kib_is_whole(self):
        self.record("-q", self.program("deep.c"), 100, 30)
        stacks = [stack for stack in self.folded() if "bottom" in stack]
        self.assertTrue(stacks)
        for stack in stacks:
            self.assertEqual((stack.count("recurse"), "main" in stack), (100, True))

    def test_untouched_pages_do_not_cut_a_stack(self):
        self.record("-q", self.program("sparse.c", "-fno-stack-clash-protection"))
        for view in "cpu", "wait":
            stacks = self.folded("--view", view)
            self.assertGreater(stacks.under("under_buffer"), 0)
            self.assertEqual(stacks.under("under_buffer", "main"), stacks.under("under_buffer"))

    def test_short_waits_have_their_true_size_and_place(self):
        self.check_short_waits(100000)

    def test_a_preempted_thread_waits_where_it_was_struck(self):
        self.record("-q", self.program("starved.c"))
        stacks = self.folded("--view", "wait", "--comm", "sleeper")
        self.assertGreater(stacks.under("sleeper", "start_thread"), 0)
        spinners = self.folded("--view", "wait", "--comm", "starved")
        self.assertGreater(spinners.under("spinner"), spinners.under("main"))

    def test_a_wait_for_a_kernel_lock_names_the_lock_and_the_caller(self):
        if b"btf_trace_contention_begin" not in Path("/sys/kernel/btf/vmlinux").read_bytes():
            self.skipTest("this kernel has no contention tracepoints")
        self.record("-q", self.program("mapping_race.c"))
        locks = [lock for lock in self.json("locks")["locks"] if lock["kind"] == "kernel lock"]
        self.assertTrue(any("remap" in waiter["stack"]
                            for lock in locks for waiter in lock["waiters"]), locks)

    def test_a_stopped_process_is_stopped(self):
        self.record("-q", "sh", "-c", "(while ! grep -q 'State:.T' /proc/$$/status; do :; done; "
                    "sleep 0.15; kill -CONT $$) & kill -STOP $$; wait")
        self.assertGreater(self.seconds_by_reason()["sh"]["stopped"], 0.099)

    def test_nothing_is_told_of_tasks_outside_the_target(self):
        """The outsider runs, forks, execs, and wakes the target."""
        outsider = self.start("sh", "-c", "read go; for i in 1 2 3 4 5; do $0; echo; done",
                              self.program("short.c"),
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        go = outsider.stdin.fileno()
        self.record("-q", "bash", "-c", f"echo >&{go}; while read; do :; done",
                    stdin=outsider.stdout, pass_fds=[go])
        self.assertEqual(self.names(), {"bash"})
        self.assertEqual(len(self.threads()), 1)
        self.assertEqual({step["comm"] for step in self.json("path")["steps"]}, {"bash"})

    def test_the_first_samples_of_a_launch_have_its_name(self):
        self.record("-q", "-F", 20000, "--repeat", 100, "true")
        self.assertEqual(self.names(), {"true"})

    def test_children_are_followed_unless_told_not_to(self):
        words = "sh", "-c", "sleep 0.02; exec $0 10", self.program("mutex.c")
        self.record("-q", *words)
        self.assertIn("sleep", self.names())
        self.record("-q", "-i", *words)
        self.assertNotIn("sleep", self.names())
        self.assertEqual(len({tid for _, tid, _ in self.threads()}), 4)

    def test_one_thread_of_a_process(self):
        process = self.start(self.program("reasons.c"), 600000, stdout=subprocess.PIPE)
        process.stdout.readline()
        tid = max(map(int, os.listdir(f"/proc/{process.pid}/task")))
        self.record("-q", "-t", tid, "--duration", 0.15)
        self.assertEqual({thread[:2] for thread in self.threads()}, {(process.pid, tid)})

    def test_ids_are_those_of_our_own_pid_namespace(self):
        support.require("unshare")
        unshare = "unshare", "--pid", "--fork", "--mount-proc"
        if self.run_command(*unshare, "true", status=None).returncode:
            self.skipTest("no pid namespace may be made here")
        done = self.run_command(*unshare, *self.record_words(
            "-q", "sh", "-c", "echo $$; exec $0 200", self.program("mutex.c")))
        self.assertEqual({pid for pid, _, _ in self.threads()}, {int(done.stdout.split()[0])})
        self.assertEqual(self.json("locks")["locks"][0]["name"], "lock")
