"""Asks hotwait about a recording, and parses the answers as its manual describes them."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .ranges import Range

QUESTIONS = {
    "script": "script --view wall --ns",
    "report": "report --json --view wall --sort pid,tid,state,reason,symbol",
    "resources": "report --json --view wait --sort pid,tid,reason,syscall,resource",
    "table": "report --stdio -g none --sort symbol",
    "summary": "report --summary",
    "locks": "locks --all --json",
    "path": "path --json",
}
RUNNING, RUNNABLE = "running", "waiting for a CPU"
DECLINED_REASONS = ("other", "unknown", "futex")
LOCK_KINDS = ("mutex", "rwlock", "kernel lock")

SAMPLE = re.compile(r".* (\d+) +(?:\[\d+\] +)?(\d+)\.(\d{9}): +(\d+) (\S+): ?(.*?)"
                    r"(?: (?:syscall|resource)=.*)?")
FRAME = re.compile(r"\s*[0-9a-f]+ (.*?)(?:\+0x[0-9a-f]+)? \((.*)\)")
DURATION = r"[\d,.]+ (?:ns|us|ms|s)\b"
UNITS = {"ns": 1, "us": 10**3, "ms": 10**6, "s": 10**9}

Json = Any


@dataclass
class Sample:
    tid: int
    time_ns: int
    weight_ns: int
    activity: str  # RUNNING, RUNNABLE, or the reason for being blocked
    frames: tuple[str, ...]  # root first, without the kernel's
    objects: frozenset[str] = frozenset()

    @property
    def time(self) -> Range:
        """A running sample is an instant, and a wait lasts for as long as it weighs."""
        return Range(self.time_ns,
                     self.time_ns + (0 if self.activity == RUNNING else self.weight_ns))


@dataclass
class Outputs:
    samples: list[Sample]
    report: Json
    table: str
    summary: str
    locks: Json
    path: Json
    resources: Json


def ask(hotwait: Path, recording: Path) -> dict[str, str]:
    return {name: subprocess.run([str(hotwait), *words.split(), "-f", "-i", str(recording)],
                                 stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
            for name, words in QUESTIONS.items()}


def parse_frames(text: str) -> tuple[tuple[str, ...], frozenset[str]]:
    names, objects = [], set()
    for line in reversed(text.splitlines()):
        if not (match := FRAME.fullmatch(line)):
            raise ValueError(f"not a frame: {line}")
        if not match[2].startswith("[kernel") or match[1] == "[kernel]":
            binary = match[2].rpartition("/")[2]
            # Code that only lacks a name is written as in the other outputs.
            is_nameless = match[1] == "[unknown]" and match[2].startswith(("/", "[vdso"))
            names.append(f"[{binary}]" if is_nameless else match[1].removesuffix(".cold"))
            objects.add(binary)
    return tuple(names), frozenset(objects)


def parse_script(text: str) -> list[Sample]:
    samples = []
    stacks: dict[str, tuple[tuple[str, ...], frozenset[str]]] = {}
    for block in filter(None, text.split("\n\n")):
        head, _, frames = block.strip("\n").partition("\n")
        if not (match := SAMPLE.fullmatch(head)):
            raise ValueError(f"not a sample: {head}")
        if frames not in stacks:
            stacks[frames] = parse_frames(frames)
        tid, seconds, ns, weight, event, reason = match.groups()
        samples.append(Sample(int(tid), int(seconds + ns), int(weight),
                              reason if event == "offcpu-time" else RUNNING, *stacks[frames]))
    return samples


def parse(answers: dict[str, str]) -> Outputs:
    return Outputs(parse_script(answers["script"]), json.loads(answers["report"]),
                   answers["table"], answers["summary"], json.loads(answers["locks"])["locks"],
                   json.loads(answers["path"]), json.loads(answers["resources"]))


def parse_duration(text: str, digits: int = 3) -> Range:
    """The times that round to this text, which has that many significant digits."""
    number, unit = text.replace(",", "").split()
    whole, _, fraction = number.partition(".")
    step = 10.0 ** (-len(fraction) if fraction else max(0, len(whole) - digits))
    return Range(int((float(number) - step / 2) * UNITS[unit]),
                 int((float(number) + step / 2) * UNITS[unit]))
