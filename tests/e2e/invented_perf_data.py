"""A perf.data with what only a processor's counters can record, for machines that have none."""

import struct
from collections.abc import Iterable
from typing import NamedTuple

PID, BASE = 4242, 0x555555554000
IP, TID, TIME, ADDR, PERIOD, BRANCH_STACK, WEIGHT, DATA_SRC = (
    1 << bit for bit in (0, 1, 2, 3, 8, 11, 14, 15))
SAMPLE_ID_ALL, MMAP2 = 1 << 18, 1 << 23
BRANCH_ANY = 1 << 3


class Sample(NamedTuple):
    ip: int
    address: int
    weight: int
    source: int
    branches: list[tuple[int, int, int]]  # from, to and flags


def words(*values: int) -> bytes:
    return struct.pack(f"<{len(values)}Q", *values)


def record(kind: int, body: bytes) -> bytes:
    in_user_mode = 2
    return struct.pack("<IHH", kind, in_user_mode, 8 + len(body)) + body


def padded(text: str) -> bytes:
    return text.encode().ljust(len(text.encode()) // 8 * 8 + 8, b"\0")


def invent(binary: str, samples: Iterable[Sample]) -> bytes:
    """The binary's second page, where its code is, lies at BASE + 0x1000."""
    task = struct.pack("<II", PID, PID)
    data = record(3, task + padded("invented") + task + words(1000))
    data += record(10, task + words(BASE + 0x1000, 0x1000, 0x1000, 0, 0, 0) +
                   struct.pack("<II", 5, 2) + padded(binary) + task + words(2000))
    for count, sample in enumerate(samples, 1):
        data += record(9, words(sample.ip) + task +
                       words(count * 1000000, sample.address, 1, len(sample.branches)) +
                       b"".join(words(*branch) for branch in sample.branches) +
                       words(sample.weight, sample.source))
    fields = IP | TID | TIME | ADDR | PERIOD | BRANCH_STACK | WEIGHT | DATA_SRC
    attr = struct.pack("<II", 0, 80) + words(0, 1, fields, 0, SAMPLE_ID_ALL | MMAP2, 0, 0, 0,
                                             BRANCH_ANY) + words(0, 0)
    header = b"PERFILE2" + words(104, len(attr), 104, len(attr), 104 + len(attr), len(data),
                                 0, 0, 0, 0, 0, 0)
    return header + attr + data
