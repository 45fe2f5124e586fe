"""Assertions about whole call stacks, for the tests of hard cases and of other languages."""

import os
import shutil
import subprocess
from pathlib import Path
from unittest import mock

import support


def hard(*flags):
    return support.program("hard.c", *flags)


def holds(stack, frames):
    """Whether the frames follow each other in the stack. `...` stands for any number of others."""
    def starts(rest, wanted):
        if not wanted:
            return True
        if wanted[0] is ...:
            return holds(rest, wanted[1:])
        return bool(rest) and rest[0] == wanted[0] and starts(rest[1:], wanted[1:])
    return any(starts(stack[at:], frames) for at in range(len(stack)))


class StackCase(support.Case):
    def setUp(self):
        super().setUp()
        stops = mock.patch.dict(os.environ, PHASE_STOPS="5" if self.method == "timer" else "0")
        stops.start()
        self.addCleanup(stops.stop)

    def record_words(self, *words):
        """Tells the program which process to wait for: see linger() in programs/burn.h."""
        return ["sh", "-c", 'RECORDER_PID=$$ exec "$@"', "sh", *super().record_words(*words)]

    def profile(self, *words, inline=False):
        self.output = self.record("-q", "-F", "2000", *words).stdout
        self.stacks = self.folded("--with-arguments", *([] if inline else ["--no-inline"]))

    def profile_jit(self, *words):
        """For a program that prints its pid, and may leave a perf map."""
        self.profile(*words)
        self.addCleanup(Path(f"/tmp/perf-{int(self.output)}.map").unlink, missing_ok=True)

    def install(self, source, name):
        return Path(shutil.copy(source, self.dir / name))

    def through(self, *names):
        """The stacks that hold all these frames. There must be some."""
        found = [stack for stack in self.stacks if all(name in stack for name in names)]
        self.assertTrue(found, f"no stack has {names}: {self.stacks.most_common(5)}")
        return found

    def assert_whole(self, *frames, key=None):
        """Each stack through `key`, by default the last frame, is whole and has these frames."""
        for stack in self.through(*(key or frames[-1:])):
            self.assertNotIn("[truncated]", stack)
            self.assertTrue(holds(stack, frames), f"{frames} not in {stack}")

    def check_build(self, *flags):
        try:
            path = hard(*flags)
        except subprocess.CalledProcessError:
            self.skipTest(f"gcc cannot link with {flags}")
        self.profile(path, "plain")
        self.assert_whole("_start", ..., "main", "case_plain", "work")
