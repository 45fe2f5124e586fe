#!/usr/bin/env python3
"""How often `hotwait compare` cries wolf, and how often it finds a small change where it lies.

The program has three equal functions. It is compared with a renamed copy of itself, and with one
that does 10% more work in the second function. Words after -- go to `hotwait compare`.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 150
FALSE_ALARMS_ALLOWED = 2 / 20
FINDS_WANTED = 18 / 20


def compare(hotwait: Path, folder: str, extra_percent: int, options: list[str]) -> Any:
    commands = [f"./old {ROUNDS} 00", f"./new {ROUNDS} {extra_percent:02}"]
    done = subprocess.run([str(hotwait), "compare", "--json", *options, *commands], cwd=folder,
                          stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=True)
    result = json.loads(done.stdout)
    result["changed"] = {row["symbol"]: row["verdict"] for row in result["rows"]
                         if row["verdict"] != "no-change"}
    print(f"  +{extra_percent:2}%: {result['verdict']:9} {result['change']:+7.1%}"
          f"  {result['old']['runs']:4} + {result['old']['recorded_runs']:3} pairs"
          f"  {result['changed']}", flush=True)
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--count", type=int, default=20, help="comparisons of each kind")
    parser.add_argument("options", nargs="*")
    arguments = parser.parse_args()
    hotwait, count = arguments.build.resolve() / "hotwait", arguments.count

    with tempfile.TemporaryDirectory(prefix="hotwait-bench-") as folder:
        subprocess.run(["gcc", "-O2", "-g", "-o", f"{folder}/old",
                        ROOT / "tests" / "programs" / "thirds.c"], check=True)
        shutil.copy(f"{folder}/old", f"{folder}/new")
        pairs = [[compare(hotwait, folder, extra, arguments.options) for extra in (0, 10)]
                 for _ in range(count)]

    alarms = sum(same["verdict"] != "no-change" or bool(same["changed"]) for same, _ in pairs)
    finds = sum(more["changed"].get("second") == "slower" for _, more in pairs)
    blamed = sum(bool(more["changed"].keys() & {"first", "third"}) for _, more in pairs)
    slower = sum(more["verdict"] == "slower" for _, more in pairs)
    print(f"against itself, the whole or any function was called changed: {alarms} of {count}\n"
          f"with 10% more in one function, that function was called slower: {finds} of {count}\n"
          f"  one of the other two was called changed: {blamed} of {count}\n"
          f"  the whole, with 3.3% more work, was called slower: {slower} of {count}")
    return int(alarms > FALSE_ALARMS_ALLOWED * count or finds < FINDS_WANTED * count)


if __name__ == "__main__":
    sys.exit(main())
