"""Java with no flags, against a program that times itself. JAVA_HOMES may list more JDKs."""

import functools
import math
import os
import subprocess

import support
from stacks import holds
from support import PROGRAMS, Case

JAVAS = ["java", *(f"{home}/bin/java" for home in os.environ.get("JAVA_HOMES", "").split())]
# Each function of Timed.java that takes time, and all that may call it.
CALLERS = {"multiply": {"heavy"}, "shift": {"medium"}, "fib": {"fib", "light"},
           "heavy": {"shares"}, "medium": {"shares"}, "light": {"shares"}, "shares": {"main"}}
PERIOD_US = 1000


@functools.cache
def classes():
    support.require("java", "javac")
    folder = support.scratch() / "timed-classes"
    subprocess.run(["javac", "--release", "11", "-d", folder, PROGRAMS / "Timed.java"], check=True)
    return folder


def own_frames(stack):
    return [frame[len("Timed."):] for frame in stack if frame.startswith("Timed.")]


class Java:
    least_whole = 0.95

    def profile(self, mode, *flags, java="java"):
        """Returns what the program timed, in microseconds."""
        lines = self.record("-q", "-F", "1000", "--", java, *flags, "-cp", classes(), "Timed",
                            mode).stdout.splitlines()
        return {line.split()[0]: int(line.split()[1]) / 1000 for line in lines}

    def check_shares(self, *flags, java="java"):
        timed = self.profile("shares", *flags, java=java)
        stacks = self.folded()
        self.assertGreater(stacks.whole_share(), self.least_whole)
        total = sum(stacks.under(f"Timed.{name}") for name in timed)
        for name, us in timed.items():
            share = us / sum(timed.values())
            self.assertAlmostEqual(stacks.under(f"Timed.{name}") / total, share, msg=name,
                                   delta=support.share_tolerance(share, total / PERIOD_US))
        for stack in stacks:
            frames = own_frames(stack)
            if "[truncated]" not in stack and frames[:1] != ["<clinit>"]:
                self.assertIn(frames[:1], ([], ["main"]), stack)
                for caller, callee in zip(frames, frames[1:]):
                    self.assertIn(caller, CALLERS.get(callee, {caller}), stack)
        return stacks

    def test_time_is_where_the_program_measured_it(self):
        for java in JAVAS:
            with self.subTest(java):
                self.check_shares(java=java)

    def test_computing_is_not_taken_for_the_sleep_that_follows(self):
        self.profile("naps")
        stacks = self.folded()
        self.assertGreater(stacks.under("Timed.compute"), 0.8 * stacks.under("Timed.naps"))
        self.assertEqual(stacks.under("Timed.compute", "Timed.nap"), 0)

    def test_locks_are_contention_and_sleeps_and_idle_pools_are_not(self):
        timed = self.profile("locks")
        locks = [lock for lock in self.json("locks", "--all")["locks"] if lock["kind"] == "mutex"]
        for name, kind in ("viaMonitor", "(Timed$Ledger)"), ("viaLock", "(ReentrantLock)"):
            found = [lock for lock in locks if lock["name"].endswith(kind)
                     and f"Timed.{name}" in str(lock["waiters"])]
            self.assertEqual(len(found), 1, [lock["name"] for lock in locks])
            # The program's clock also counts the time that a woken thread waits for a CPU.
            waits = self.folded("--view", "wait").under(f"Timed.{name}")
            naps = self.folded("--view", "wait").under(f"Timed.{name}", "Timed.nap")
            self.assertLess(found[0]["wait_ns"] / 1000, timed[name] * (1 + 4 / math.sqrt(30)))
            self.assertGreater(found[0]["wait_ns"] / 1000, (waits - naps) / 2)
            if self.method == "bpf":
                self.assertIn(f"Timed.keep{name[3:]}", str(found[0]["holders"]))
        for lock in locks:
            self.assertNotRegex(str(lock["waiters"]), r"Thread\.sleep|Unsafe\.park.*getTask")


class AsRoot(Java, Case):
    method = "bpf"
    least_whole = 0.99

    def test_the_interpreter_alone(self):
        stacks = self.check_shares("-Xint")
        self.assertTrue(any(holds(stack, ["Timed.heavy", "Timed.multiply"]) for stack in stacks))

    def test_collecting_and_compiling_are_named(self):
        self.profile("garbage", "-XX:+UseG1GC")
        stacks = self.folded()
        self.assertGreater(stacks.under("[garbage collection]"), 0)
        self.assertGreater(stacks.under("[JIT compilation]"), 0)


class AsUser(Java, Case):
    method = "perf"
    unprivileged = True

    def test_attaching_gives_lines(self):
        java = self.start("java", "-Xint", "-cp", classes(), "Timed", "forever",
                          stdout=subprocess.PIPE)
        java.stdout.readline()
        self.record("-q", "-p", java.pid, "--duration", "1s")
        lines = self.json("annotate", "--source-dir", PROGRAMS, "Timed.heavy")["lines"]
        self.assertIn("// the heavy loop", lines[0]["text"])
