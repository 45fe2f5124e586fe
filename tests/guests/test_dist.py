"""The static binaries are small enough to copy to a board, and need nothing else."""

import platform
import shutil

import images
from guest_support import support

LIMITS = {"amd64": 7_000_000, "arm64": 5_000_000, "armhf": 5_000_000}


class Static(support.Case):
    def binary(self, arch):
        try:
            images.cross_build(arch)
        except images.Unavailable as reason:
            self.skipTest(str(reason))
        return images.ROOT / "dist" / f"hotwait-{arch}"

    def test_each_is_under_its_limit(self):
        for arch, limit in LIMITS.items():
            self.assertLess(self.binary(arch).stat().st_size, limit, arch)

    def test_it_profiles_when_copied_alone(self):
        """The guests run all three on Debian's kernel; this is the one for the host's."""
        arch = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine())
        if not arch:
            self.skipTest("there is no static binary for this machine")
        hotwait = shutil.copy(self.binary(arch), self.dir)
        self.assertIn("hot60", self.run_command(hotwait, self.program("tree.c"), 500).stderr)
        self.assertIn("level20", self.run_command(hotwait, "report", "--stdio").stdout)
