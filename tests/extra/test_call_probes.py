"""--calls on functions that are hard to time, by uprobes and by hardware breakpoints."""

import json
import os
import subprocess
from unittest import mock
from pathlib import Path

from calls_checks import ROUNDS, CallChecks
from support import PROGRAMS, Case, require, scratch, wait_until


class Checks(CallChecks):
    def setUp(self):
        super().setUp()
        if not self.unprivileged:
            return
        self.timed("exit", "true")  # skips the test where there are no breakpoints
        (self.dir / "hotwait.data").unlink()

    def start_attached(self, mode):
        """Returns the program, which waits for a line, and a recorder that has its probes set."""
        target = self.start(self.program("hard_calls.cpp"), mode, "wait", stdin=subprocess.PIPE,
                            stdout=subprocess.PIPE)
        target.stdout.readline()
        recorder = self.start(*self.record_words("-q", "--calls", mode, "-p", target.pid))
        wait_until((self.dir / "hotwait.data").exists, "the recording to start")
        return target, recorder

    def test_recursion_tail_calls_exceptions_longjmp_and_exit(self):
        for mode, count, untimed in (("recursive", 3 * ROUNDS, 0), ("tail_calling", ROUNDS, 0),
                                     ("throwing", ROUNDS, ROUNDS // 2), ("exiting", ROUNDS, 1),
                                     ("jumping", ROUNDS, ROUNDS // 2)):
            with self.subTest(mode):
                self.check_hard_function(mode, count, untimed)

    def test_a_tail_call_into_a_library_is_timed_once_its_caller_is_known(self):
        calls = self.timed("tail_calling_libc", self.program("hard_calls.cpp"),
                           "tail_calling_libc")
        self.assertEqual(calls["count"], ROUNDS)
        if calls["untimed"] < ROUNDS:
            self.assert_each_napped(calls)

    def test_calls_are_timed_before_their_caller_is_known(self):
        subprocess.run(["objcopy", "--strip-symbol=_ZL8namelessi", self.program("hard_calls.cpp"),
                        self.dir / "stripped"], check=True)
        for name in "rarely_leaving", "leaving_for_nameless":
            with self.subTest(name):
                calls = self.timed(name, "./stripped", "burst")
                self.assertEqual((calls["count"], calls["untimed"]), (ROUNDS, 0))

    def test_a_librarys_function_in_new_threads(self):
        calls = self.timed("usleep", self.program("hard_calls.cpp"), "threads")
        self.assertEqual((calls["count"], calls["untimed"]), (2 * ROUNDS, 0))

    def test_attached(self):
        target, recorder = self.start_attached("recursive")
        target.communicate("\n")
        self.assertEqual(recorder.wait(), 0)
        self.assert_calls(self.json("calls", "--call", "recursive")["calls"][0], 3 * ROUNDS)

    def test_nothing_stays_when_hotwait_is_killed(self):
        target, recorder = self.start_attached("recursive")
        recorder.kill()
        recorder.wait()
        code = Path(f"/proc/{target.pid}/maps").read_text().split("r-xp")[0].splitlines()[-1]
        start, end = (int(address, 16) for address in code.strip().split("-"))
        with open(f"/proc/{target.pid}/mem", "rb", buffering=0) as memory:
            memory.seek(start)
            self.assertIn(memory.read(end - start), self.program("hard_calls.cpp").read_bytes())
        target.communicate("\n")
        self.assertEqual(target.returncode, 0)

    def test_a_function_that_is_called_too_often_is_let_go(self):
        calls = self.timed("tiny", self.program("hard_calls.cpp"), "tiny")
        self.assertIn("was timed for only the first", calls["caveat"])
        self.assertIn("calls-let-go", self.finding_ids())

    def test_no_call_is_missed_as_frequent_ones_get_cheaper_probes(self):
        calls = self.timed("framed", self.program("call_cost.c"), 400, 300)
        self.assertEqual((calls["count"], calls["untimed"]), (400, 0))

    def test_go_whose_stacks_move(self):
        require("go")
        go = {**os.environ, "GOCACHE": str(scratch() / "go-cache"), "HOME": str(scratch())}
        subprocess.run(["go", "build", "-ldflags=-s", "-o", self.dir, PROGRAMS / "deep_calls.go"],
                       env=go, check=True)
        # A preemption at a breakpoint would add an untimed call.
        with mock.patch.dict(os.environ, GODEBUG=f"asyncpreemptoff={int(self.method != 'bpf')}"):
            calls = self.timed("handle", "./deep_calls")
        self.assertEqual((calls["name"], calls["count"], calls["untimed"]), ("main.handle", 50, 10))
        self.assertGreater(calls["histogram"][0]["to_ns"], 5_000_000)


class Uprobes(Checks, Case):
    method = "bpf"


class Breakpoints(Checks, Case):
    method = "perf"
    unprivileged = True

    def test_a_forked_child_is_counted_exactly(self):
        self.assert_calls(self.timed("recursive", self.program("hard_calls.cpp"), "fork"),
                          3 * ROUNDS)

    def test_bad_names_are_refused_before_the_program_runs(self):
        for name, words in (("recursiv", "near matches: recursive"),
                            ("overloaded", "'overloaded(int)', 'overloaded(double)'"),
                            ("inlined_nap", "inlined wherever it is called"),
                            ("nap,nap", "named twice"), ("nap,rest,tiny", "too few")):
            with self.subTest(name):
                done = self.record("--calls", name, self.program("hard_calls.cpp"), "nap",
                                   status=125)
                self.assertIn(words, done.stderr)
                self.assertEqual((done.stdout, list(self.dir.iterdir())), ("", []))

    def test_an_overload_is_chosen_by_its_parameters(self):
        calls = self.timed("overloaded(int)", self.program("hard_calls.cpp"), "overloaded")
        self.assertEqual(calls["count"], ROUNDS)

    def test_calls_are_not_compared_with_stretches(self):
        command = self.program("requests.c"), 100, "loop"
        self.record("-q", "-o", "old", *command)
        self.record("-q", "-o", "new", "--calls", "handle_request", *command)
        self.assertRegex(self.hotwait("diff", "--by", "p50", "old", "new", status=1).stderr,
                         "old side has calls of .* new side of handle_request")

    def test_compare_judges_by_a_percentile(self):
        old = self.program("requests.c")
        new = self.program("requests.c", "-DPARSE_US=30000", "-DCOMPACT_US=1", "-DFLUSH_US=1")
        done = self.hotwait("compare", "--json", "-o", "result.json", "-r", 3, "--by", "p50",
                            "--calls", "handle_request", f"{old} 5", f"{new} 5")
        first = json.loads((self.dir / "result.json").read_text())["measures"][0]
        self.assertEqual(first["name"], "p50", done.stderr)
        self.assertGreater(first["new"], 29_000_000)
