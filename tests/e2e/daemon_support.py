"""A daemon that watches a process of the test's own."""

import json
import os
import signal

from support import Case, program, wait_until


class DaemonCase(Case):
    method = "auto"

    def setUp(self):
        super().setUp()
        self.store = self.dir / "store"

    def daemon(self, *words, **options):
        return self.hotwait("daemon", *words, "--dir", self.store, **options)

    def status(self):
        return self.json("daemon", "status", "--dir", self.store)

    def start_daemon(self, *words, target=None, **options):
        """Starts it on the target, by default a busy one that later calls keep."""
        if target or not hasattr(self, "target"):
            self.target = target or self.start(program("tree.c"), "100000000")
        self.daemon("start", "-p", self.target.pid, "--capture", self.method, *words, **options)
        self.daemon_fd = os.pidfd_open(self.status()["pid"])
        self.addCleanup(os.close, self.daemon_fd)
        self.addCleanup(self.daemon, "shutdown", status=None)

    def kill_daemon(self):
        signal.pidfd_send_signal(self.daemon_fd, signal.SIGKILL)
        wait_until(lambda: "no daemon" in self.daemon("status", status=None).stderr, "its end")

    def samples(self, *words):
        done = self.hotwait("report", "--json", "--dir", self.store, *words, status=None)
        return json.loads(done.stdout)["recording"]["samples"] if done.returncode == 0 else 0

    def gather(self, count):
        """Lets it record until the folder has that many more samples."""
        goal = self.samples() + count
        wait_until(lambda: self.daemon("dump") and self.samples() >= goal, "samples")
