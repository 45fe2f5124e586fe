"""The static binaries are small enough to copy to a board."""

import unittest

import images

LIMITS = {"amd64": 7_000_000, "arm64": 5_000_000, "armhf": 5_000_000}


class Size(unittest.TestCase):
    def test_each_is_under_its_limit(self):
        for arch, limit in LIMITS.items():
            try:
                images.cross_build(arch)
            except images.Unavailable as reason:
                self.skipTest(str(reason))
            self.assertLess((images.ROOT / "dist" / f"hotwait-{arch}").stat().st_size, limit, arch)
