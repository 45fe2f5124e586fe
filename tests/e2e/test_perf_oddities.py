"""Invented perf.data files, after real ones from machines and options that we lack."""

import struct

import support

KERNEL, USER, GUEST_KERNEL, GUEST_USER = 1, 2, 4, 5
SECOND = 10**9
KERNEL_ADDRESS = 0xFFFFFFFF81001000


def sample(event=0, mode=USER, address=0x401000, time=SECOND):
    return struct.pack("<IHHQQIIQQ", 9, mode, 48, event + 1, address, 7, 7, time, 1000)


def perf_data(names, samples):
    """A file whose samples have an identifier, an address, a thread, a time and a period."""
    size, header_size = 112, 104
    fields = 1 << 16 | 1 << 8 | 1 << 2 | 1 << 1 | 1
    attr = struct.pack("<IIQQQ", 0, size, 0, 1000, fields).ljust(size, b"\0")
    ids = [struct.pack("<Q", number + 1) for number in range(len(names))]
    table = b"".join(attr + struct.pack("<QQ", header_size + 8 * i, 8) for i in range(len(names)))
    data = b"".join(samples)
    described = struct.pack("<II", len(names), size) + b"".join(
        attr + struct.pack("<II", 1, 64) + name.encode().ljust(64, b"\0") + own_id
        for name, own_id in zip(names, ids))
    table_at = header_size + 8 * len(names)
    data_at = table_at + len(table)
    event_descriptions = 1 << 12
    header = struct.pack("<12Q", header_size, size + 16, table_at, len(table), data_at, len(data),
                         0, 0, event_descriptions, 0, 0, 0)
    return b"".join([b"PERFILE2", header, *ids, table, data,
                     struct.pack("<QQ", data_at + len(data) + 16, len(described)), described])


class Oddities(support.Case):
    def write(self, names, samples):
        (self.dir / "perf.data").write_bytes(perf_data(names, samples))

    def count(self, *words):
        return sum(row["samples"] for row in self.json("report", *words)["rows"])

    def test_two_kinds_of_core_are_one_event(self):
        for little, big in ("cpu_atom", "cpu_core"), ("armv8_cortex_a53", "armv8_cortex_a72"):
            for on_little in 0, 30:
                self.write([f"{little}/cycles/P", f"{big}/cycles/P", f"{big}/instructions/"],
                           [sample(0)] * on_little + [sample(1)] * 70 + [sample(2)] * 5)
                self.assertEqual(self.count(), on_little + 70)
                self.assertEqual(self.count("-e", "cycles"), on_little + 70)
                self.assertEqual(self.folded().total(), (on_little + 70) * 1000)
                self.assertIn(f"{on_little + 70} samples of cycles:P",
                              self.hotwait("report", "--stdio").stdout)
                self.assertEqual(self.count("-e", f"{little}/cycles/P"), on_little)
                self.assertEqual(self.count("-e", "instructions"), 5)

    def test_kernel_mode_is_kernel_time_without_a_mapping(self):
        self.write(["cycles"], [sample(mode=KERNEL, address=KERNEL_ADDRESS)] * 100)
        self.assertIn("[k] [unknown]", self.hotwait("report", "--stdio").stdout)
        self.assertEqual([stack[-1] for stack in self.folded()], ["[unknown]_[k]"])

    def test_a_guests_addresses_get_no_names(self):
        self.write(["cycles"], [sample(mode=GUEST_KERNEL, address=KERNEL_ADDRESS),
                                sample(mode=GUEST_USER)] * 50)
        rows = self.json("report")["rows"]
        self.assertEqual([(row["dso"], row["samples"]) for row in rows], [("[guest]", 100)])

    def test_off_cpu_totals_do_not_lengthen_the_recording(self):
        last = (2**64 - 1) & (~0 << 32)
        self.write(["cycles", "offcpu-time"],
                   [sample(time=SECOND), sample(time=3 * SECOND),
                    sample(1, time=last), sample(1, time=last + 1)])
        self.assertIn("2.00 s", self.hotwait("report", "--summary").stdout)
        self.assertEqual(self.count("-e", "offcpu-time"), 2)
