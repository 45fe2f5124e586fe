"""CPython beyond the system's: the oldest and the newest, without a GIL, and embedded."""

import os
import subprocess
from unittest import mock

import conda
import support
from python_checks import PythonChecks


class Version(PythonChecks):
    package = None

    def setUp(self):
        super().setUp()
        self.python = conda.environment(self.package) / "bin" / "python3"

    def test_shares(self):
        self.check_shares()

    def test_gil(self):
        self.check_gil()

    def test_locks(self):
        self.check_locks()

    def test_calls(self):
        self.check_calls()


class Oldest(Version, support.Case):
    package = "python=3.8"


class Newest(Version, support.Case):
    package = "python=3.15"


class FreeThreaded(Version, support.Case):
    package = "python-freethreading=3.14"

    def test_gil(self):
        self.profile("gil")
        self.assertNotIn("GIL", [lock["name"] for lock in self.json("locks")["locks"]])
        self.assert_has_path(self.stacks("--comm", "a hog with a long name"), "run", "hog", "spin")


class Unknown(support.Case):
    def test_the_stack_is_native_and_a_finding_names_the_version(self):
        self.record("-q", self.program("future_python.c", "-rdynamic"))
        findings = {each["id"]: each["text"] for each in self.json("report")["findings"]}
        self.assertIn("CPython 3.99", findings["runtime-unknown"])
        self.assertGreater(self.folded().under("main", "PyEval_EvalFrameEx"), 0)


class System(PythonChecks):
    def setUp(self):
        """The timer method needs longer, to have samples in every phase."""
        super().setUp()
        longer = mock.patch.dict(os.environ, TIMED_SECONDS="1.5")
        longer.start()
        self.addCleanup(longer.stop)

    def test_attach(self):
        self.check_attach()

    def test_calls(self):
        self.check_calls()

    def test_recursion_beyond_a_reading_is_marked(self):
        self.profile("deep")
        stacks = self.stacks()
        self.assertGreater(stacks.under("spin"), 0)
        self.assertEqual(stacks.under("descend", "spin", "[unread Python frames]"),
                         stacks.under("descend", "spin"))

    def test_a_program_that_embeds_libpython_keeps_its_own_frames(self):
        support.require("/usr/bin/python3-config")
        flags = subprocess.check_output(["/usr/bin/python3-config", "--embed", "--includes",
                                         "--ldflags"], text=True).split()
        self.record("-q", self.program("embedding.c", *flags), "-S", self.script(), "hog")
        self.assert_has_path(self.stacks(), "main", "run_plugin", "<module>", "hog", "spin")


class Bpf(System, support.Case):
    method = "bpf"


class Perf(System, support.Case):
    method = "perf"
    unprivileged = True


class Timer(System, support.Case):
    method = "timer"
    unprivileged = True
