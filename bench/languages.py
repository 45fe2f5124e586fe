"""The rows on what it costs a language's program to have its frames read.

Each program does the same work again and again, and prints the time of each lap.
"""

import os
import statistics
import sys
from functools import partial
from pathlib import Path

from measure import Word, interleave, run, show_ratio
from workbench import Workbench

RATE = 999
# Of the time that py-spy adds. The perf method is all that an ordinary user may have.
METHODS = {"bpf": 1 / 20, "perf": 1 / 5}
LAPS = 24

PYTHON = f"""import argparse, ast, inspect, time
source = inspect.getsource(argparse)
for _ in range({LAPS}):
    start = time.perf_counter()
    ast.unparse(ast.parse(source))
    print("lap", time.perf_counter() - start)
"""
RUBY = f"""def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
{LAPS}.times {{ start = Time.now; fib(28); puts "lap #{{Time.now - start}}" }}
"""
NODE = f"""const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2);
for (let i = 0; i < {LAPS}; i++) {{
    const start = performance.now();
    fib(32);
    console.log("lap", (performance.now() - start) / 1000);
}}
"""
PHP = f"""function fib($n) {{ return $n < 2 ? $n : fib($n - 1) + fib($n - 2); }}
for ($i = 0; $i < {LAPS}; $i++) {{
    $start = microtime(true);
    fib(30);
    echo "lap ", microtime(true) - $start, PHP_EOL;
}}
"""
JAVA = f"""class Fib {{
    static long fib(int n) {{ return n < 2 ? n : fib(n - 1) + fib(n - 2); }}
    public static void main(String[] arguments) {{
        for (int i = 0; i < {LAPS}; i++) {{
            long start = System.nanoTime();
            fib(35);
            System.out.println("lap " + (System.nanoTime() - start) / 1e9);
        }}
    }}
}}
"""
GO = f"""package main
import ("fmt"; "time")
func fib(n int) int {{ if n < 2 {{ return n }}; return fib(n - 1) + fib(n - 2) }}
func main() {{
    jobs, results := make(chan int), make(chan int)
    for i := 0; i < 100; i++ {{ go func() {{ for n := range jobs {{ results <- fib(n) }} }}() }}
    for lap := 0; lap < {LAPS}; lap++ {{
        start := time.Now()
        for i := 0; i < 20; i++ {{ jobs <- 27; <-results }}
        fmt.Println("lap", time.Since(start).Seconds())
    }}
}}
"""


def show_cost(bench: Workbench, target: list[Word]) -> dict[str, list[float]]:
    """Returns the percentage that each method added, in each round."""
    runs = interleave(bench.rounds(21), {
        "alone": partial(run, *target),
        **{method: partial(bench.record, "--capture", method, *target) for method in METHODS}})
    ms = {name: [each.quiet_lap() * 1e3 for each in done] for name, done in runs.items()}
    for method in METHODS:
        show_ratio(f"{method} method, against alone", "ms", ms[method], ms["alone"], 1.02)
    return {method: added_percent(ms[method], ms["alone"]) for method in METHODS}


def added_percent(laps: list[float], alone: list[float]) -> list[float]:
    return [100 * (each / bare - 1) for each, bare in zip(laps, alone)]


def beside_peer(bench: Workbench, target: list[Word], name: str, *options: Word) -> None:
    ours = show_cost(bench, target)
    peer = [bench.conda_program(name), "record", "--rate", RATE, *options, "--", *target]
    # A peer may slow a run to a minute. py-spy 0.4 fails at the end if the target has gone first.
    laps = interleave(1 if name == "py-spy" else bench.rounds(5), {
        "alone": lambda: run(*target).quiet_lap(),
        name: lambda: run("sh", "-c", '"$@"; true', "sh", *peer).quiet_lap()})
    if theirs := added_percent(laps[name], laps["alone"]):
        for method, at_most in METHODS.items():
            show_ratio(f"{method} method, added beside {name}", "%", ours[method],
                       [statistics.median(theirs)] * len(ours[method]),
                       at_most if name == "py-spy" else None)


def python(bench: Workbench) -> None:
    """A lap of Python, at the default rate"""
    beside_peer(bench, [sys.executable, "-c", PYTHON], "py-spy", "--native", "-f", "raw",
                "-o", os.devnull)


def ruby(bench: Workbench) -> None:
    """A lap of Ruby, at the default rate"""
    beside_peer(bench, ["ruby", "-e", RUBY], "rbspy", "--silent", "--format", "summary",
                "--file", "rbspy.txt", "--raw-file", "rbspy.raw")


def node(bench: Workbench) -> None:
    """A lap of JavaScript, at the default rate"""
    show_cost(bench, ["node", "-e", NODE])


def php(bench: Workbench) -> None:
    """A lap of PHP, at the default rate"""
    show_cost(bench, ["php", "-r", PHP])


def java(bench: Workbench) -> None:
    """A lap of Java, at the default rate"""
    Path("Fib.java").write_text(JAVA)
    run("javac", "Fib.java")
    show_cost(bench, ["java", "Fib"])


def go(bench: Workbench) -> None:
    """A lap of Go that passes work to 100 goroutines, at the default rate"""
    Path("queue.go").write_text(GO)
    run("go", "build", "queue.go")
    show_cost(bench, ["./queue"])


ROWS = [python, ruby, node, php, java, go]
