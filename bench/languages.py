"""The rows on what it costs a language's program to have its frames read."""

import os
import sys
from collections.abc import Callable
from functools import partial

from measure import Word, interleave, run, show_ratio
from workbench import Workbench

RATE = 999
METHODS = {"bpf": 1 / 20, "perf": 1 / 5}


def added_percent(rounds: int, target: list[Word],
                  jobs: dict[str, Callable[[], float]]) -> dict[str, list[float]]:
    seconds = interleave(rounds, {"alone": lambda: run(*target).number("target_wall"), **jobs})
    return {name: [100 * (each / alone - 1) for each, alone in zip(runs, seconds["alone"])]
            for name, runs in seconds.items()}


def recordings(bench: Workbench, target: list[Word]) -> dict[str, Callable[[], float]]:
    """The target prints its own `target_wall`. The perf method is all that a user may have."""
    def ours(method: str) -> float:
        return bench.record("--capture", method, *target).number("target_wall")

    return {method: partial(ours, method) for method in METHODS}


def beside_peer(bench: Workbench, target: list[Word], peer: list[Word]) -> None:
    added = added_percent(bench.rounds(15), target, {
        # py-spy 0.4 fails at the end if the target has gone first, when all is measured.
        "peer": lambda: run("sh", "-c", '"$@"; true', "sh", *peer, "--",
                            *target).number("target_wall"),
        **recordings(bench, target),
    })
    for method, at_most in METHODS.items():
        show_ratio(f"{method} method, beside {peer[0]}", "%", added[method], added["peer"], at_most)
        show_ratio("  its run time, against alone", "%", [100 + each for each in added[method]],
                   [100.0] * len(added[method]), 1.02)


def python(bench: Workbench) -> None:
    """Added to the run time of Python, at the default rate"""
    script = ("import argparse, ast, inspect, time\n"
              "source, start = inspect.getsource(argparse), time.perf_counter()\n"
              f"for _ in range({bench.size(20, 2)}): ast.unparse(ast.parse(source))\n"
              "print('target_wall', time.perf_counter() - start)")
    beside_peer(bench, [sys.executable, "-c", script],
                ["py-spy", "record", "--native", "--rate", RATE, "-f", "raw", "-o", os.devnull])


def ruby(bench: Workbench) -> None:
    """Added to the run time of Ruby, at the default rate"""
    script = ("def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2); start = Time.now; "
              f"fib({bench.size(34, 28)}); puts \"target_wall #{{Time.now - start}}\"")
    beside_peer(bench, ["ruby", "-e", script],
                ["rbspy", "record", "--silent", "--rate", RATE, "--format", "summary",
                 "--file", "rbspy.txt", "--raw-file", "rbspy.raw"])


def alone(bench: Workbench, target: list[Word]) -> None:
    """For a language whose profilers are agents or extensions."""
    added = added_percent(bench.rounds(15), target, recordings(bench, target))
    for method in METHODS:
        show_ratio(f"{method} method, against alone", "%", [100 + each for each in added[method]],
                   [100.0] * len(added[method]), 1.02)


def node(bench: Workbench) -> None:
    """The run time of JavaScript, at the default rate"""
    alone(bench, ["node", "-e", "const fib = n => n < 2 ? n : fib(n - 1) + fib(n - 2), "
                  f"start = performance.now(); fib({bench.size(40, 33)}); "
                  "console.log(`target_wall ${(performance.now() - start) / 1000}`)"])


def php(bench: Workbench) -> None:
    """The run time of PHP, at the default rate"""
    alone(bench, ["php", "-r", "function fib($n) { return $n < 2 ? $n : fib($n - 1) + "
                  f"fib($n - 2); }} $start = microtime(true); fib({bench.size(36, 29)}); "
                  "echo 'target_wall ', microtime(true) - $start, PHP_EOL;"])


ROWS = [node, php, python, ruby]
