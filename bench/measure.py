"""Running commands in turn, and setting their figures side by side."""

import math
import os
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Result = TypeVar("Result")
Word = str | int | Path


class Unmeasurable(Exception):
    """A tool is missing, or refused."""


@dataclass
class Run:
    seconds: float
    cpu_seconds: float  # with its children's
    peak_mb: float
    ended: float  # by the wall clock
    output: str  # stderr, after stdout if that was kept

    def number(self, label: str) -> float:
        """The number that follows this word in the output."""
        match = re.search(rf"{label} ([\d.]+)", self.output)
        if not match:
            raise Unmeasurable(f"no '{label}' in: {self.output[-300:]}")
        return float(match[1])

    def quiet_lap(self) -> float:
        """The lower quartile of the laps that it printed. A host's other work only adds to one."""
        laps = [float(each) for each in re.findall(r"^lap ([\d.]+)$", self.output, re.MULTILINE)]
        if len(laps) < 4:
            raise Unmeasurable(f"no laps in: {self.output[-300:]}")
        return statistics.quantiles(laps)[0]


def run(*words: Word, keep_stdout: bool = True) -> Run:
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        started = time.perf_counter()
        try:
            process = subprocess.Popen([str(word) for word in words], stdin=subprocess.DEVNULL,
                                       stdout=stdout if keep_stdout else subprocess.DEVNULL,
                                       stderr=stderr)
        except FileNotFoundError:
            raise Unmeasurable(f"{words[0]} is not installed") from None
        _, status, usage = os.wait4(process.pid, 0)
        seconds, ended = time.perf_counter() - started, time.time()
        process.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        stderr.seek(0)
        complaint = stderr.read().decode(errors="replace")
        if process.returncode:
            raise Unmeasurable(f"{Path(str(words[0])).name} failed: {complaint.strip()[-300:]}")
        return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, ended,
                   stdout.read().decode(errors="replace") + complaint)


def interleave(rounds: int, jobs: Mapping[str, Callable[[], Result]]) -> dict[str, list[Result]]:
    """Each round runs every job, in an order that turns about, so that drift hits all alike.

    A job that cannot be measured is named, and gets no results.
    """
    results: dict[str, list[Result]] = {name: [] for name in jobs}
    names = list(jobs)
    for _ in range(rounds):
        for name in list(names):
            try:
                results[name].append(jobs[name]())
            except Unmeasurable as reason:
                print(f"  ({name}: {' '.join(str(reason).split())})")
                names.remove(name)
                results[name].clear()
        names.reverse()
    return results


HEADING = f"{'':42}{'hotwait':>12}{'peer':>12}   {'ratio (range)':28}target"


def figure(values: Sequence[float], unit: str) -> str:
    if not values:
        return "-"
    value = statistics.median(values)
    return f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}"


def print_line(label: str, ours: str, peer: str, ratio: str, target: str) -> None:
    print(f"  {label:40}{ours:>12}{peer:>12}   {ratio:28}{target}", flush=True)


def show_ratio(label: str, unit: str, ours: Sequence[float], peer: Sequence[float],
               at_most: float | None) -> None:
    """The ratio is taken within each round, and its median is held against the target."""
    # Noise can put a peer's added cost below zero, and such a round meets no target.
    ratios = [mine / theirs if theirs > 0 else math.inf for mine, theirs in zip(ours, peer)]
    text, verdict = "-", "not measured"
    if ratios:
        middle = statistics.median(ratios)
        text = f"{middle:.3g} ({min(ratios):.3g} to {max(ratios):.3g})"
        verdict = "met" if at_most and middle <= at_most else "MISSED"
    print_line(label, figure(ours, unit), figure(peer, unit), text,
               f"{at_most:.3g}: {verdict}" if at_most else "")


def show_share(label: str, ours: Sequence[float], peer: Sequence[float],
               bounds: tuple[float, float] | None) -> None:
    """For percentages, whose target does not depend on the peer's."""
    texts = [f"{statistics.median(each):.1f} %" if each else "-" for each in (ours, peer)]
    spread, target = "-", ""
    if ours:
        spread = f"({min(ours):.1f} % to {max(ours):.1f} %)"
    if ours and bounds:
        verdict = "met" if bounds[0] <= statistics.median(ours) <= bounds[1] else "MISSED"
        target = f"{bounds[0]:g} %: {verdict}"
    print_line(label, texts[0], texts[1], spread, target)
