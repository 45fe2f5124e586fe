"""The rows on what a recording costs Java and Go, which have no peer here."""

from functools import partial
from pathlib import Path

from languages import METHODS, added_percent
from measure import Word, run, show_ratio
from workbench import Workbench

JAVA = """class Fib {
    static long fib(int n) { return n < 2 ? n : fib(n - 1) + fib(n - 2); }
    public static void main(String[] arguments) {
        long start = System.nanoTime();
        fib(%d);
        System.out.println("target_wall " + (System.nanoTime() - start) / 1e9);
    }
}
"""
GO = """package main
import ("fmt"; "time")
func main() {
    start, queue := time.Now(), make(chan int)
    for i := 0; i < 100; i++ { go func() { for range queue {} }() }
    for i := 0; i < %d; i++ { queue <- i }
    fmt.Println("target_wall", time.Since(start).Seconds())
}
"""


def against_alone(bench: Workbench, *target: Word) -> None:
    def ours(method: str) -> float:
        return bench.record("--capture", method, *target).number("target_wall")

    added = added_percent(bench.rounds(15), list(target),
                          {method: partial(ours, method) for method in METHODS})
    for method in METHODS:
        show_ratio(f"{method} method, against alone", "%", [100 + each for each in added[method]],
                   [100.0] * len(added[method]), 1.02)


def java(bench: Workbench) -> None:
    """The run time of Java, at the default rate"""
    Path("Fib.java").write_text(JAVA % bench.size(42, 36))
    run("javac", "Fib.java")
    against_alone(bench, "java", "Fib")


def go(bench: Workbench) -> None:
    """The run time of Go that passes work to 100 goroutines, at the default rate"""
    Path("queue.go").write_text(GO % bench.size(5_000_000, 300_000))
    run("go", "build", "queue.go")
    against_alone(bench, "./queue")


ROWS = [java, go]
