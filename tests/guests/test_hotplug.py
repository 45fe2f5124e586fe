"""CPUs that go offline, and come back, while a recording runs."""

import dataclasses

import qemu
from guest_support import GuestCase

SECOND_CPU = "/sys/devices/system/cpu/cpu1/online"


class Hotplug(GuestCase):
    board = dataclasses.replace(qemu.ARM64, cpus=2)

    def samples_of_each_phase(self, *options):
        """The same work runs on the second CPU, on the first without it, and on it once back."""
        self.addCleanup(self.guest.output, f"echo 1 >{SECOND_CPU}")
        self.shell(f"for name in before during after; do cp {self.program('tree.c')} $name; done")
        self.record(*options, "-F", 2999, "sh", "-ec",
                    f"taskset 2 ./before 20; echo 0 >{SECOND_CPU}; ./during 20; "
                    f"echo 1 >{SECOND_CPU}; taskset 2 ./after 20")
        stacks = self.folded("--weight", "samples")
        return [stacks.under(name, "level20") for name in ("before", "during", "after")]

    def assert_no_phase_is_lost(self, *options):
        before, during, after = self.samples_of_each_phase(*options)
        self.assertGreater(before, 100)
        self.assertGreater(during, before / 3)
        self.assertGreater(after, before / 3)

    def test_perf(self):
        self.assert_no_phase_is_lost("--capture", "perf")

    def test_bpf(self):
        self.assert_no_phase_is_lost("--capture", "bpf")

    def test_system_wide(self):
        self.assert_no_phase_is_lost("-a")
