"""The rows on ten times the size. The peer is hotwait itself, on a tenth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from enlarge import debug_bytes, link_many_units, replay_perf_file
from measure import Run, Unmeasurable, Word, interleave, run, show_ratio
from reading import CALL_GRAPH
from workbench import Workbench

FACTOR = 10
# With room for noise, and for caches that hold only the smaller.
LINEAR = 1.25 * FACTOR
FLAT = 1.5

SIZES = ("large", "small")
READERS: Mapping[str, Sequence[Word]] = {
    "summary": ("report", "--summary"),
    "report": ("report", "--stdio", "--view", "wall", *CALL_GRAPH),
    "locks": ("locks",),
    "path": ("path",),
    "html": ("export", "-o", "page.html"),
}


def show_growth(label: str, rounds: int, job: Callable[[str], Run], memory: float) -> list[float]:
    """Returns the peaks of memory of the large input."""
    runs = interleave(rounds, {size: partial(job, size) for size in SIZES})
    large, small = ([each.seconds for each in runs[size]] for size in SIZES)
    show_ratio(label, "s", large, small, LINEAR)
    large, small = ([each.peak_mb for each in runs[size]] for size in SIZES)
    show_ratio(f"{label}, peak memory", "MB", large, small, memory)
    return large


def hotwait(bench: Workbench, *words: Word) -> Run:
    """Started by a small program, since a child of this one would inherit its peak of memory."""
    done = run(bench.program("peak_rss"), "sh", "-c", 'exec "$@" >/dev/null', "sh", bench.hotwait,
               *words)
    return replace(done, peak_mb=done.number("peak_kib") / 1024)


def record(bench: Workbench, size: str, *words: Word) -> Run:
    Path(f"{size}.data").unlink(missing_ok=True)
    return hotwait(bench, "record", "-o", f"{size}.data", *words)


def read(bench: Workbench, words: Sequence[Word], suffix: str, size: str) -> Run:
    return hotwait(bench, *words, "-i", f"{size}.{suffix}")


def show_counts(bench: Workbench) -> None:
    large, small = (bench.totals(f"{size}.data") for size in SIZES)
    print(f"  ({large['samples']:,} samples against {small['samples']:,})")


def samples(bench: Workbench) -> None:
    """Call-graph report of 10 million samples against 1 million, with the same stacks"""
    for size, times in zip(SIZES, (FACTOR, 1)):
        replay_perf_file(bench.mixed_file, times, f"{size}.perf")
        run(bench.hotwait, "import", f"{size}.perf", "-o", f"{size}.data")
    show_counts(bench)
    words = ("report", "--stdio", *CALL_GRAPH)
    show_growth("own file", bench.rounds(3), partial(read, bench, words, "data"), FLAT)
    show_growth("perf's file", bench.rounds(3), partial(read, bench, words, "perf"), FLAT)


def contention(bench: Workbench) -> None:
    """One contended mutex, sampled at 40 kHz for 40 s against 4 s"""
    for size, rounds in zip(SIZES, (FACTOR, 1)):
        record(bench, size, "-F", 40_000, bench.program("mutex"), rounds * bench.size(3500, 100))
    show_counts(bench)
    for name, words in READERS.items():
        # The page holds what happened in each slice of time, and the path each of its steps.
        show_growth(name, bench.rounds(3), partial(read, bench, words, "data"),
                    LINEAR if name in ("html", "path") else FLAT)


def threads(bench: Workbench) -> None:
    """50,000 threads over a run against 5,000"""
    counts = dict(zip(SIZES, (FACTOR * bench.size(5000, 200), bench.size(5000, 200))))
    crowd = bench.program("crowd")
    show_growth("record", 1, lambda size: record(bench, size, crowd, counts[size]), LINEAR)
    show_counts(bench)
    for name, words in READERS.items():
        show_growth(name, bench.rounds(3), partial(read, bench, words, "data"),
                    FLAT if name == "locks" else LINEAR)


def debuginfo(bench: Workbench) -> None:
    """Over 500 MB of debug information against 50 MB, with samples in every unit"""
    for size, times in zip(SIZES, (FACTOR, 1)):
        link_many_units(times * bench.size(51_000_000, 1_000_000), f"{size}.out")
    print(f"  ({debug_bytes('large.out'):,} bytes against {debug_bytes('small.out'):,})")
    rounds = bench.size(1_500_000, 150_000)
    peaks_mb = show_growth("record", bench.rounds(3),
                           lambda size: record(bench, size, f"./{size}.out", rounds), LINEAR)
    show_ratio("record, peak memory against the limit", "MB", peaks_mb, [500] * len(peaks_mb), 1)
    words = ("report", "--stdio", "--children", "--sort", "symbol,srcline")
    if "unit.c:" not in run(bench.hotwait, *words, "-i", "large.data").output:
        raise Unmeasurable("the recording has no lines")
    show_growth("report", bench.rounds(3), partial(read, bench, words, "data"), LINEAR)


ROWS = [samples, contention, threads, debuginfo]
