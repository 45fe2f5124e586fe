"""The rows on how soon a recording gives its answer."""

import glob
from collections.abc import Callable

from measure import Run, interleave, run, show_ratio
from workbench import DWARF, Workbench, timed

CALL_GRAPH = ("--children", "-g", "graph")


def answer(bench: Workbench) -> None:
    """From the target's exit to a call-graph report with inlined calls: Python"""
    def wait(recorded: Run, report: Callable[..., Run], path: str) -> float:
        finishing = recorded.ended - recorded.number("target_end")
        return finishing + report(*CALL_GRAPH, "-i", path).seconds

    target = timed(*bench.interpreter())
    s = interleave(bench.rounds(3), {
        "hotwait": lambda: wait(bench.record(*target), bench.report, "hotwait.data"),
        "perf": lambda: wait(bench.perf_record(*DWARF, "-F", 999, *target), bench.perf_report,
                             "perf.data"),
    })
    show_ratio("perf", "s", s["hotwait"], s["perf"], 1 / 20)


def million(bench: Workbench) -> None:
    """Call-graph report of a million samples"""
    theirs = bench.mixed_file
    run(bench.hotwait, "import", theirs, "-o", "mixed.data")
    samply = bench.conda_program("samply")
    runs = interleave(bench.rounds(3), {
        "own": lambda: bench.report(*CALL_GRAPH, "-i", "mixed.data"),
        "foreign": lambda: bench.report(*CALL_GRAPH, "-i", theirs),
        "perf": lambda: bench.perf_report(*CALL_GRAPH, "-i", theirs),
        "samply": lambda: run(samply, "import", "--save-only", "-o", "samply.json", theirs),
    })
    s = {name: [each.seconds for each in done] for name, done in runs.items()}
    mb = {name: [each.peak_mb for each in done] for name, done in runs.items()}
    show_ratio("own file: perf", "s", s["own"], s["perf"], 1 / 100)
    show_ratio("own file: perf, peak memory", "MB", mb["own"], mb["perf"], 1 / 15)
    show_ratio("perf's file: perf", "s", s["foreign"], s["perf"], 1 / 20)
    show_ratio("perf's file: samply import", "s", s["foreign"], s["samply"], 1 / 3)


def dwarf(bench: Workbench) -> None:
    """Reading perf's file of stack copies: g++, --no-inline"""
    name = "hotspot-perfparser"
    parser = [*glob.glob(f"/usr/lib/*/libexec/{name}"), name][0]
    words = (*CALL_GRAPH, "--no-inline", "-i", bench.dwarf_file)
    s = interleave(bench.rounds(5), {
        "hotwait": lambda: bench.report(*words).seconds,
        "perf": lambda: bench.perf_report(*words).seconds,
        name: lambda: run(parser, "--input", bench.dwarf_file, keep_stdout=False).seconds,
    })
    show_ratio("perf", "s", s["hotwait"], s["perf"], 1 / 10)
    show_ratio(name, "s", s["hotwait"], s[name], None)


def short(bench: Workbench) -> None:
    """The same, of a short recording: one run of g++ at 999 Hz"""
    bench.perf_record(*DWARF, "-F", 999, *bench.compiler())
    words = (*CALL_GRAPH, "--no-inline", "-i", "perf.data")
    s = interleave(bench.rounds(9), {
        "hotwait": lambda: bench.report(*words).seconds,
        "perf": lambda: bench.perf_report(*words).seconds,
    })
    show_ratio("perf", "s", s["hotwait"], s["perf"], 1 / 10)


def srcline(bench: Workbench) -> None:
    """--sort srcline: Python, 3,600 samples, each tool on its own file"""
    rate = bench.rate_for(bench.size(3600, 300), *bench.interpreter())
    bench.record("-F", rate, *bench.interpreter())
    bench.perf_record("-F", rate, *bench.interpreter())
    s = interleave(bench.rounds(5), {
        "hotwait": lambda: bench.report("--sort", "srcline", "-i", "hotwait.data").seconds,
        "perf": lambda: bench.perf_report("--sort", "srcline", "-i", "perf.data").seconds,
    })
    show_ratio("perf", "s", s["hotwait"], s["perf"], 1 / 50)


ROWS = [answer, million, dwarf, short, srcline]
