"""--calls on arm64, under Debian's kernel."""

import dataclasses
import subprocess

import qemu
from guest_support import GuestCase
from calls_checks import CallChecks


class Arm64(CallChecks, GuestCase):
    board = dataclasses.replace(qemu.ARM64, icount=2)
    sysctls = {"kernel.perf_event_paranoid": 2}

    def hotwait(self, *words):
        """Recordings are read on the host, which is much faster."""
        return subprocess.CompletedProcess(words, 0, self.host_hotwait(*words))

    def test_each_call_is_timed_by_uprobes_and_by_breakpoints(self):
        for self.method, self.unprivileged in ("bpf", False), ("perf", True):
            with self.subTest(self.method):
                calls = self.timed("handle_request", self.program("requests.c"), 10)
                inner, outer = zip(*(map(int, line.split()) for line in self.output.splitlines()))
                self.assertEqual((calls["count"], calls["untimed"]), (10, 0))
                self.assertGreater(calls["max_ns"], 0.9 * max(inner))
                self.assertLess(calls["max_ns"], max(outer))
