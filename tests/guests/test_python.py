"""CPython on arm64, and its frame program under the verifier of Debian's kernel."""

import json
import shutil
import unittest
from pathlib import Path

import images
import qemu
from guest_support import GuestCase
from python_checks import PythonChecks
import support


def unneeded(folder, names):
    """Links are copied as files, since the guest cannot follow them in the shared folder."""
    return [name for name in names
            if name in images.UNNEEDED_FOLDERS or not Path(folder, name).exists()]


class Arm64(PythonChecks, GuestCase):
    board = qemu.ARM64

    def profile(self, *cases):
        root = support.scratch() / "python-arm64"
        if not root.exists():
            try:
                shutil.copytree(images.unpacked("arm64", "python"), root, ignore=unneeded)
            except images.Unavailable as reason:
                raise unittest.SkipTest(str(reason)) from None
        libraries = f"{root}/lib/aarch64-linux-gnu:{root}/usr/lib/aarch64-linux-gnu"
        return json.loads(self.record("-q", "env", f"LD_LIBRARY_PATH={libraries}",
                                      root / "usr/bin/python3", "-S", self.script(), *cases).stdout)

    def test_frames_and_the_gil(self):
        for self.method in "bpf", "perf":
            with self.subTest(self.method):
                self.check_gil()
