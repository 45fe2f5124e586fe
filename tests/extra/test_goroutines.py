"""The waits of goroutines, against a program that times them."""

import functools
import os
import subprocess

import support
from support import PROGRAMS, Case

# Their state changes every few milliseconds, and is looked at about this often.
LOOK_US = 20000


@functools.cache
def waiting(*flags):
    support.require("go")
    path = support.scratch() / f"waiting{len(flags)}"
    subprocess.run(["go", "build", "-o", path, *flags, PROGRAMS / "waiting.go"], check=True,
                   env={"HOME": str(support.scratch()), **os.environ})
    return path


class Goroutines:
    def profile(self, path, idlers):
        """Returns what the program timed, in microseconds."""
        lines = self.record("-q", path, idlers).stdout.splitlines()
        return {line.split()[0]: int(line.split()[1]) / 1000 for line in lines}

    def assert_waited(self, stacks, name, us, stands_for=1):
        """Where the machine is loaded, the program's clock also counts waiting for a CPU."""
        error = 4 * (us * LOOK_US * stands_for) ** 0.5
        self.assertLess(stacks.under(f"main.{name}"), us + error, name)
        self.assertGreater(stacks.under(f"main.{name}"), us / 2 - error, name)

    def test_locks_and_channels(self):
        timed = self.profile(waiting(), 2)
        stacks = self.folded("--view", "wait", "--comm", "[goroutine]")
        self.assertEqual(stacks.whole_share(), 1)
        for name, us in timed.items():
            self.assert_waited(stacks, name, us)
        self.assertEqual(stacks.under("time.Sleep") + stacks.under("sync.(*WaitGroup).Wait"), 0)
        kinds = {lock["name"]: lock["kind"] for lock in self.json("locks")["locks"]}
        self.assertEqual((kinds["main.ledger"], kinds["main.table"]), ("mutex", "rwlock"))
        self.assertIn("channel send", self.hotwait("report", "--summary").stdout)
        self.assertRegex(self.hotwait("locks").stdout, r"mutex main.ledger: .* goroutines?,")


class AsRoot(Goroutines, Case):
    method = "bpf"


class AsUser(Goroutines, Case):
    method = "perf"
    unprivileged = True

    def test_a_stripped_program_with_more_goroutines_than_are_read(self):
        timed = self.profile(waiting("-ldflags=-s -w"), 2000)
        stacks = self.folded("--view", "wait", "--comm", "[goroutine]")
        self.assert_waited(stacks, "awaitWork", timed["awaitWork"], stands_for=32)
        self.assertGreater(stacks.under("main.awaitWork", "runtime.chanrecv"), 0)
