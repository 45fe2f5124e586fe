"""The rows on what it costs a language's program to have its frames read.

Each program does the same work again and again, and prints the time of each lap.
"""

import os
import sys
from functools import partial
from pathlib import Path

from measure import Run, Word, interleave, run, show_ratio
from workbench import Workbench

RATE = 999
# Of the time that a peer adds. The perf method is all that an ordinary user may have.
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


def under_peer(peer: list[Word], target: list[Word]) -> Run:
    # py-spy 0.4 fails at the end if the target has gone first, when all is measured.
    return run("sh", "-c", '"$@"; true', "sh", *peer, "--", *target)


def show_cost(bench: Workbench, target: list[Word], peer: list[Word] | None = None) -> None:
    jobs = {"alone": partial(run, *target),
            **{method: partial(bench.record, "--capture", method, *target) for method in METHODS}}
    if peer:
        jobs["peer"] = partial(under_peer, peer, target)
    ms = {name: [each.quiet_lap() * 1e3 for each in runs]
          for name, runs in interleave(bench.rounds(21), jobs).items()}
    added = {name: [100 * (each / alone - 1) for each, alone in zip(laps, ms["alone"])]
             for name, laps in ms.items()}
    for method, at_most in METHODS.items():
        show_ratio(f"{method} method, against alone", "ms", ms[method], ms["alone"], 1.02)
        if peer:
            show_ratio(f"  added, beside {Path(str(peer[0])).name}", "%", added[method],
                       added["peer"], at_most)


def python(bench: Workbench) -> None:
    """A lap of Python, at the default rate"""
    show_cost(bench, [sys.executable, "-c", PYTHON],
              [bench.conda_program("py-spy"), "record", "--native", "--rate", RATE, "-f", "raw",
               "-o", os.devnull])


def ruby(bench: Workbench) -> None:
    """A lap of Ruby, at the default rate"""
    show_cost(bench, ["ruby", "-e", RUBY],
              [bench.conda_program("rbspy"), "record", "--silent", "--rate", RATE, "--format",
               "summary", "--file", "rbspy.txt", "--raw-file", "rbspy.raw"])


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
