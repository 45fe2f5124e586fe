"""Running time: short tasks, the kernel's part, threads that have exited, and what is claimed."""

import os
import re
import resource
import subprocess

from support import IS_ROOT, Case, limit, program, require


class RunningTime:
    def test_a_thread_that_has_exited_takes_no_time(self):
        for what in "main", "exec", "oust", "zombie":
            with self.subTest(what):
                overlap = float(self.record("-q", program("exits.c"), what).stdout)
                totals = self.json("report")["recording"]
                # An exit may itself wait long for a CPU, so that state is left out.
                seconds = (totals["running_ns"] + totals["blocked_ns"]) / 1e9
                # A thread that lingered would add at least the 260 ms before the exec.
                self.assertLess(seconds, totals["wall_ns"] / 1e9 + overlap + 0.1)
                self.assertGreater(totals["blocked_ns"], 0.25e9)

    def test_the_intervals_of_short_tasks_hold_the_truth(self):
        """At a rate that the user chose, a clock of each task's own misses the whole first half."""
        for tasks in "threads", "processes":
            with self.subTest(tasks):
                done = self.record("-F", 999, program("halves.c"), tasks, 120)
                running = self.json("report")["recording"]["running_ns"] / 1e9
                report = self.hotwait("report", "--stdio", "--no-children").stdout
                for name, seconds in zip(("first_half", "second_half"), done.stdout.split()):
                    for text in done.stderr, report:
                        for share, margin in re.findall(rf"([\d.]+)% ±([\d.]+).* {name}", text):
                            # Twice the margin is four standard errors.
                            self.assertAlmostEqual(float(share), 100 * float(seconds) / running,
                                                   delta=2 * float(margin), msg=text)
                self.assertRegex(report, r"±.*_half|\[unsampled\]|\[unseen tasks\]")


class Bpf(RunningTime, Case):
    method = "bpf"

    def test_on_a_kernel_that_it_might_freeze_perf_stands_in_and_says_why(self):
        require("setarch")
        old = "setarch", "--uname-2.6"
        hotwait, record = self.record_words()[:2]
        summary = self.run_command(*old, hotwait, record, "true").stderr
        self.assertEqual(self.json("report")["recording"]["capture"], "perf")
        self.assertIn("may freeze Linux 2.6", summary)
        self.assertIn("may freeze", self.run_command(*old, *self.record_words("true"),
                                                     status=125).stderr)
        self.assertRegex(self.run_command(*old, hotwait, "doctor").stdout,
                         r"bpf +unavailable .*may freeze")
        self.run_command("env", "HOTWAIT_BPF_KERNEL_FIXED=1", *old, *self.record_words("true"))


class Timer(RunningTime, Case):
    method = "timer"


class Perf(RunningTime, Case):
    method = "perf"
    unprivileged = True

    def kernel_share(self):
        if "kernel-hidden" not in self.finding_ids():
            self.skipTest("ordinary users may sample the kernel here")
        stacks = self.folded()
        return stacks.under("[kernel]") / stacks.total()

    def test_by_default_short_tasks_are_sampled_from_start_to_end(self):
        lockable = resource.getrlimit(resource.RLIMIT_MEMLOCK)[1]
        if os.cpu_count() > 32 or 0 <= lockable < os.cpu_count() << 20:
            self.skipTest("the faster clock needs fewer CPUs, or more locked memory")
        self.record("-q", program("halves.c"), "threads", 200)
        if self.json("report")["recording"]["lost"]:
            self.skipTest("the machine is too busy for the faster clock")
        # On a clock of 250 us, the first half has three samples and the second up to four.
        stacks = self.folded()
        self.assertGreater(stacks.under("first_half"), stacks.under("second_half") / 2)

    def test_user_code_that_no_sample_saw_is_not_the_kernel(self):
        self.record("-q", "-F", 199, program("halves.c"), "threads", 200)
        self.assertLess(self.kernel_share(), 0.5)

    def test_time_in_the_kernel_is_the_kernel_whoever_spends_it(self):
        copy = "dd if=/dev/zero of=/dev/null bs=4M count=1500"
        self.record("-q", "sh", "-c", f"{copy}; true")
        self.assertGreater(self.kernel_share(), 0.6)
        target = self.start("dd", "if=/dev/zero", "of=/dev/null", "bs=4M")
        self.record("-q", "-p", target.pid, "--", program("exits.c"), "main")
        self.assertGreater(self.kernel_share(), 0.6)

    def test_attaching_to_a_process_whose_main_thread_has_exited(self):
        target = self.start(program("exits.c"), "orphan", stdout=subprocess.PIPE)
        target.stdout.readline()
        self.record("-q", "-p", target.pid, "--", program("exits.c"), "main")
        self.assertGreater(self.folded().under("outlive", "work"), 0)


class LostSamples(Case):
    method = "perf"

    def advice(self):
        """The command holds the recorder still for longer than any buffer lasts."""
        script = f"kill -STOP $PPID; {program('family.c')} execed 150; kill -CONT $PPID"
        done = self.record("-q", "-F", 9999, "sh", "-c", script, status=None,
                           preexec_fn=limit(resource.RLIMIT_MEMLOCK, 1 << 20))
        if done.returncode:
            self.assertIn("ulimit -l", done.stderr)
            self.skipTest("this user's other recordings hold all of its locked memory")
        findings = self.json("report")["findings"]
        return next(each["text"] for each in findings if each["id"] == "lost-samples")

    def test_locked_memory_is_blamed_where_it_kept_the_buffers_small(self):
        self.unprivileged = True
        self.assertIn("ulimit -l", self.advice())

    def test_it_is_not_blamed_where_it_is_no_limit(self):
        if not IS_ROOT:
            self.skipTest("only root is free of that limit")
        self.assertNotIn("ulimit", self.advice())
