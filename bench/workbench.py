"""The workloads, and the recordings of them that several rows share. All lie in the cwd."""

import contextlib
import json
import re
import shlex
import shutil
import sys
from functools import cached_property
from pathlib import Path
from typing import Any

from measure import Run, Unmeasurable, Word, run

PROGRAMS = Path(__file__).resolve().parents[1] / "tests" / "programs"
# Without its slow start and its pass over the file at the end.
LEAN = ("--no-bpf-event", "-B", "-N")
DWARF = ("--call-graph", "dwarf")


def timed(*words: Word) -> list[Word]:
    """Makes a target print its own times, which leave the profiler's start and end out."""
    return ["bash", "-c", 'TIMEFORMAT="target_wall %R target_user %U target_system %S"; '
                          'time "$@"; echo "target_end $EPOCHREALTIME"', "timed", *words]


def perf_samples(path: str) -> int:
    counts = run("perf", "report", "--stats", "-i", path).output
    match = re.search(r"SAMPLE events:\s+(\d+)", counts)
    if not match:
        raise Unmeasurable("perf gave no count of samples")
    return int(match[1])


class Workbench:
    def __init__(self, hotwait: Path, quick: bool) -> None:
        self.hotwait = hotwait
        self.quick = quick

    def size(self, full: int, quick: int) -> int:
        return quick if self.quick else full

    def rounds(self, full: int) -> int:
        return max(1, full // 5) if self.quick else full

    def program(self, name: str, *flags: str) -> Path:
        path = Path("".join([name, *flags])).resolve()
        if not path.exists():
            run("gcc", "-O2", "-g", "-pthread", *flags, "-o", path, PROGRAMS / f"{name}.c")
        return path

    def conda_program(self, name: str) -> Word:
        """A peer that Debian lacks: the one on the PATH, or else conda-forge's."""
        if shutil.which(name):
            return name
        folder = Path(f"conda-{name}").resolve()
        with contextlib.suppress(Unmeasurable):  # its own row then says that it is missing
            run("micromamba", "create", "-y", "-q", "-p", folder, "-c", "conda-forge", name)
        return folder / "bin" / name

    def compiler(self) -> list[Word]:
        return ["g++", "-O0" if self.quick else "-O2", "-c", PROGRAMS / "heavy.cpp"]

    def interpreter(self) -> list[Word]:
        return [sys.executable, PROGRAMS / "script.py", self.size(60, 8)]

    def record(self, *words: Word, output: str = "hotwait.data") -> Run:
        Path(output).unlink(missing_ok=True)
        return run(self.hotwait, "record", "-o", output, *words)

    def perf_record(self, *words: Word, output: str = "perf.data") -> Run:
        Path(output).unlink(missing_ok=True)
        return run("perf", "record", "-o", output, *words)

    def report(self, *words: Word) -> Run:
        return run(self.hotwait, "report", "--stdio", *words, keep_stdout=False)

    def perf_report(self, *words: Word) -> Run:
        return run("perf", "report", "--stdio", *words, keep_stdout=False)

    def totals(self, path: str = "hotwait.data") -> dict[str, Any]:
        output = run(self.hotwait, "report", "--json", "--sort", "comm", "-i", path).output
        return dict(json.JSONDecoder().raw_decode(output)[0]["recording"])

    def rate_for(self, samples: int, *words: Word) -> int:
        return round(samples / run(*words).cpu_seconds)

    @cached_property
    def compiler_rate(self) -> int:
        return self.rate_for(self.size(10_000, 1000), *self.compiler())

    @cached_property
    def dwarf_file(self) -> str:
        """perf's recording of the compiler, with stack copies."""
        self.perf_record(*DWARF, "-F", self.compiler_rate, *self.compiler(), output="dwarf.perf")
        return "dwarf.perf"

    @cached_property
    def mixed_file(self) -> str:
        """perf's recording of three programs by frame pointers, with about a million samples."""
        tree = self.program("tree", "-fno-omit-frame-pointer")
        commands: list[list[Word]] = [self.compiler(), self.interpreter(),
                                      [tree, self.size(2000, 200)]]
        mix = "; ".join(shlex.join(map(str, words)) for words in commands)
        rate = self.size(40_000, 10_000)
        self.perf_record(*LEAN, "-g", "-F", rate, "sh", "-c", mix)
        repeats = self.size(max(1, round(1_000_000 / perf_samples("perf.data"))), 1)
        self.perf_record("-g", "-F", rate, "sh", "-c", "; ".join([mix] * repeats),
                         output="mixed.perf")
        print(f"  ({perf_samples('mixed.perf'):,} samples)")
        return "mixed.perf"
