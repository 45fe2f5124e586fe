"""CPUs that go offline, and come back, while a recording runs."""

import dataclasses

import qemu
from guest_support import GuestCase

SECOND_CPU = "/sys/devices/system/cpu/cpu1/online"
OFFLINE = f"echo 0 >{SECOND_CPU}"
# Then time for the recorder to notice.
ONLINE = f"echo 1 >{SECOND_CPU}; sleep 0.2"


class Hotplug(GuestCase):
    board = dataclasses.replace(qemu.ARM64, cpus=2)
    # Or the kernel lowers the rate, on finding its interrupts slow.
    sysctls = {"kernel.perf_cpu_time_max_percent": 0}

    def check(self, *options, noticed):
        """The same work runs on the second CPU each time that it is there, and once without it."""
        self.addCleanup(self.guest.output, ONLINE)
        names = ["late", "without", "back", "flickered"]
        self.shell(f"for name in {' '.join(names)}; do cp {self.program('tree.c')} $name; done")
        self.guest.output(OFFLINE)
        # In the last phase the recorder is stopped, so that it never sees the CPU away.
        self.record(*options, "-F", 2999, "sh", "-ec", f"""
            {ONLINE}; taskset 2 ./late 20
            {OFFLINE}; ./without 20
            {ONLINE}; taskset 2 ./back 20
            kill -STOP $PPID; {OFFLINE}; echo 1 >{SECOND_CPU}; kill -CONT $PPID
            sleep 0.2; taskset 2 ./flickered 20""")

        stacks = self.folded("--weight", "samples")
        samples = {name: stacks.under(name, "main", "level20") for name in names}
        # Two emulated CPUs share one count of instructions, so the rates mean little.
        self.assertGreater(min(samples.values()), 10, samples)
        findings = " ".join(finding["text"] for finding in self.json("report")["findings"])
        self.assertEqual("CPU 1 came online during" in findings, noticed, findings)

    def test_perf(self):
        self.check("--capture", "perf", noticed=False)

    def test_bpf(self):
        self.check("--capture", "bpf", noticed=True)

    def test_perf_on_the_whole_system(self):
        self.check("--capture", "perf", "-a", noticed=True)

    def test_bpf_on_the_whole_system(self):
        self.check("--capture", "bpf", "-a", noticed=True)
