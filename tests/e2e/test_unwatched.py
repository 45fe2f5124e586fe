"""A recording says which processes it could not follow, and holds nothing of hotwait's own."""

import os
import shutil
import signal
import unittest

import support
from support import Case, program

OTHER_USER = 4242


class Unwatched:
    def note(self):
        findings = {finding["id"]: finding["text"] for finding in self.json("report")["findings"]}
        return findings.get("unwatched-processes", "")

    def test_a_child_that_outlives_the_command_is_named(self):
        script = "setsid sleep 600 <&- >&- 2>&- & echo $!"
        pid = int(self.record("sh", "-c", script).stdout)
        self.addCleanup(os.kill, pid, signal.SIGKILL)
        self.assertIn(f"(pid {pid}) was still running", self.note())

    def test_children_that_end_in_time_are_not(self):
        self.record("--repeat", 5, "sh", "-c", "sleep 0.01 & ls | cat; wait; exec true")
        self.assertEqual(self.note(), "")

    @unittest.skipUnless(support.IS_ROOT, "only root can give a program away")
    def test_a_setuid_program_is_watched_or_named(self):
        if os.statvfs(self.dir).f_flag & os.ST_NOSUID:
            self.skipTest("this file system ignores setuid")
        shielded = shutil.copy(program("tree.c"), self.dir / "shielded")
        os.chown(shielded, OTHER_USER, OTHER_USER)
        os.chmod(shielded, 0o4755)
        rounds = 300 if self.method == "timer" else 100
        for command in [shielded, rounds], ["sh", "-c", f"./shielded {rounds}; true"]:
            self.record(*command)
            if not self.folded().under("main", "hot60"):
                self.assertRegex(self.note(), r"shielded \(pid \d+\) could not be watched")
            else:
                self.assertEqual(self.note(), "")

    def test_the_launcher_is_never_seen(self):
        self.record("--repeat", 60, "-F", 5000, "true")
        frames = {frame for stack in self.folded("--view", "wall") for frame in stack}
        ours = {"hotwait", "signal-witness", "child_main", "stagger", "execvpe", "execve"}
        self.assertEqual(frames & ours, set())
        self.assertNotIn("hotwait", self.hotwait("export", "--format", "callgrind", "--view",
                                                 "wall").stdout.split("ob=", 1)[-1])


class Bpf(Unwatched, Case):
    method = "bpf"


class Perf(Unwatched, Case):
    method = "perf"


class PerfUnprivileged(Perf):
    unprivileged = True


class Timer(Unwatched, Case):
    method = "timer"


class TimerUnprivileged(Timer):
    unprivileged = True
