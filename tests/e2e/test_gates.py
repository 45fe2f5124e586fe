"""--fail-above passes only what it could judge: docs/compare.md."""

import fcntl
import json
import shutil

import exports
from support import Case, program

CANNOT_JUDGE, EXCEEDED = 1, 3


class GateCase(Case):
    def gate(self, command, status, *words, limit=10):
        """Returns the JSON, having checked that it agrees with the status."""
        done = self.hotwait(command, "--json", "--fail-above", limit, *words, status=status)
        result = json.loads(done.stdout)
        if status == CANNOT_JUDGE:
            self.assertIn(result["reason"], done.stderr)
            self.assertEqual({entry["verdict"] for entry in
                              [result, *result["measures"], *result["rows"]]}, {None})
        return result

    def assert_undecided(self, reason, *words, **options):
        self.assertIn(reason, self.gate("diff", CANNOT_JUDGE, *words, **options)["reason"])


class MethodChecks:
    work_ms = 100

    def record_as(self, name, *arguments, **options):
        self.record("-q", "-o", name, program("delegating.c"), *arguments, **options)

    def test_a_function_is_judged_with_what_it_calls_and_waits_for(self):
        work_ms = self.work_ms
        self.record_as("old", work_ms, 0)
        self.record_as("busier", 4 * work_ms, 0)
        self.record_as("sleepier", work_ms, 5 * work_ms)
        self.record_as("gone", 0, 0)
        parse = "--symbol", "parse"
        self.gate("diff", EXCEEDED, "old", "busier", *parse)
        self.assertEqual(self.gate("diff", EXCEEDED, "old", "sleepier", *parse)["measure"],
                         "elapsed")
        self.assertEqual(self.gate("diff", 0, "busier", "old", *parse)["verdict"], "faster")
        self.assert_undecided("new side", "old", "gone", *parse)
        self.assert_undecided("old side", "gone", "old", *parse)
        self.assertIn("NO VERDICT", self.hotwait("diff", "old", "gone", *parse).stdout)

    def test_compare_takes_a_function_too(self):
        command = program("delegating.c")
        sides = f"{command} {self.work_ms // 5}", f"{command} {self.work_ms * 3 // 2}"
        self.gate("compare", EXCEEDED, "--symbol", "parse", "--capture", self.method, "-r", 6,
                  *sides)


class Bpf(MethodChecks, GateCase):
    method = "bpf"


class Perf(MethodChecks, GateCase):
    method = "perf"


class Timer(MethodChecks, GateCase):
    method = "timer"
    work_ms = 300  # it samples at the kernel's tick


class KernelHidden:
    unprivileged = True

    def test_a_slowdown_in_system_calls_does_not_pass(self):
        for name, kernel_ms in ("old", 0), ("new", 800):
            self.record("-q", "-F", 499, "-o", name, program("calling.c"), 300, kernel_ms)
        words = "--symbol", "parse", "--fail-above", 100
        done = self.hotwait("diff", "old", "new", *words, status=None)
        if done.returncode != EXCEEDED:
            self.assertEqual(done.returncode, CANNOT_JUDGE, done.stdout)
            self.assertIn("without a stack", done.stderr)
        # On a busy machine the timer method may get too few samples to judge by.
        done = self.hotwait("diff", "new", "new", *words, status=None)
        self.assertTrue(done.returncode == 0 or "too few samples" in done.stderr, done.stderr)


class PerfKernelHidden(KernelHidden, GateCase):
    method = "perf"


class TimerKernelHidden(KernelHidden, GateCase):
    method = "timer"


class Invented(GateCase, exports.InventedCase):
    def test_every_filter_that_matches_nothing(self):
        self.invent()
        for words in (["--symbol", "nonesuch"], ["--symbol", "work10,nonesuch"],
                      ["--dso", "nonesuch"], ["--comm", "worker,nonesuch"],
                      ["--region", "nonesuch"], ["--pid", 7], ["--tid", 7], ["--cpu", 999],
                      ["--time", "5000,"]):
            with self.subTest(words):
                self.gate("diff", CANNOT_JUDGE, "hotwait.data", "hotwait.data", *words)
                text = self.hotwait("diff", "hotwait.data", "hotwait.data", *words).stdout
                self.assertIn("NO VERDICT", text)
        self.gate("diff", 0, "hotwait.data", "hotwait.data", "--comm", "worker")

    def test_too_few_samples(self):
        self.invent(1, 16, "few")
        self.invent(1, 4, "fewer")
        self.assert_undecided("too few samples", "few", "fewer", "--view", "cpu", limit=1000)
        self.invent(1, 60, "some")
        self.assert_undecided("too few samples", "some", "some", "--view", "cpu")

    def test_no_verdict_from_a_file_that_is_cut_or_damaged(self):
        self.invent(name="whole")
        whole = (self.dir / "whole").read_bytes()
        first_chunk_end = 16 + 20 + int.from_bytes(whole[20:24], "little")
        middle = len(whole) // 2
        flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1:]
        for data in whole[:middle], whole[:-1], whole[:first_chunk_end], flipped:
            (self.dir / "broken").write_bytes(data)
            for words in (["whole", "broken"], ["broken", "whole", "--json"],
                          ["whole", "broken", "--fail-above", 10]):
                done = self.hotwait("diff", *words, status=CANNOT_JUDGE)
                self.assertIn("broken is incomplete", done.stderr.splitlines()[-2])
                self.assertEqual(done.stdout, "")
        (self.dir / "folder").mkdir()
        shutil.copy(self.dir / "broken", self.dir / "folder" / "1.data")
        shutil.copy(self.dir / "whole", self.dir / "folder" / "2.data")
        self.assertIn("no verdict", self.hotwait("diff", "whole", "folder", status=1).stderr)

    def test_no_verdict_from_a_folder_whose_last_recording_is_cut(self):
        self.invent(name="whole")
        whole = (self.dir / "whole").read_bytes()
        (self.dir / "folder").mkdir()
        shutil.copy(self.dir / "whole", self.dir / "folder" / "1.data")
        last = self.dir / "folder" / "2.data"
        for size in len(whole) - 1, 16 + 20 + int.from_bytes(whole[20:24], "little"):
            last.write_bytes(whole[:size])
            self.assertIn("no verdict", self.hotwait("diff", "whole", "folder", status=1).stderr)
        with last.open() as held:
            fcntl.flock(held, fcntl.LOCK_EX)  # as its recorder does
            self.hotwait("diff", "whole", "folder")


class Runs(GateCase):
    method = "auto"

    def test_a_command_that_failed_is_not_faster(self):
        self.record("-q", "-o", "old", program("delegating.c"), 1, 100)
        self.record("-q", "-o", "new", program("delegating.c"), 1, 0, 9, status=9)
        self.assert_undecided("statuses 0 and 9", "old", "new", limit=1e6)
        self.gate("diff", 0, "old", "new", "--any-status", limit=1e6)

    def test_callees_are_unknown_without_stacks(self):
        self.record("-q", "--call-graph", "none", program("delegating.c"), 100)
        self.assert_undecided("no stacks", "hotwait.data", "hotwait.data", "--symbol", "callee")

    def test_compare_with_a_filter_that_matches_nothing(self):
        for option in "--symbol", "--dso", "--comm", "--region":
            result = self.gate("compare", CANNOT_JUDGE, "-r", 3, option, "nonesuch", "true", "true")
            self.assertIn(f"{option} 'nonesuch'", result["reason"])

    def test_compare_whose_runs_ended_early(self):
        failing = "echo >> log; test $(wc -l < log) -lt 6"
        result = self.gate("compare", CANNOT_JUDGE, "-r", 50, "true", failing, limit=1e6)
        self.assertIn("ended early", result["reason"])
