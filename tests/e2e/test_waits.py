"""Time off the CPU: how much, where and why."""

import subprocess
import time
import unittest
from pathlib import Path

import support
from wait_checks import CPU, NS_PER_S, REASONS, US_PER_S, WaitChecks


def thread_states(pid):
    """The kernel's letter for each thread, by name."""
    stats = (path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/stat"))
    return [(stat[stat.index("(") + 1:stat.rindex(")")], stat[stat.rindex(")") + 2])
            for stat in stats]


class Checks(WaitChecks):
    def start_blocked(self):
        """Starts reasons.c, and returns once all of its threads are blocked."""
        process = self.start(self.program("reasons.c"), 600000, stdout=subprocess.PIPE)
        self.assertEqual(process.stdout.readline(), "ready\n")
        while any(state == "R" for _, state in thread_states(process.pid)):
            time.sleep(0.005)
        return process

    def test_threads_blocked_from_before_an_attach_until_after_it_count(self):
        scope = Path("/proc/sys/kernel/yama/ptrace_scope")
        if self.unprivileged and scope.exists() and scope.read_text().strip() != "0":
            self.skipTest("Yama hides the stacks of a process that hotwait did not start")
        process = self.start_blocked()
        kinds = {name for name, _ in thread_states(process.pid)} & REASONS.keys()
        self.record("-q", "-p", process.pid, "--duration", 0.3)

        threads, stacks = self.seconds_by_reason(), self.folded("--view", "wait")
        wall = self.json("report")["recording"]["wall_ns"] / NS_PER_S
        self.assertGreaterEqual(len(kinds), len(REASONS) - 2)
        for kind in kinds:
            with self.subTest(kind):
                self.assertEqual(list(threads[kind]), [REASONS[kind]])
                self.assertTrue(0.27 < threads[kind].total() < 1.1 * wall, threads[kind])
                self.assert_near(stacks.under("run_waiter", f"in_{kind}") / US_PER_S,
                                 threads[kind].total())

    def test_the_three_states_add_up_to_the_life_of_a_thread(self):
        self.record("-q", "sleep", 0.2)
        recording = self.json("report")["recording"]
        life = sum(recording[f"{state}_ns"] for state in ("running", "runnable", "blocked"))
        self.assertGreaterEqual(life, 0.2 * NS_PER_S)
        self.assertLessEqual(life, recording["wall_ns"] * 1.05)
        self.assert_near(self.folded("--view", "wait").total() * 1000,
                         life - recording["running_ns"])

    def test_waiting_for_storage_is_disk(self):
        self.record("-q", "--duration", 0.5, "dd", "if=/dev/zero", "of=file", "bs=4k",
                    "count=10000", "oflag=dsync")
        waits = self.seconds_by_reason()["dd"]
        blocked = waits.total() - waits[CPU]
        if blocked < 0.015:
            self.skipTest("this file system is too quick to wait for")
        told = blocked if self.method == "bpf" else blocked - waits["other"]
        self.assertGreater(waits["disk"] + waits["kernel lock"], 0.8 * told, waits)

    def test_no_waits_leaves_them_unmeasured(self):
        self.record("-q", "--no-waits", self.program("short.c"))
        recording = self.json("report")["recording"]
        self.assertEqual((recording["blocked_ns"], recording["runnable_ns"]), (None, None))


class Bpf(Checks, support.Case):
    method = "bpf"


class Perf(Checks, support.Case):
    method = "perf"


@unittest.skipUnless(support.IS_ROOT, "the class above has run as an ordinary user")
class PerfUnprivileged(Checks, support.Case):
    method = "perf"
    unprivileged = True
