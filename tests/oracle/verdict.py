"""Counts claims as right, declined or wrong."""

from collections import Counter
from dataclasses import dataclass, field

from .ranges import Range, in_ms

KINDS = ("thread total", "stack", "reason", "time in a stack", "table row", "summary row", "lock",
         "holder", "finding", "path step", "calls", "heap site", "resource", "system call")
VERDICTS = ("right", "declined", "wrong")


@dataclass
class Score:
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)
    # Pairs of a part and its whole: intervals that held the truth, time and lock waits declined.
    tallies: Counter[str] = field(default_factory=Counter)

    def right(self, kind: str) -> None:
        self.counts[kind, "right"] += 1

    def declined(self, kind: str) -> None:
        self.counts[kind, "declined"] += 1

    def wrong(self, kind: str, claim: str, truth: str) -> None:
        self.counts[kind, "wrong"] += 1
        self.faults.append(f"{kind}: {claim}; but {truth}")

    def judge(self, kind: str, claim: str, objection: str | None) -> None:
        if objection:
            self.wrong(kind, claim, objection)
        else:
            self.right(kind)

    def tally(self, name: str, part: int, whole: int) -> None:
        self.tallies[name] += part
        self.tallies[f"{name} of"] += whole

    def share(self, name: str) -> tuple[int, int]:
        return self.tallies[name], self.tallies[f"{name} of"]

    def add(self, other: "Score") -> None:
        self.counts.update(other.counts)
        self.tallies.update(other.tallies)


def outside(ns: float, allowed: Range) -> str | None:
    """The objection to an amount of time, if there is one."""
    return None if allowed.holds(ns) else f"{in_ms(ns)} is not within {allowed}"
