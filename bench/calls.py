"""The rows on timing calls."""

import os
import shutil
import subprocess
from functools import partial

from measure import Unmeasurable, Word, interleave, run, show_ratio
from workbench import PROGRAMS, Workbench


def under_funclatency(target: list[Word], function: str) -> float:
    """bcc's entry and return probes, tied to the target, which waits until they are set."""
    if not shutil.which("funclatency"):
        raise Unmeasurable("funclatency (libbpf-tools) is not installed")
    with subprocess.Popen([str(word) for word in target], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, text=True) as program, \
            subprocess.Popen(["stdbuf", "-oL", "funclatency", "-p", str(program.pid),
                              f":{function}"], stdout=subprocess.PIPE, text=True) as tracer:
        assert tracer.stdout
        is_attached = any(line.startswith("Tracing") for line in tracer.stdout)
        output, _ = program.communicate()
        tracer.kill()
    if not is_attached:
        raise Unmeasurable("funclatency failed")
    return float(output.split()[-1])


def call(bench: Workbench) -> None:
    """Cost to the target of timing one call"""
    def ours(target: list[Word], function: str) -> float:
        done = bench.record("--calls", function, *target)
        if "was timed for only" in done.output:
            raise Unmeasurable("the function was let go")
        return done.number("median_us")

    for function, per_second, label in (("framed", 5000, "begins with a push"),
                                        ("leaf", 1000, "begins otherwise"),
                                        ("framed", 500, "push, seldom called")):
        target: list[Word] = [bench.program("call_cost"), bench.size(2, 1) * per_second,
                              1_000_000 // per_second]
        us = interleave(bench.rounds(5), {"hotwait": partial(ours, target, function),
                                          "peer": partial(under_funclatency, target, function)})
        show_ratio(f"bcc, {label}", "us", us["hotwait"], us["peer"], 1)


def many_calls(bench: Workbench) -> None:
    """Peak memory and file size for ten million calls of a region, against one million"""
    library = bench.hotwait.parent / "lib" / "libhotwait.a"
    run("gcc", "-O2", "-g", "-pthread", "-DREGIONS", f"-I{PROGRAMS.parents[1] / 'include'}", "-o",
        "region_cost", PROGRAMS / "call_cost.c", library)

    def figures(count: int, gap_us: int) -> tuple[float, float]:
        return (bench.record("./region_cost", count, gap_us).peak_mb,
                os.path.getsize("hotwait.data") / 1e3)

    # Both take as long, as the samples follow the time.
    few = bench.size(1_000_000, 100_000)
    results = interleave(bench.rounds(3), {"many": partial(figures, 10 * few, 1),
                                           "few": partial(figures, few, 10)})
    for index, (label, unit) in enumerate((("memory", "MB"), ("file", "kB"))):
        show_ratio(label, unit, [each[index] for each in results["many"]],
                   [each[index] for each in results["few"]], 1.05)


ROWS = [call, many_calls]
