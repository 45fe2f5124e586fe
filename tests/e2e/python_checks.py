"""What must hold for every CPython, under every capture method. See programs/timed.py."""

import json
import shutil
import subprocess

import support
from support import PROGRAMS, share_tolerance

# Every function of timed.py's `naps` that can call another, and which.
CALLS = {"naps": {"busy_for", "timed"}, "timed": {"save", "measure", "nap"}, "save": {"persist"},
         "persist": {"spin"}, "measure": {"größe"}, "größe": {"spin"}, "spin": set(), "nap": set()}


def plain(frame):
    """Without the class, which CPython keeps only from 3.11 on, or what tells namesakes apart."""
    return frame.split(" (")[0].rsplit(".", 1)[-1]


class PythonChecks:
    python = "/usr/bin/python3"

    def script(self):
        support.require(self.python)
        return shutil.copy(PROGRAMS / "timed.py", self.dir)

    def profile(self, *cases):
        return json.loads(self.record("-q", self.python, "-S", self.script(), *cases).stdout)

    def stacks(self, *words):
        stacks = support.Stacks()
        for stack, weight in self.folded(*words).items():
            stacks[(stack[0], *map(plain, stack[1:]))] += weight
        return stacks

    def assert_has_path(self, stacks, *frames):
        """These frames follow one another directly, in some stack."""
        self.assertTrue(any(stack[i:i + len(frames)] == frames
                            for stack in stacks for i in range(len(stack))), stacks.most_common(5))

    def check_shares(self):
        """A late reading would find the sleep that follows the work, or pieces of two stacks."""
        spent = self.profile("naps")
        stacks = self.stacks()
        for stack in stacks:
            ours = [frame for frame in stack if frame in CALLS or frame == "busy_for"]
            for caller, callee in zip(ours, ours[1:]):
                self.assertIn(callee, CALLS[caller], stack)
        self.assert_has_path(stacks, "<module>", "naps", "timed", "save", "persist", "spin")
        self.assertGreater(stacks.whole_share(), 0.95)

        (row,) = (row for row in self.json("report")["rows"] if row["symbol"] == "spin")
        counts = self.stacks("--weight", "samples")
        computed = counts.under("save") + counts.under("measure")
        share = spent["save"] / (spent["save"] + spent["measure"])
        self.assertAlmostEqual(counts.under("save") / computed, share,
                               delta=share_tolerance(share, row["samples"]))
        share = spent["nap"] / sum(spent.values())
        self.assertLess(stacks.under("nap") / stacks.under("timed"),
                        share + share_tolerance(max(share, 0.05), row["samples"]))

        waits = self.stacks("--view", "wait")
        self.assert_has_path(waits, "naps", "timed", "nap")
        source = (PROGRAMS / "timed.py").read_text().splitlines()
        hot = 1 + next(i for i, line in enumerate(source) if "the hot line" in line)
        lines = [row["srcline"] for row in
                 self.json("report", "--sort", "srcline", "--symbol", "spin")["rows"]]
        self.assertIn(lines[0].rsplit("/")[-1], (f"timed.py:{hot - 1}", f"timed.py:{hot}"))

    def check_gil(self):
        self.profile("gil")
        (lock,) = (lock for lock in self.json("locks", "--comm", "victim ñ")["locks"]
                   if lock["name"] == "GIL")
        self.assertEqual(lock["kind"], "mutex")
        self.assertIn("hog", json.dumps(lock["holders"]))
        self.assertIn("nap", json.dumps(lock["waiters"]))
        self.assertEqual({lock["kind"] for lock in self.json("locks", "--comm", "idler")["locks"]
                          if lock["name"] != "GIL" and lock["wait_ns"] > 1e8}
                         - {"condition variable", "semaphore"}, set())
        self.assert_has_path(self.stacks("--comm", "a hog with a long name"), "run", "hog", "spin")
        reasons = {row["reason"] for row in
                   self.json("report", "--view", "wait", "--sort", "reason")["rows"]}
        self.assertIn("thread join", reasons)

    def check_locks(self):
        """A Lock and an empty queue are both semaphores to the kernel."""
        self.profile("locks")
        waiters = [json.dumps(lock["waiters"]) for lock in self.json("locks")["locks"]
                   if lock["kind"] == "mutex" and lock["name"] != "GIL"]
        self.assertEqual(sum("take_turn" in each for each in waiters), 1, waiters)
        self.assertEqual(sum("await_work" in each for each in waiters), 0, waiters)
        names = {row["comm"] for row in self.json("report", "--view", "wait")["rows"]}
        self.assertTrue(names & {"Thread (take_turn)", "Thread"}, names)

    def check_calls(self):
        self.profile("coroutines", "callback", "fork")
        stacks = self.stacks()
        self.assert_has_path(stacks, "handle", "query", "spin")
        self.assert_has_path(stacks, "fork", "in_child", "hog", "spin")
        compared = [stack for stack in stacks if "compare" in stack and "[truncated]" not in stack]
        self.assertTrue(compared)
        for stack in compared:
            between = stack[stack.index("callback"):stack.index("compare")]
            self.assertTrue(any("qsort" in frame or "msort" in frame for frame in between), stack)

    def check_attach(self):
        target = self.start(self.python, "-S", self.script(), "forever", stdout=subprocess.PIPE)
        target.stdout.readline()
        self.record("-q", "-p", target.pid, "--duration", 0.5)
        self.assert_has_path(self.stacks(), "<module>", "forever", "save", "persist", "spin")
