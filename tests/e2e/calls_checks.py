"""Checks of --calls that the host and the guests share. hard_calls.cpp has the functions."""

import re

ROUNDS = 12
NAP_NS = 2_000_000


class CallChecks:
    def timed(self, name, *words):
        """Records, keeps the program's output, and returns what `calls` says of the function."""
        done = self.record("-q", "--calls", name, *words, status=None)
        if re.search("setting a hardware breakpoint|breakpoints do not work|only on x86",
                     done.stderr):
            self.skipTest(done.stderr)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.output = done.stdout
        calls, = (each for each in self.json("calls")["calls"]
                  if each["kind"] == "function")
        return calls

    def assert_calls(self, calls, count, untimed=0):
        self.assertEqual((calls["count"], calls["untimed"]), (count, untimed), calls["caveat"])
        self.assert_each_napped(calls)

    def assert_each_napped(self, calls):
        """No call ended before its sleep did, and none took in the sleep of main()."""
        self.assertGreater(calls["histogram"][0]["to_ns"], NAP_NS)
        stacks = self.folded("--view", "wait", "--call", calls["name"])
        sleeps = [stack for stack in stacks if "usleep" in stack]
        self.assertEqual([stack for stack in sleeps if "rest" in stack], [])

    def check_hard_function(self, mode, count, untimed=0):
        calls = self.timed(mode, self.program("hard_calls.cpp"), mode)
        self.assert_calls(calls, count, untimed)
