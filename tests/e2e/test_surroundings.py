"""Job control, descriptors, limits and mounts that a shell or a sandbox sets up around us."""

import os
import resource
import signal
import subprocess
import time

import support
from support import Case, hotwait_path, wait_until


class Surroundings(Case):
    def shell(self, script, *prefix, **options):
        """In the script, $0 is hotwait."""
        return self.run_command(*prefix, "sh", "-ec", script, hotwait_path(), **options)

    def with_tmpfs(self, folder, script, **options):
        unshare = "unshare", "-m" if support.IS_ROOT else "-Urm"
        mount = f"mount -t tmpfs -o size=4k none {folder}"
        support.require("unshare", "mount")
        if self.shell(mount, *unshare, status=None).returncode:
            self.skipTest("no private mount")
        return self.shell(f"{mount}; {script}", *unshare, **options)

    def test_ctrl_z_stops_us_while_a_target_is_being_started(self):
        process = self.start(hotwait_path(), "stat", "-r", 1000000, "true", preexec_fn=os.setpgrp,
                             stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        for _ in range(30):
            time.sleep(0.01)
            os.killpg(process.pid, signal.SIGTSTP)
            wait_until(lambda: os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WNOHANG),
                       "the stop")
            os.killpg(process.pid, signal.SIGCONT)
        self.assertIsNone(process.poll())

    def test_a_stack_limit_beyond_all_memory(self):
        if support.is_sanitized():
            self.skipTest("it moves the libraries into the sanitizer's shadow")
        if resource.getrlimit(resource.RLIMIT_STACK)[1] != resource.RLIM_INFINITY:
            self.skipTest("the stack has a hard limit")
        self.assertEqual(self.shell('ulimit -s 4000000000; "$0" echo hi').stdout, "hi\n")

    def test_a_recording_is_not_mixed_with_the_programs_output(self):
        for path in "/dev/stdout", "/dev/stderr":
            done = self.record("-o", path, "echo", "hi", status=125)
            self.assertIn("belongs to the program", done.stderr)
        self.shell('"$0" -o /dev/null true >/dev/null')

    def test_output_to_a_numbered_descriptor(self):
        self.shell('"$0" -o /dev/fd/3 sleep 0.01 3>hotwait.data; echo first >log; '
                   '"$0" export --format folded --view wall -o /dev/fd/3 3>>log')
        self.assertRegex((self.dir / "log").read_text(), "^first\n.+")

    def test_reading_without_proc(self):
        if support.is_sanitized():
            self.skipTest("the sanitizers need /proc")
        self.record("sleep", 0.01)
        self.assertIn("sleep", self.with_tmpfs("/proc", '"$0" report --view wall').stdout)
        done = self.with_tmpfs("/proc", '"$0" export --format folded -o hotwait.data', status=1)
        self.assertIn("would be lost", done.stderr)

    def test_a_full_temporary_folder_is_named(self):
        (self.dir / "small").mkdir()
        done = self.with_tmpfs("small", 'head -c 99999 /dev/zero | TMPDIR=small "$0" report -i -',
                               status=1)
        self.assertIn("TMPDIR", done.stderr)

    def test_a_recording_given_in_the_wrong_place_is_pointed_out(self):
        self.record("-o", "a.data", "true")
        self.assertIn("-i a.data", self.hotwait("annotate", "a.data", status=2).stderr)
        self.assertIn("hotwait diff", self.hotwait("compare", "a.data", "a.data", status=2).stderr)
