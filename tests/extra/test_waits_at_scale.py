"""Waits by the million and threads by the thousand, and locks of other languages."""

import collections
import os

import support
from wait_checks import NS_PER_S, Measures, share_under

MAX_RSS_KIB = 300 * 1000 * 1000 // 1024
# Some 3,000 waits a second, each of two samples, and a burst at the start.
MAX_BYTES_PER_SECOND = 150 * 1000


class Checks(Measures):
    def test_a_million_short_waits_in_a_file_of_bounded_growth(self):
        self.check_short_waits(1000000)
        recording = self.json("report")["recording"]
        self.assertEqual(recording["lost"], 0)
        self.assertLess((self.dir / "hotwait.data").stat().st_size,
                        MAX_BYTES_PER_SECOND * (1 + recording["wall_ns"] / NS_PER_S))

    def check_sysbench(self, *words):
        """Returns the recording's totals."""
        support.require("sysbench")
        # The greater peak of the recorder and its target. A child of ours would inherit our own.
        peak_kib = self.run_command(self.program("peak_rss.c"), *self.record_words(
            "-q", "sysbench", *words, "run")).stdout.split()[-1]
        recording = self.json("report")["recording"]
        self.assertEqual(recording["lost"], 0)
        if not support.is_sanitized():
            self.assertLess(int(peak_kib), MAX_RSS_KIB)
        return recording

    def test_sysbench_with_5000_threads(self):
        recording = self.check_sysbench("threads", "--threads=5000", "--time=1",
                                        "--thread-yields=2")
        self.assertGreater(len(self.json("report", "--view", "wall", "--sort", "tid")["rows"]),
                           2500)
        weights = self.hotwait("script", "--view", "wait", "-F", "period").stdout.split()
        self.assertLess(max(map(int, weights)), max(recording["wall_ns"], 1.1 * NS_PER_S))
        self.assertIn("mutex", {lock["kind"] for lock in self.json("locks")["locks"][:10]})

    def test_sysbench_mutex(self):
        recording = self.check_sysbench("mutex", "--threads=16", "--mutex-num=1",
                                        "--mutex-locks=100000", "--mutex-loops=100")
        self.assertGreater(recording["samples"], 0)

    def test_rust_mutex(self):
        support.require("rustc")
        self.run_command("rustc", "-O", "-g", support.PROGRAMS / "rust_mutex.rs")
        lock = self.check_one_long_wait(self.dir / "rust_mutex", "rust_mutex::TILL")
        # The lock does not say who holds it. Only bpf sees who lets it go.
        if self.method == "bpf":
            self.assertGreater(share_under(lock["holders"], "count_coins"), 0.5)

    def assert_waits_are_no_contention(self, program, reason):
        self.record("-q", self.dir / program)
        waits = sum(self.seconds_by_reason().values(), collections.Counter())
        self.assertGreater(waits[reason], 0.3, waits)
        self.assertLess(waits["mutex"] + waits["rwlock"], 0.1 * waits[reason], waits)

    def test_rust_condition_variables(self):
        support.require("rustc")
        self.run_command("rustc", "-O", "-g", support.PROGRAMS / "rust_condvar.rs")
        self.assert_waits_are_no_contention("rust_condvar", "condition variable")

    def test_the_parked_threads_of_go(self):
        support.require("go")
        self.run_command("go", "build", support.PROGRAMS / "napping.go",
                         env={**os.environ, "GOCACHE": str(support.scratch() / "go-cache")})
        self.assert_waits_are_no_contention("napping", "parked")
        self.assertNotIn("lock-contention", self.finding_ids())


class Bpf(Checks, support.Case):
    method = "bpf"


class Perf(Checks, support.Case):
    method = "perf"
