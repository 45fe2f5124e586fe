"""Checks that each folder includes headers only from the layers that it may use."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INCLUDE = re.compile(r'\s*#\s*include\s+"([^"/]+)/')

LOWER = {"base", "profile", "event", "unwind", "symbol", "capture", "runtime"}
RESULTS = {"analysis", "annotate", "run"}
MAY_USE: dict[str, set[str]] = {
    "src/base": set(),
    "src/profile": {"base"},
    "src/event": {"base"},
    "src/unwind": {"base"},
    "src/symbol": {"base"},
    "src/capture": {"base", "event"},
    "src/runtime": {"base", "unwind", "symbol", "capture"},
    "src/record": LOWER,
    "src/load": LOWER | {"record"},
    "src/analysis": {"base", "profile", "runtime"},
    "src/annotate": {"base", "profile", "symbol"},
    "src/run": LOWER | RESULTS | {"record", "load"},
    "src/output": RESULTS | {"base", "profile"},
    "src/daemon": LOWER | RESULTS | {"record", "load", "output"},
    "src/cli": LOWER | RESULTS | {"record", "load", "output", "daemon"},
    "lib": {"base", "event"},
    "include": set(),
}


def violations(folder: Path, layers: set[str]) -> Iterator[str]:
    name = str(folder.relative_to(ROOT))
    if name not in MAY_USE:
        yield f"{name}: a new layer; say in {Path(__file__).name} what it may use"
        return
    forbidden = (layers | {".."}) - MAY_USE[name] - {folder.name}
    for path in sorted(folder.rglob("*.[ch]")):
        for number, line in enumerate(path.read_text().splitlines(), 1):
            if (match := INCLUDE.match(line)) and match[1] in forbidden:
                yield f"{path.relative_to(ROOT)}:{number}: {name} may not use {match[1]}"


def main() -> int:
    folders = [path for path in sorted((ROOT / "src").iterdir()) if path.is_dir()]
    folders += [ROOT / "lib", ROOT / "include"]
    layers = {folder.name for folder in folders}
    found = [line for folder in folders for line in violations(folder, layers)]
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
