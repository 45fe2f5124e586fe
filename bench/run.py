#!/usr/bin/env python3
"""Runs hotwait and its peers in turn on the same work, and prints the ratios of their costs."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import calls
import heap
import languages
import reading
import recording
import scale
from measure import HEADING, Unmeasurable
from workbench import Workbench

ROWS = {row.__name__: row
        for module in (recording, calls, reading, scale, heap, languages)
        for row in module.ROWS}
# The others take minutes, and 3 GB of disk.
DEFAULT_ROWS = [row.__name__ for row in
                (*recording.ROWS, *calls.ROWS, heap.heap, *languages.ROWS, *reading.ROWS)]


def enter_private_mounts() -> None:
    """As root, perf mounts tracefs and leaves it there."""
    if "HOTWAIT_BENCH_UNSHARED" in os.environ or os.geteuid() != 0:
        return
    if subprocess.run(["unshare", "--mount", "true"], capture_output=True).returncode == 0:
        os.environ["HOTWAIT_BENCH_UNSHARED"] = "1"
        os.execvp("unshare", ["unshare", "--mount", sys.executable, *sys.argv])


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter,
        epilog="rows:\n" + "\n".join(f"  {name:12}{row.__doc__}" for name, row in ROWS.items()))
    parser.add_argument("rows", nargs="*", metavar="ROW",
                        help=f"by default: {' '.join(DEFAULT_ROWS)}")
    parser.add_argument("--quick", action="store_true",
                        help="small workloads and few rounds: shows only that the rows work")
    parser.add_argument("--build", type=Path, default=Path(__file__).parents[1] / "build")
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - set(ROWS):
        parser.error(f"no row '{unknown.pop()}'; there are: {' '.join(ROWS)}")
    enter_private_mounts()

    bench = Workbench(arguments.build.resolve() / "hotwait", arguments.quick)
    status = 0
    print(HEADING)
    with tempfile.TemporaryDirectory(prefix="hotwait-bench-") as folder:
        os.chdir(folder)
        # perf keeps a copy of each binary under HOME. Neither tool may wait for a server.
        os.environ.update(HOME=folder, LC_ALL="C", DEBUGINFOD_URLS="")
        for name in arguments.rows or DEFAULT_ROWS:
            print(f"{name}: {ROWS[name].__doc__}", flush=True)
            try:
                ROWS[name](bench)
            except Unmeasurable as reason:
                print(f"  not measured: {reason}")
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
