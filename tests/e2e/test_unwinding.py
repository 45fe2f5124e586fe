"""Whole stacks, however the program was built."""

import platform
import subprocess

import support
import unwinding


class Builds(support.Case):
    method = "perf"

    def check(self, *flags):
        self.record("-F", "2000", support.program("unwinding.c", *flags), 75)
        unwinding.check(self, self.folded("--weight", "samples", "--no-inline"),
                        self.folded("--view", "wait", "--no-inline"))

    def test_optimized(self):
        self.check()

    def test_frame_pointers_missing_from_blocked_threads(self):
        self.check("-O0")

    def test_debug_frame_alone(self):
        self.check("-fno-asynchronous-unwind-tables")

    def test_no_tables_at_all(self):
        self.check("-fno-asynchronous-unwind-tables", "-g0")

    def test_32_bits(self):
        if platform.machine() != "x86_64":
            self.skipTest("this is not x86-64")
        try:
            subprocess.run([support.program("unwinding.c", "-m32"), "0"], check=True)
        except (OSError, subprocess.CalledProcessError):
            self.skipTest("32-bit programs cannot be built and run here")
        self.check("-m32")
