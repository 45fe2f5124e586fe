"""`hotwait calls`, on functions, regions and stretches, against a program's own clock."""

from calls_checks import CallChecks
from counting import counted_flags
from oracle.calls import score_calls
from support import Case


class Checks(CallChecks):
    def assert_as_logged(self, log, name):
        score = score_calls(log, name, lambda *words: self.json("calls", *words))
        self.assertEqual(score.faults, [])

    def test_a_functions_slow_calls_are_explained(self):
        self.timed("handle_request", self.program("requests.c"), 200)
        self.assert_as_logged(self.output, "handle_request")
        self.assertRegex(self.hotwait("calls").stdout,
                         r"(?s)handle_request: 200 calls, median.*Timing a call cost")

    def test_a_child_that_a_constructor_forks_is_unharmed(self):
        library = self.program("early_fork.c", "-shared", "-fPIC")
        self.timed("handle_request", self.program("requests.c", "-Wl,--no-as-needed", library), 1)
        self.assertIn("child status 0\n", self.output)

    def test_stalls_need_no_option(self):
        done = self.record(self.program("requests.c"), 200, "loop")
        self.assertRegex(done.stderr, "requests stalled")
        self.assertIn("None took over", self.hotwait("calls", "--slower-than", "500s").stdout)
        slow = self.folded("--view", "wall", "--slower-than", "25ms", "--call", "requests")
        self.assertGreater(slow.under("compact"), 0)
        self.assertIn("no calls named 'reqest'",
                      self.hotwait("report", "--call", "reqest", status=1).stderr)


class Root(Checks, Case):
    method = "bpf"


class OrdinaryUser(Checks, Case):
    method = "perf"
    unprivileged = True

    def test_regions(self):
        done = self.record("-q", self.program("requests.c", "-DREGIONS", *counted_flags()), 200)
        self.assert_as_logged(done.stdout, "request")
