"""The rows on what recording costs, and on what it gets."""

import os
import re
import time
from collections.abc import Callable
from functools import partial

from measure import Run, Word, interleave, run, show_ratio, show_share
from workbench import DWARF, LEAN, Workbench, perf_samples, timed

# In a program that is not position-independent, perf's stacks end at the caller of main().
ROOT_FRAME = re.compile(r"\b(_start|_dl_start_user|_*clone3?|__libc_start_\w+)$")


def start(bench: Workbench) -> None:
    """Start and stop: record true"""
    def rested_ms(record: Callable[..., Run], *options: Word) -> float:
        # Otherwise the kernel first waits out an RCU grace period for the run before.
        time.sleep(0.2)
        return record(*options, "true").seconds * 1e3

    ms = interleave(bench.rounds(15), {
        "hotwait": partial(rested_ms, bench.record),
        "perf": partial(rested_ms, bench.perf_record),
        "lean": partial(rested_ms, bench.perf_record, *LEAN),
    })
    show_ratio("perf", "ms", ms["hotwait"], ms["perf"], 1 / 10)
    show_ratio(f"perf {' '.join(LEAN)}", "ms", ms["hotwait"], ms["lean"], 1 / 2)


def stat(bench: Workbench) -> None:
    """Start and stop: stat true"""
    ms = interleave(bench.rounds(30), {
        "hotwait": lambda: run(bench.hotwait, "stat", "true").seconds * 1e3,
        "perf": lambda: run("perf", "stat", "true").seconds * 1e3,
    })
    show_ratio("perf", "ms", ms["hotwait"], ms["perf"], 1 / 2)


def sample(bench: Workbench) -> None:
    """Cost to the target of one sample with its stack"""
    def gap_us(record: Callable[..., Run], stack_bytes: int, *options: Word) -> float:
        return record(*options, "-F", 3999, bench.program("gaps"), bench.size(1000, 300),
                      stack_bytes).number("median_us")

    copy = ("--call-graph", "dwarf,8192")
    us = interleave(bench.rounds(7), {
        "perf method": lambda: gap_us(bench.record, 70_000, "--capture", "perf", *copy),
        "perf": lambda: gap_us(bench.perf_record, 70_000, *LEAN, *copy),
        "bpf method": lambda: gap_us(bench.record, 4096, "--capture", "bpf"),
        "perf, 4 KiB": lambda: gap_us(bench.perf_record, 4096, *LEAN, *copy),
        "no stack": lambda: gap_us(bench.perf_record, 4096, *LEAN),
    })
    show_ratio("perf method, both copying 8 KiB", "us", us["perf method"], us["perf"], 1)
    show_ratio("bpf method, on a 4 KiB stack", "us", us["bpf method"], us["perf, 4 KiB"], 1)
    show_ratio("  the floor: perf without any stack", "us", us["no stack"], us["perf, 4 KiB"], None)


def slowdown(bench: Workbench) -> None:
    """Run time of tree.c at the defaults, against its time alone"""
    target = timed(bench.program("tree"), bench.size(1000, 200))
    # Runs differ by several times the effect.
    s = interleave(bench.rounds(45), {
        "alone": lambda: run(*target).number("target_wall"),
        "hotwait": lambda: bench.record(*target).number("target_wall"),
    })
    show_ratio("alone", "s", s["hotwait"], s["alone"], 1.02)


def switch(bench: Workbench) -> None:
    """Added to each context switch, with stacks"""
    target: list[Word] = [bench.program("pingpong"), bench.size(100_000, 10_000)]

    def figures(done: Run, lost: float = 0, path: str = "") -> tuple[float, float, float]:
        ns, switches = done.number("ns_per_switch"), done.number("switches")
        growth = os.path.getsize(path) / (ns * switches / 1e9) if path else 0
        return ns / 1e3, 100 * max(lost, 0) / switches, growth / 1e3

    def ours(method: str) -> tuple[float, float, float]:
        done = bench.record("--capture", method, *target)
        return figures(done, bench.totals()["lost"], "hotwait.data")

    def perf() -> tuple[float, float, float]:
        done = bench.perf_record(*LEAN, "-e", "context-switches", "-c", 1, *DWARF, *target)
        return figures(done, done.number("switches") - perf_samples("perf.data"), "perf.data")

    results: dict[str, list[tuple[float, float, float]]] = interleave(bench.rounds(7), {
        "alone": lambda: figures(run(*target)), "peer": perf,
        "bpf": partial(ours, "bpf"), "perf": partial(ours, "perf"),
    })
    added = {name: [each[0] - alone[0] for each, alone in zip(runs, results["alone"])]
             for name, runs in results.items()}
    lost = {name: [each[1] for each in runs] for name, runs in results.items()}
    growth = {name: [each[2] for each in runs] for name, runs in results.items()}
    for method, at_most in (("bpf", 1 / 10), ("perf", 1 / 3)):
        show_ratio(f"{method} method", "us", added[method], added["peer"], at_most)
        show_share("  lost", lost[method], lost["peer"], (0, 0))
        show_ratio("  growth of the file", "kB/s", growth[method], growth["peer"], None)


def show_added(bench: Workbench, kind: str, count: int) -> None:
    def us(start: Callable[..., Run], *options: Word) -> float:
        return start(*options, bench.program("churn"), kind, count).number("us_each")

    results = interleave(bench.rounds(9), {
        "alone": partial(us, run),
        "peer": partial(us, bench.perf_record, *LEAN, *DWARF, "-F", 999),
        **{method: partial(us, bench.record, "--capture", method) for method in ("bpf", "perf")},
    })
    added = {name: [each - alone for each, alone in zip(runs, results["alone"])]
             for name, runs in results.items()}
    for method, at_most in (("bpf", 1 / 2), ("perf", 1)):
        show_ratio(f"{method} method", "us", added[method], added["peer"], at_most)


def spawn(bench: Workbench) -> None:
    """CPU time added to each of 10,000 short threads, against perf with stacks"""
    show_added(bench, "threads", bench.size(10_000, 1000))


def execs(bench: Workbench) -> None:
    """CPU time added to each of 800 execs, against perf with stacks"""
    show_added(bench, "execs", bench.size(800, 100))


def recorder(bench: Workbench) -> None:
    """The recorder's own CPU for each sample: a long run less a short one"""
    def own_seconds(done: Run) -> float:
        return done.cpu_seconds - done.number("target_user") - done.number("target_system")

    def ours(method: str, *words: Word) -> tuple[float, int]:
        return own_seconds(bench.record("--capture", method, *words)), bench.totals()["samples"]

    def perf(*words: Word) -> tuple[float, int]:
        done = bench.perf_record(*LEAN, *DWARF, *words)
        return own_seconds(done), perf_samples("perf.data")

    def steady_us(record: Callable[..., tuple[float, int]]) -> float:
        (short_s, few), (long_s, many) = (record("-F", 3999, *timed(bench.program("tree"), rounds))
                                          for rounds in (100, bench.size(4000, 800)))
        return (long_s - short_s) / (many - few) * 1e6

    us = interleave(bench.rounds(5), {
        "peer": partial(steady_us, perf),
        **{method: partial(steady_us, partial(ours, method)) for method in ("bpf", "perf")},
    })
    for method in ("bpf", "perf"):
        show_ratio(f"{method} method", "us", us[method], us["peer"], 1)


def size(bench: Workbench) -> None:
    """File size for each sample: g++, symbols included"""
    theirs = os.path.getsize(bench.dwarf_file) / perf_samples(bench.dwarf_file)
    bench.record("-F", bench.compiler_rate, *bench.compiler())
    ours = os.path.getsize("hotwait.data") / bench.totals()["samples"]
    show_ratio("perf --call-graph dwarf", "B", [ours], [theirs], 1 / 100)


def stacks(bench: Workbench) -> None:
    """Samples whose stack is whole"""
    def ours(method: str, target: list[Word]) -> float:
        bench.record("--capture", method, *target)
        totals = bench.totals()
        return float(100 * (1 - totals["truncated"] / totals["samples"]))

    def perf(target: list[Word]) -> float:
        bench.perf_record(*LEAN, *DWARF, "-F", 999, *target)
        script = run("perf", "script", "-i", "perf.data", "--no-inline", "--max-stack", 1024,
                     "-F", "tid,ip,sym").output
        chains = [chain.strip() for chain in script.strip().split("\n\n")]
        return 100 * sum(bool(ROOT_FRAME.search(chain)) for chain in chains) / len(chains)

    deep, millions = bench.program("deep"), bench.size(1500, 200)
    targets: dict[str, list[Word]] = {
        "g++": bench.compiler(), "Python": bench.interpreter(),
        "20 KiB deep": [deep, 20, millions], "100 KiB deep": [deep, 100, millions],
    }
    for name, target in targets.items():
        shares = interleave(bench.rounds(3), {
            "peer": partial(perf, target),
            **{method: partial(ours, method, target) for method in ("bpf", "perf")},
        })
        for method in ("bpf", "perf"):
            beyond_copy = method == "perf" and name == "100 KiB deep"
            show_share(f"{name}, {method} method", shares[method], shares["peer"],
                       None if beyond_copy else (99.5, 100))


ROWS = [start, stat, sample, slowdown, switch, spawn, execs, recorder, size, stacks]
