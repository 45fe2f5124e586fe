"""doctor's verdicts agree with what then happens."""

import os
import resource
from pathlib import Path

from support import Case, method_refusal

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


class DoctorUnprivileged(Doctor):
    unprivileged = True

    def test_a_small_memlock_limit_is_named(self):
        def limit():
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (64000, 64000))

        self.assertRegex(self.hotwait("doctor", preexec_fn=limit).stdout,
                         r"memlock +limited +only 64(\.0)? kB")
