"""The rows on --heap."""

from functools import partial

from measure import Run, Word, interleave, run, show_ratio
from scale import FACTOR, FLAT, hotwait
from workbench import Workbench


def churn(bench: Workbench, allocations: int) -> list[Word]:
    return [bench.program("heap"), "churn", allocations // 4]


def heap(bench: Workbench) -> None:
    """Four threads that do nothing but allocate, 20 frames deep, under --heap"""
    count = 6_000_000
    target = [*churn(bench, count), 40]
    s = interleave(bench.rounds(15), {
        "alone": lambda: run(*target).quiet_lap(),
        "hotwait": lambda: bench.record("--heap", *target).quiet_lap(),
    })
    show_ratio("a lap, against alone", "s", s["hotwait"], s["alone"], 1.1)

    # heaptrack would take minutes at the full size.
    few = [*churn(bench, count // 20), 8]
    peer = interleave(bench.rounds(5), {
        "alone": lambda: run(*few).quiet_lap(),
        "heaptrack": lambda: run("heaptrack", "-o", "heaptrack", *few).quiet_lap(),
    })
    show_ratio("added to each allocation: heaptrack", "ns",
               [(ours - alone) / count * 1e9 for ours, alone in zip(s["hotwait"], s["alone"])],
               [(theirs - alone) / (count // 20) * 1e9
                for theirs, alone in zip(peer["heaptrack"], peer["alone"])], 1 / 50)


def heap_memory(bench: Workbench) -> None:
    """The recorder's memory under --heap, for ten times the allocations"""
    def record(count: int) -> Run:
        return hotwait(bench, "record", "-q", "--heap", *churn(bench, count))

    count = bench.size(200_000_000, 10_000_000)
    runs = interleave(bench.rounds(3), {"large": partial(record, FACTOR * count),
                                        "small": partial(record, count)})
    show_ratio("peak memory", "MB", [each.peak_mb for each in runs["large"]],
               [each.peak_mb for each in runs["small"]], FLAT)


ROWS = [heap, heap_memory]
