"""Contended locks: their names, their waiters and their holders; and what is no lock."""

import unittest

import support
from wait_checks import CPU, NS_PER_S, LockChecks, Measures, share_under

VICTIMS = 3
# Without bpf, a change of hands is placed to within the reach of a reading, on either side.
READING_S = 0.004


class HolderChecks(Measures):
    def check_holders(self, mode, kind, *arguments, compiler="gcc"):
        """Neither holder is given more than it owes, nor is its debt given to the other."""
        program = support.program("holders.c", compiler=compiler)
        known = self.record_figures(program, mode, *arguments)
        (lock,) = (lock for lock in self.json("locks", "--comm", "victim")["locks"]
                   if lock["kind"] == kind and lock["wait_ns"] > 0.01 * NS_PER_S)
        self.assertEqual(lock["threads"], VICTIMS)
        self.assertRegex(self.hotwait("locks").stdout, r"waits by \d threads,")
        self.assertAlmostEqual(sum(holder["wait_ns"] for holder in lock["holder_threads"]),
                               lock["wait_ns"], delta=1000)
        stated = {name: share_under(lock["holders"], name) * lock["wait_ns"] / NS_PER_S
                  for name in ("first", "hog", "[unknown]", "[unsampled]", "[short waits]")}
        # Readers hold it together, so that their debts can exceed the waits.
        slack = VICTIMS * (READING_S + known["runnable"]) + max(known["unheld"], 0)
        sees_holders = self.method == "bpf" or (compiler == "gcc" and mode != "readers")
        # A reader that came or went while another thread ran is declined.
        declined = stated["[unknown]"] if mode == "readers" else 0
        for name in "first", "hog":
            self.assertLess(stated[name], known[name] + slack, stated)
            if self.method == "bpf":
                self.assertGreater(stated[name] + declined, known[name] - slack, stated)
        if sees_holders:
            self.assertGreater(stated["hog"], known["hog"] / 2 - slack, stated)
        else:
            self.assertAlmostEqual(stated["[unknown]"], lock["wait_ns"] / NS_PER_S, delta=slack)
            self.assertIn("holder unknown", self.hotwait("report", "--summary").stdout)

    def test_each_holder_of_a_mutex_owes_its_own_part(self):
        self.check_holders("mutex", "mutex")

    def test_each_writer_owes_its_own_part(self):
        self.check_holders("writers", "rwlock")

    def test_each_reader_owes_its_own_part(self):
        self.check_holders("readers", "rwlock")

    def test_a_lock_that_processes_share_is_one_lock(self):
        self.check_holders("shared", "mutex")

    def test_a_lock_of_musl_names_no_owner(self):
        self.check_holders("mutex", "mutex", compiler="musl-gcc")

    def test_what_is_no_lock_has_no_holder(self):
        self.record("-q", self.program("not_locks.cpp", "-std=c++20"))
        threads = self.seconds_by_reason()
        for name, reason in (("latch", "latch"), ("semaphore", "semaphore"), ("counter", "futex"),
                             ("barrier", "barrier"), ("condvar", "condition variable")):
            with self.subTest(name):
                waits = threads[name]
                self.assertGreater(waits[reason], 0.5 * (waits.total() - waits[CPU]), waits)
                self.assertLess(waits["mutex"], 0.1 * waits[reason], waits)
        locks = self.json("locks")["locks"]
        for name in "latch", "semaphore", "barrier", "counter", "queue+0x8":
            lock = self.lock_named(name, locks)
            self.assertEqual((lock["contention"], lock["holders"]),
                             (None if name == "counter" else False, []), name)

    def test_a_stop_and_a_fifo_are_told_from_the_calls_that_they_hold_up(self):
        stopped = self.record_figures(self.program("interrupted.c"))["stopped"]
        threads = self.seconds_by_reason()
        sleeper, opener = threads["sleeper"], threads["opener"]
        self.assertGreater(sleeper["stopped"], stopped / 2, sleeper)
        self.assertGreater(sleeper["sleep"], 0.5 * (0.4 - stopped), sleeper)
        self.assertGreater(opener["pipe"], 0.2, opener)
        self.assertLess(opener["disk"], 0.1 * opener["pipe"], opener)


class Checks(HolderChecks, LockChecks):
    def test_std_mutex(self):
        lock = self.check_one_long_wait(self.program("std_mutex.cpp"), "shop::till")
        self.assertGreater(share_under(lock["holders"], "count_coins"), 0.5)


class Bpf(Checks, support.Case):
    method = "bpf"

    def test_a_hold_that_outlasts_a_flush_is_known_from_its_end(self):
        self.check_holders("mutex", "mutex", 1300, compiler="musl-gcc")

    def test_a_release_that_woke_nobody_leaves_the_holder_unknown(self):
        self.record("-q", support.program("unseen_release.c"))
        self.assertEqual(share_under(self.lock_named("lock")["holders"], "after"), 0)

    def test_the_readers_of_musl(self):
        self.check_holders("readers", "rwlock", compiler="musl-gcc")


class Perf(Checks, support.Case):
    method = "perf"
    unprivileged = True


@unittest.skipUnless(support.IS_ROOT, "the class above has run as an ordinary user")
class PerfAsRoot(LockChecks, support.Case):
    method = "perf"


class Timer(HolderChecks, support.Case):
    method = "timer"
    unprivileged = True
