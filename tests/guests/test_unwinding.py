"""Whole stacks on ARM, from each kind of table and from none."""

import qemu
from guest_support import GuestCase
import unwinding

NO_TABLES = "-g0", "-fno-unwind-tables", "-fno-asynchronous-unwind-tables"


class Scenes(GuestCase):
    method = "perf"

    def check(self, *flags, **options):
        self.record("-q", "-F", "5000", self.program("unwinding.c", *flags), "15")
        unwinding.check(self, self.folded("--weight", "samples", "--no-inline"),
                        self.folded("--view", "wait", "--no-inline"), **options)


class Arm64(Scenes):
    board = qemu.ARM64

    def test_eh_frame(self):
        self.check()

    def test_pointer_authentication(self):
        self.check("-mbranch-protection=pac-ret+leaf")

    def test_no_tables(self):
        self.check(*NO_TABLES)


class Armhf(Scenes):
    board = qemu.ARMHF

    def test_debug_frame(self):
        self.check()

    def test_exidx_thumb(self):
        self.check("-g0", "-funwind-tables")

    def test_exidx_arm(self):
        """A blocked thread's r11 is not to be had, so a frame with alloca() may end its stack."""
        self.check("-g0", "-funwind-tables", "-marm", proves_alloca=False)

    def test_no_tables(self):
        self.check(*NO_TABLES)
