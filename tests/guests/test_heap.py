"""The heap's shim on 32-bit ARM, out of the static binary."""

import qemu
from guest_support import GuestCase
from heap_checks import HeapCase


class Arm(GuestCase, HeapCase):
    board = qemu.ARMHF

    def test_every_form_is_in_its_views(self):
        self.check_forms(self.program("heap.c", "-funwind-tables"))
