#!/usr/bin/env python3
"""check_unused.py BUILD: names what the product defines for other files, and none of them uses.

The compiler finds what is static and unused. BUILD must be unoptimized, so that no call is inlined.
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENTRY_POINTS = {"main", "Agent_OnLoad", "Agent_OnAttach"}


def words_in(*patterns: str) -> set[str]:
    return {word for pattern in patterns for path in ROOT.glob(pattern)
            for word in re.findall(r"\w+", path.read_text(errors="replace"))}


def product_objects(build: Path) -> list[tuple[str, Path]]:
    """Each source of the program and the libraries, with an object that is made of it."""
    commands = json.loads((build / "compile_commands.json").read_text())
    return [(entry["file"].removeprefix("../"), build / entry["output"]) for entry in commands
            if entry["file"].startswith(("../src/", "../lib/"))
            and not entry["output"].startswith("tests/")]


def find(pattern: str, *command: str | Path) -> list[str]:
    listing = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return re.findall(pattern, listing, re.MULTILINE)


def main(build: Path) -> int:
    homes: dict[str, str] = {}
    users: defaultdict[str, set[str]] = defaultdict(set)
    for source, built in product_objects(build):
        for name in find(r" [TDRB] (\w+)$", "nm", "--extern-only", built):
            homes[name] = source
        for name in find(r" R_\w+ +(\w+)", "objdump", "--reloc", built):
            users[name].add(source)

    public = ENTRY_POINTS | words_in("include/*.h")
    tested = words_in("tests/*/*.[ch]")
    problems = []
    for name in homes.keys() - public:
        if not users[name]:
            problems.append(f"{homes[name]}: nothing in the product uses {name}")
        elif users[name] == {homes[name]} and name not in tested:
            problems.append(f"{homes[name]}: only this file uses {name}, so make it static")
    for problem in sorted(problems):
        print(problem)
    return bool(problems)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
