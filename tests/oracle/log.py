"""Reads the log that runtime.c writes."""

import struct
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from .plan import Plan
from .ranges import Range

LOG_BYTES = 8 << 20
HEADER_BYTES = 16384
HEADER = struct.Struct("=IIQ")
MARK = struct.Struct("=5Q6IH38HH")

Stack = tuple[str, ...]  # generated functions, root first


class Kind(IntEnum):
    FIRST = 1
    BEGIN = 2
    END = 3
    LAST = 4


class Mark(NamedTuple):
    time_ns: int
    width_ns: int
    cpu_ns: int
    queued_ns: int
    value: int
    life: int
    pid: int
    tid: int
    blocks: int
    preemptions: int
    faults: int
    stack: Stack
    kind: Kind


@dataclass
class Log:
    marks: list[Mark]  # each life's are in order
    recorder_queued_ns: int
    run: Range  # from before the program started until after it had ended


def used_bytes(header: bytes) -> int:
    return HEADER_BYTES + int(HEADER.unpack_from(header)[0]) * MARK.size


def read_log(data: bytes, plan: Plan, run: Range) -> Log:
    marks = []
    for fields in MARK.iter_unpack(data[HEADER_BYTES:]):
        depth, *indexes, kind = fields[11:]
        if kind:
            stack = tuple(plan.functions[index].name for index in indexes[:depth])
            marks.append(Mark._make((*fields[:11], stack, Kind(kind))))
    return Log(marks, HEADER.unpack_from(data)[2], run)
