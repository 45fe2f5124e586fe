"""The end-to-end tests' Case, with its commands run in a guest."""

import shlex
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import images
from machine import Guest

sys.path.append(str(images.ROOT / "tests" / "e2e"))
import support  # noqa: E402


class GuestCase(support.Case):
    """Boots `board` once for the class. self.dir has the same path on the host and in the guest.

    The guest has Debian's defaults, under which ordinary users get no perf events.
    """

    board = None  # one of qemu.py's, or dataclasses.replace() of one
    sysctls = {}

    @classmethod
    def setUpClass(cls):
        try:
            cls.guest = Guest(cls.board, support.scratch())
        except images.Unavailable as reason:
            raise unittest.SkipTest(str(reason)) from None
        cls.addClassCleanup(cls.guest.close)
        for name, value in cls.sysctls.items():
            cls.guest.output(f"sysctl -w {name}={value}")

    def setUp(self):
        """Unlike the host's, a guest's abilities are known: a refused method fails, not skips."""
        self.dir = Path(tempfile.mkdtemp(dir=support.scratch()))
        self.dir.chmod(0o777)
        self.guest.put(self.dir)

    def sysctl(self, name, value):
        """Changes a setting until the end of the test."""
        before = self.guest.output(f"sysctl -n {name}").strip()
        self.guest.output(f"sysctl -w {name}={value}")
        self.addCleanup(self.guest.output, f"sysctl -w {name}={shlex.quote(before)}")

    def program(self, source, *flags):
        path = support.program(source, *flags, compiler=f"{images.TRIPLETS[self.board.arch]}-gcc")
        self.guest.put(path)
        return path

    def shell(self, script, status=0, text=True, timeout=300):
        """Runs a script in the guest, and checks its exit status unless that is None."""
        done = self.guest.run(script, cwd=self.dir, unprivileged=self.unprivileged, timeout=timeout)
        if text:
            done.stdout = done.stdout.decode(errors="replace")
            done.stderr = done.stderr.decode(errors="replace")
        if status is not None:
            self.assertEqual(done.returncode, status, f"{script}\n{done.stderr}")
        return done

    def run_command(self, *words, input=None, **options):
        words = ["hotwait" if word == support.hotwait_path() else str(word) for word in words]
        feed = "" if input is None else f"printf %s {shlex.quote(input)} | "
        return self.shell(feed + shlex.join(words), **options)

    def start(self, *words, **options):
        raise NotImplementedError("in a guest, use shell() with & and wait")

    def host_hotwait(self, *words):
        """The standard output of the host's hotwait, run in self.dir."""
        done = subprocess.run([support.hotwait_path(), *map(str, words)], cwd=self.dir, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, timeout=120)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stdout
