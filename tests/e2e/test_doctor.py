"""doctor's verdicts agree with what then happens."""

import os
import resource
from pathlib import Path

from support import IS_ROOT, Case, hotwait_path, identity, method_refusal, require

METHODS = ("bpf", "perf", "timer")


class Doctor(Case):
    def diagnose(self):
        diagnosis = self.json("doctor")
        return diagnosis, {check["id"]: check for check in diagnosis["checks"]}

    def test_each_method_is_ok_exactly_where_it_records(self):
        _, checks = self.diagnose()
        for method in METHODS:
            refusal = method_refusal(method, self.unprivileged)
            self.assertEqual(checks[method]["status"], "unavailable" if refusal else "ok",
                             f"{checks[method]}; record says: {refusal}")

    def test_it_names_the_method_that_record_chooses(self):
        diagnosis, _ = self.diagnose()
        self.record("true")
        self.assertEqual(diagnosis["capture"], self.json("report")["recording"]["capture"])

    def test_it_leaves_no_file_and_no_mount(self):
        mounts = Path("/proc/self/mounts")
        before = mounts.read_text().count("tracefs")
        self.assertIn("Recordings will use the", self.hotwait("doctor").stdout)
        self.assertEqual(list(self.dir.iterdir()), [])
        self.assertEqual(mounts.read_text().count("tracefs"), before)

    def test_a_missing_tool_comes_with_its_fix(self):
        text = self.hotwait("doctor", env={**os.environ, "PATH": str(self.dir)}).stdout
        self.assertRegex(text, r"disassembly +unavailable .*\n +fix: install binutils")


class RootWithoutCapabilities(Case):
    """As in a container."""

    def test_root_is_not_told_to_become_root(self):
        require("setpriv", "unshare")
        prefix = ["setpriv", "--bounding-set=-all"] if IS_ROOT else ["unshare", "-Ur"]
        if self.run_command(*prefix, "true", status=None).returncode:
            self.skipTest("cannot become such a root")
        other = self.start("sleep", 600, **identity(unprivileged=True))
        attach = ["record", "-q", "-p", other.pid, "--duration", 0.05, "--capture"]
        for words in (["doctor", "--json"], ["stat", "true"], ["stat", "--syscall", "read", "true"],
                      ["record", "-q", "-e", "sched:sched_switch", "true"],
                      ["record", "-q", "-e", "cpu-clock:k", "true"],
                      *([*attach, method] for method in METHODS)):
            with self.subTest(words):
                done = self.run_command(*prefix, hotwait_path(), *words, status=None)
                self.assertIn(done.returncode, (0, 125))
                self.assertNotRegex(done.stdout + done.stderr, r"sudo|(as|needs|takes) root")


class DoctorUnprivileged(Doctor):
    unprivileged = True

    def test_a_small_memlock_limit_is_named(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (64000, 64000))

        self.assertRegex(self.hotwait("doctor", preexec_fn=limit).stdout,
                         r"memlock +limited +only 64(\.0)? kB")
