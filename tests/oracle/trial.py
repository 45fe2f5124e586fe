"""Builds one seed's program, records it under each method, and scores the recordings."""

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import Any

from . import outputs
from .calls import SERVER_EVERY, emit_server, score_calls
from .emit import emit
from .evidence import Evidence
from .generate import generate
from .heap import emit_sites, generate_sites, score_heap
from .log import HEADER, LOG_BYTES, read_log, used_bytes
from .plan import Plan
from .ranges import Range
from .score import score_run
from .toolchain import Toolchain
from .truth import Truth
from .verdict import Score

METHODS = ("bpf", "perf", "timer")
NOBODY = 65534
TIMEOUT_SECONDS = 120
# One seed in this many also makes a program for the heap.
HEAP_SEEDS = 7


class TrialError(Exception):
    """The program or hotwait failed, so that there is nothing to score."""


def frequency_for(seed: int) -> int | None:
    """Mostly the default. The summary shows running time only from 100 samples on."""
    return Random(f"frequency {seed}").choice([None, None, 2999])


def identity(method: str) -> dict[str, Any]:
    if method != "bpf" and os.geteuid() == 0:
        return {"user": NOBODY, "group": NOBODY, "extra_groups": []}
    return {}


def await_program(recorder: "subprocess.Popen[bytes]") -> None:
    """Returns soon after the program has ended, which is well before hotwait does."""
    assert recorder.stdout
    if select.select([recorder.stdout], [], [], TIMEOUT_SECONDS)[0] \
            and (line := recorder.stdout.readline()):
        with contextlib.suppress(ProcessLookupError), \
                open(os.pidfd_open(int(line)), "rb") as process:
            select.select([process], [], [], TIMEOUT_SECONDS)


@dataclass
class Bench:
    """A folder that any user can read, with a copy of hotwait and a folder for each seed."""

    folder: Path

    @staticmethod
    def create(folder: Path, hotwait: Path) -> "Bench":
        folder.chmod(0o755)
        shutil.copy(hotwait, folder / "hotwait")
        return Bench(folder)

    def refusal(self, method: str) -> str | None:
        """Why this method cannot be used here."""
        done = subprocess.run([self.folder / "hotwait", "record", "-q", "--capture", method, "-o",
                               self._folder("probe") / f"{method}.data", "true"], cwd=self.folder,
                              capture_output=True, text=True, **identity(method))
        return done.stderr.strip() if done.returncode == 125 else None

    def _folder(self, name: str) -> Path:
        folder = self.folder / name
        folder.mkdir(exist_ok=True)
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
        return folder

    def record(self, folder: Path, method: str, frequency: int | None) -> None:
        """Leaves the recording, the log and hotwait's answers in files named after the method."""
        words = [str(self.folder / "hotwait"), "record", "-q", "--capture", method, "-o",
                 f"{method}.data", *(["-F", str(frequency)] if frequency else []), "./program"]
        errors = folder / f"{method}.errors"
        with open(os.memfd_create("oracle log"), "rb") as log, errors.open("wb") as stderr:
            os.ftruncate(log.fileno(), LOG_BYTES)
            start_ns = time.monotonic_ns()
            with subprocess.Popen(words, cwd=folder, stdin=log, stdout=subprocess.PIPE,
                                  stderr=stderr, start_new_session=True,
                                  **identity(method)) as recorder:
                try:
                    await_program(recorder)
                    run = Range(start_ns, time.monotonic_ns())
                    recorder.wait(TIMEOUT_SECONDS)
                finally:
                    if recorder.returncode != 0:
                        with contextlib.suppress(ProcessLookupError):
                            os.killpg(recorder.pid, signal.SIGKILL)
            size = used_bytes(os.pread(log.fileno(), HEADER.size, 0))
            (folder / f"{method}.log").write_bytes(os.pread(log.fileno(), size, 0))
        if recorder.returncode:
            raise TrialError(f"status {recorder.returncode}: {errors.read_text().strip()}")
        answers = outputs.ask(self.folder / "hotwait", folder / f"{method}.data")
        (folder / f"{method}.json").write_text(json.dumps({"run": run, "answers": answers}))

    def try_server(self, seed: int, method: str) -> Score:
        """Times the requests of the seed's server, which logs their lengths."""
        folder, toolchain = self._folder(str(seed)), Toolchain.for_seed(seed)
        (folder / "server.c").write_text(emit_server(seed))
        toolchain.compile(folder / "server.c", toolchain.optimization, folder / "server.o")
        toolchain.link(folder / "server", folder / "server.o")

        def hotwait(*words: str) -> str:
            done = subprocess.run([self.folder / "hotwait", *words], cwd=folder, check=True,
                                  stdout=subprocess.PIPE, text=True, timeout=TIMEOUT_SECONDS,
                                  **identity(method))
            return str(done.stdout)

        data = f"server-{method}.data"
        log = hotwait("record", "-q", "--capture", method, "-o", data, "--calls", "handle_request",
                      "./server", "300")
        return score_calls(log, "handle_request", lambda *words: json.loads(
            hotwait("calls", "--json", "-i", data, *words)))

    def try_heap(self, seed: int, scores: dict[str, Score]) -> None:
        folder, sites = self._folder(f"{seed}/heap"), generate_sites(seed)
        toolchain, hotwait = Toolchain.for_seed(seed), self.folder / "hotwait"
        (folder / "program.c").write_text(emit_sites(sites))
        toolchain.compile(folder / "program.c", toolchain.optimization, folder / "program.o")
        subprocess.run([toolchain.gcc, toolchain.linking, "-pthread", "-o", "program", "program.o"],
                       cwd=folder, check=True)
        for method, score in scores.items():
            subprocess.run([hotwait, "record", "-q", "--heap", "--capture", method, "-o",
                            f"{method}.data", "./program"], cwd=folder, check=True,
                           capture_output=True, **identity(method))
            score.add(heap := score_heap(sites, hotwait, folder / f"{method}.data",
                                         toolchain.linking == "-static"))
            score.faults += heap.faults

    def try_seed(self, seed: int, methods: list[str]) -> dict[str, Score]:
        """The seed's folder is kept only if something was wrong."""
        folder, plan = self._folder(str(seed)), generate(seed)
        Toolchain.for_seed(seed).build(emit(plan), folder, self.folder)
        scores = {}
        for method in methods:
            try:
                self.record(folder, method, frequency_for(seed))
                scores[method] = score_run(read_evidence(folder, plan, seed, method))
                if seed % SERVER_EVERY == SERVER_EVERY - 1 and method != "timer":
                    scores[method].add(server := self.try_server(seed, method))
                    scores[method].faults += server.faults
            except (TrialError, subprocess.SubprocessError) as error:
                scores[method] = Score(faults=[f"the run failed: {error}"])
        if seed % HEAP_SEEDS == 0:
            self.try_heap(seed, scores)
        if not any(score.faults for score in scores.values()):
            shutil.rmtree(folder)
        return scores


def read_evidence(folder: Path, plan: Plan, seed: int, method: str) -> Evidence:
    kept = json.loads((folder / f"{method}.json").read_text())
    log = read_log((folder / f"{method}.log").read_bytes(), plan, Range(*kept["run"]))
    return Evidence(Truth(plan, log), outputs.parse(kept["answers"]), method, frequency_for(seed))
