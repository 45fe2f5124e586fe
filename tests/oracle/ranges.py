"""What the log knows of a quantity: that it lies between two numbers."""

from collections.abc import Iterable
from typing import NamedTuple

MS = 1_000_000


class Range(NamedTuple):
    low: int
    high: int

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def widened(self, down: float, up: float) -> "Range":
        return Range(max(0, int(self.low - down)), int(self.high + up))

    def __str__(self) -> str:
        return f"{self.low / MS:.3f} to {in_ms(self.high)}"


NOTHING = Range(0, 0)


def in_ms(ns: float) -> str:
    return f"{ns / MS:.3f} ms"


def total(ranges: Iterable[Range]) -> Range:
    low = high = 0
    for each in ranges:
        low += each.low
        high += each.high
    return Range(low, high)


def overlap(*stretches: Range) -> int:
    """The length that all of these stretches of time have in common."""
    return max(0, min(each.high for each in stretches) - max(each.low for each in stretches))
