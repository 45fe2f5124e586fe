"""Checks of waits and locks that hold under bpf and perf, here and in the guests.

Each program times its own waits, so the answers are known however busy the machine is.
"""

import collections
import math
import re

NS_PER_S = 1e9
US_PER_S = 1e6
CPU = "waiting for a CPU"

# The threads of reasons.c, and what each waits for.
REASONS = {
    "sleep": "sleep", "pipe": "pipe", "socket": "socket", "terminal": "terminal", "poll": "poll",
    "child": "child", "join": "thread join", "signal": "signal", "mutex": "mutex",
    "rwlock": "rwlock", "futex": "futex", "condvar": "condition variable", "fault": "page fault",
}


def figures(text):
    """What a program printed as "NAME NUMBER NAME NUMBER ..."."""
    words = text.removeprefix("ready").split()
    return {name: float(number) for name, number in zip(words[::2], words[1::2])}


def share_under(entries, function):
    """The share of a lock's waiters, or of its holders, whose stack holds the function."""
    inside = sum(entry["wait_ns"] for entry in entries if function in entry["stack"])
    return inside / max(1, sum(entry["wait_ns"] for entry in entries))


class Measures:
    """For a support.Case."""

    sleeper_folder = "."
    has_link_register = False
    bridges_indirect_calls = True
    poll_interval_s = 0.001

    def knows_caller(self, kind):
        """/proc does not give the link register, where a leaf function keeps its caller."""
        return not (self.has_link_register and self.method != "bpf" and kind in ("futex", "fault"))

    def record_figures(self, program, *arguments):
        return figures(self.record("-q", program, *arguments).stdout)

    def assert_near(self, measured, known, what=None, slack=0):
        self.assertAlmostEqual(measured, known, delta=0.1 * known + slack, msg=what)

    def assert_stated(self, stated, known, stacks, what=None):
        """For waits that are sampled. A place never gets more than its time, and what it lacks is
        in the rows of `stacks` that say that they are unknown."""
        if self.method == "bpf":
            self.assert_near(stated, known, what)
            return
        error = 0.1 * known + 4 * math.sqrt(known * self.poll_interval_s)
        declined = (stacks.under("[short waits]") + stacks.under("[unsampled]")) / US_PER_S
        self.assertLess(stated, known + error, what)
        self.assertGreater(stated + min(declined, known / 2), known - error, what)

    def seconds_by_reason(self):
        """For each thread name, the seconds that it waited for each reason."""
        threads = collections.defaultdict(collections.Counter)
        for row in self.json("report", "--view", "wait", "--sort", "comm,reason")["rows"]:
            threads[row["comm"]][row["reason"]] += row["self"] / NS_PER_S
        return threads

    def lock_named(self, name, locks=None):
        locks = locks or self.json("locks")["locks"]
        named = [lock for lock in locks if lock["name"] == name]
        self.assertEqual(len(named), 1, [lock["name"] for lock in locks])
        return named[0]

    def check_one_long_wait(self, program, name):
        """For programs in which pay() waits for a lock while count_coins() sleeps with it."""
        waited = self.record_figures(program)["waited_s"]
        self.assert_near(self.folded("--view", "wait").under("pay") / US_PER_S, waited)
        lock = self.lock_named(name)
        self.assertEqual(lock["kind"], "mutex")
        self.assertGreater(share_under(lock["waiters"], "pay"), 0.9)
        return lock

    def check_short_waits(self, count):
        known = self.record_figures(self.program("turns.c"), count)
        waited = known["blocked"] + known["runnable"]
        reasons = self.seconds_by_reason()["player"]
        self.assert_near(reasons.total(), waited)
        # Polling declines the waits that pass while the recorder itself lacks a CPU.
        declined = 0 if self.method == "bpf" else min(reasons["other"], reasons["futex"])
        self.assertGreater(reasons["futex"] + declined, 0.9 * (reasons.total() - reasons[CPU]))
        lock = self.json("locks")["locks"][0]
        self.assertEqual(lock["name"], "turn")
        # The kernel ends "blocked" as it queues a thread; bpf a moment sooner, as it wakes it.
        self.assert_near(lock["wait_ns"] / NS_PER_S + declined, known["blocked"],
                         slack=known["runnable"])
        if self.method == "bpf":
            stacks = self.folded("--view", "wait", "--comm", "player")
            self.assertGreater(stacks.under("player", "await_turn"), 0.9 * stacks.total()
                               - known["runnable"] * US_PER_S)


class WaitChecks(Measures):
    def test_each_wait_of_the_sleeper_is_in_its_function(self):
        known = self.record_figures("sh", "-c", f"cd {self.sleeper_folder}; exec $0 40",
                                    self.program("sleeper.c"))
        stacks = self.folded("--view", "wait")
        for kind in "sleep", "pipe":
            measured = stacks.under("main", f"in_{kind}") / US_PER_S
            self.assert_stated(measured, known[kind], stacks, kind)

    def test_each_reason_is_told_with_its_stack_and_its_length(self):
        known = self.record_figures(self.program("reasons.c"))
        threads, stacks = self.seconds_by_reason(), self.folded("--view", "wait")
        for kind, seconds in known.items():
            with self.subTest(kind):
                blocked = threads[kind].total() - threads[kind][CPU]
                self.assertGreater(threads[kind][REASONS[kind]], 0.9 * blocked, threads[kind])
                frames = ("run_waiter", f"in_{kind}") if self.knows_caller(kind) else (kind,)
                self.assert_near(stacks.under(*frames) / US_PER_S, seconds)
                if self.knows_caller(kind) or self.bridges_indirect_calls:
                    self.assertLess(stacks.under(kind, "[truncated]") / US_PER_S, 0.1 * seconds)

    def test_a_starved_sleeper_waits_for_a_cpu_and_is_not_blocked(self):
        known = self.record_figures(self.program("starved.c"))
        waits = self.seconds_by_reason()["sleeper"]
        # The program cannot time its wait for a first turn on the CPU, nor for a last.
        self.assertGreater(waits[CPU], 0.9 * known["runnable"])
        self.assertLess(waits.total() - waits[CPU], known["blocked"] + 0.1 * known["runnable"])
        self.assertIn("cpu-starved", self.finding_ids())


class LockChecks(Measures):
    def test_lock_waiter_and_holder_are_named(self):
        # Without bpf, a holder's stack counts only between two readings of the lock.
        hold_ms = 1 if self.method == "bpf" else round(3000 * self.poll_interval_s)
        waited = self.record_figures(self.program("mutex.c"), 20 + 360 // hold_ms,
                                     hold_ms)["waited_s"]
        stacks = self.folded("--view", "wait")
        in_lock = sum(weight for stack, weight in stacks.items()
                      if "waiter" in stack and any("pthread_mutex_lock" in f for f in stack))
        self.assert_stated(in_lock / US_PER_S, waited, stacks)

        lock = self.json("locks")["locks"][0]
        self.assertEqual((lock["name"], lock["kind"]), ("lock", "mutex"))
        self.assertGreater(share_under(lock["waiters"], "waiter"), 0.5)
        seen = [holder for holder in lock["holders"] if not holder["stack"][0].startswith("[")]
        self.assertGreater(share_under(seen, "long_holder"), 0.3)
        self.assertRegex(self.hotwait("locks").stdout, r"(?s)lock.*waiter.*long_holder")

    def test_each_kind_of_lock_is_named(self):
        self.record("-q", self.program("reasons.c"))
        locks, threads = self.json("locks")["locks"], self.seconds_by_reason()
        for kind, name in (("mutex", "cache+0x20"), ("rwlock", "table_lock"), ("futex", "gate"),
                           ("condvar", "queue_ready")):
            with self.subTest(kind):
                lock = self.lock_named(name, locks)
                self.assertEqual(lock["kind"], REASONS[kind])
                self.assertIs(lock["contention"], {"futex": None, "condvar": False}.get(kind, True))
                self.assertRegex(self.hotwait("report", "--summary", "--comm", kind).stdout,
                                 f"{REASONS[kind]} {re.escape(name)} ")
                self.assert_near(lock["wait_ns"] / NS_PER_S, threads[kind][REASONS[kind]])
                waiter = f"in_{kind}" if self.knows_caller(kind) else (
                    "run_waiter" if self.bridges_indirect_calls else "[truncated]")
                self.assertGreater(share_under(lock["waiters"], waiter), 0.9)
                if kind in ("mutex", "rwlock"):
                    self.assertGreater(share_under(lock["holders"], "keep_them_waiting"), 0.2)
