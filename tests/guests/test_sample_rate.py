"""The kernel's limit on samples: what hotwait says when it bites, and that defaults leave it be."""

import dataclasses

import qemu
from guest_support import GuestCase

RATE = "kernel.perf_event_max_sample_rate"


class SampleRate(GuestCase):
    # Slow enough for the kernel to find the PMU's interrupts too long.
    board = dataclasses.replace(qemu.ARM64, icount=2)

    def setUp(self):
        super().setUp()
        self.sysctl(RATE, 100000)

    def rate(self):
        return int(self.guest.output(f"sysctl -n {RATE}"))

    def record_work(self, *options):
        return self.record("-q", *options, self.program("family.c"), "execed", 150)

    def test_a_default_recording_leaves_the_rate_alone(self):
        for self.method in "bpf", "perf":
            with self.subTest(self.method):
                self.assertEqual(self.record_work().stderr, "")
                self.assertEqual(self.rate(), 100000)
                self.assertFalse({"throttled", "sample-rate-lowered"} & self.finding_ids())

    def test_a_lowered_rate_is_told_with_the_command_that_restores_it(self):
        for self.method in "bpf", "perf":
            with self.subTest(self.method):
                said = self.record_work("-e", "cycles", "-F", 2999).stderr
                self.assertLess(self.rate(), 100000)
                self.assertIn("sample-rate-lowered", self.finding_ids())
                self.guest.output("sysctl -w " + said.split(": sysctl ")[1].split()[0])
                self.assertEqual(self.rate(), 100000)

    def test_throttling_is_told(self):
        self.sysctl(RATE, 500)
        for self.method in "bpf", "perf":
            with self.subTest(self.method):
                self.record_work("-c", 500000)
                self.assertIn("throttled", self.finding_ids())

    def test_an_idle_system_is_idle_for_as_long_as_it_was_recorded(self):
        """An idle CPU's timer comes late, and for want of ticks it is throttled."""
        for self.method, rate in ("bpf", 100000), ("bpf", 4000), ("perf", 4000):
            with self.subTest(self.method, rate=rate):
                self.sysctl(RATE, rate)
                self.record("-q", "-a", "--no-waits", "--duration", 1)
                report = self.json("report", "--sort", "comm")
                sampled = sum(row["self"] for row in report["rows"])
                self.assertAlmostEqual(sampled / report["recording"]["wall_ns"], self.board.cpus,
                                       delta=0.1)
