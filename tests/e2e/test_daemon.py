"""The daemon's life, and its folder read as one recording."""

import subprocess
import time

import support
from daemon_support import DaemonCase
from support import program, share_tolerance, wait_until


class Life(DaemonCase):
    def test_each_request(self):
        self.assertIn("no daemon", self.daemon("status", status=1).stderr)
        self.start_daemon()
        self.gather(200)
        stacks = self.folded("--dir", self.store, "--weight", "samples")
        self.assertAlmostEqual(stacks.under("main", "hot60") / stacks.total(), 0.6,
                               delta=share_tolerance(0.6, stacks.total()))

        self.assertIn("paused", self.daemon("stop").stdout)
        paused = self.samples()
        time.sleep(0.1)
        self.daemon("dump")
        self.assertEqual(self.samples(), paused)
        self.daemon("save", "before")
        self.assertEqual(self.samples(), 0)
        self.assertEqual(self.samples("--dir", self.store / "before"), paused)
        self.assertIn("exists", self.daemon("save", "before", status=1).stderr)
        self.daemon("save", "../out", status=2)

        resumed = self.daemon("start")
        self.assertIn("recording", resumed.stdout)
        self.assertEqual(resumed.stderr, "")
        self.assertIn("keeps the targets", self.daemon("start", "-F", 77).stderr)
        self.gather(20)
        self.daemon("shutdown")
        self.assertIsNone(self.target.poll())
        self.assertEqual(self.samples("--since", "1h"), self.samples())
        self.assertEqual(self.samples("--until", "1h"), 0)
        self.daemon("reset")
        self.assertEqual(self.samples(), 0)

    def test_a_restart_after_sigkill_keeps_what_was_flushed(self):
        self.start_daemon()
        wait_until(self.samples, "a flush")
        self.kill_daemon()
        flushed = self.samples()
        self.start_daemon("--paused")
        self.assertEqual(self.samples(), flushed)
        self.daemon("start")
        self.gather(20)

    def test_the_oldest_files_make_room(self):
        self.start_daemon("--max-size", "20k", "--interval", "0.05")
        oldest = min((self.store / "current").iterdir())
        wait_until(lambda: not oldest.exists(), "the first file to go")
        self.daemon("stop")
        self.assertLessEqual(self.status()["bytes"], 20000)

    def test_only_the_owner_has_control(self):
        if not support.IS_ROOT:
            self.skipTest("it takes root to be a second user")
        self.start_daemon()
        self.store.chmod(0o755)
        self.assertEqual((self.store / "control").stat().st_mode & 0o777, 0o600)
        refused = self.daemon("shutdown", status=1, **support.identity(True))
        self.assertIn("another user", refused.stderr)

    def test_a_failure_to_start_is_reported(self):
        self.assertIn("4194305", self.daemon("start", "-p", "4194305", status=1).stderr)
        self.assertIn("hotwait record", self.daemon("start", "-p", "4194305", "--duration", 1,
                                                    status=2).stderr)
        self.daemon("status", status=1)


class Rotation:
    def test_a_wait_that_spans_files_keeps_its_stack_and_its_length(self):
        target = self.start(program("sleeper.c"), "1000000", stdout=subprocess.DEVNULL)
        blocked = self.start("sleep", "600")
        self.start_daemon("--interval", "0.1", "-p", blocked.pid, target=target)
        wait_until(lambda: self.status()["files"] > 8, "rotation")
        self.daemon("shutdown")

        words = ("--dir", self.store, "--view", "wait", "--pid", blocked.pid)
        report = self.json("report", *words, "--sort", "tid,reason")
        self.assertEqual(report["rows"][0]["reason"], "sleep")
        self.assertAlmostEqual(report["rows"][0]["self"] / report["recording"]["wall_ns"], 1,
                               delta=0.2)
        self.assertGreater(self.folded("--dir", self.store, "--view", "wait").under("in_sleep"), 0)


class RotationPerf(Rotation, DaemonCase):
    method = "perf"


class RotationBpf(Rotation, DaemonCase):
    method = "bpf"
