"""CPUs that go offline, and come back, while a recording runs."""

import dataclasses

import qemu
from guest_support import GuestCase

SECOND_CPU = "/sys/devices/system/cpu/cpu1/online"


class Hotplug(GuestCase):
    board = dataclasses.replace(qemu.ARM64, cpus=2)
    # Or the kernel lowers the rate, on finding its interrupts slow.
    sysctls = {"kernel.perf_cpu_time_max_percent": 0}

    def samples_of_each_phase(self, *options):
        """The same work runs on the second CPU, on the first without it, and on it once back."""
        self.addCleanup(self.guest.output, f"echo 1 >{SECOND_CPU}")
        self.shell(f"for name in before during after; do cp {self.program('tree.c')} $name; done")
        self.record(*options, "-F", 2999, "sh", "-ec",
                    f"taskset 2 ./before 20; echo 0 >{SECOND_CPU}; ./during 20; "
                    f"echo 1 >{SECOND_CPU}; taskset 2 ./after 20")
        stacks = self.folded("--weight", "samples")
        return [stacks.under(name, "level20") for name in ("before", "during", "after")]

    def assert_all_sampled(self, samples):
        """Two emulated CPUs share one count of instructions, so the rates mean little."""
        self.assertGreater(min(samples), 10, samples)

    def test_perf_samples_throughout(self):
        self.assert_all_sampled(self.samples_of_each_phase("--capture", "perf"))

    # The kernel ends a CPU's own events when it goes, and these two do not open them again.
    def test_bpf_goes_on_without_the_cpu(self):
        self.assert_all_sampled(self.samples_of_each_phase("--capture", "bpf")[:2])

    def test_system_wide_goes_on_without_the_cpu(self):
        self.assert_all_sampled(self.samples_of_each_phase("-a")[:2])
