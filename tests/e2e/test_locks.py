"""Contended locks: their names, their waiters and their holders."""

import unittest

import support
from wait_checks import LockChecks, share_under


class Checks(LockChecks):
    def test_std_mutex(self):
        lock = self.check_one_long_wait(self.program("std_mutex.cpp"), "shop::till")
        self.assertGreater(share_under(lock["holders"], "count_coins"), 0.5)


class Bpf(Checks, support.Case):
    method = "bpf"


class Perf(Checks, support.Case):
    method = "perf"


@unittest.skipUnless(support.IS_ROOT, "the class above has run as an ordinary user")
class PerfUnprivileged(Checks, support.Case):
    method = "perf"
    unprivileged = True
