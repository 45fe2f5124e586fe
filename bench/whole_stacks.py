#!/usr/bin/env python3
"""Records real programs with each capture method, and prints the share of whole stacks."""

import argparse
import collections
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROGRAMS = ROOT / "tests" / "programs"
METHODS = ("bpf", "perf", "timer")
CAUSES_SHOWN = 6

NGINX_CONFIGURATION = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log off; gzip on; gzip_types *; root .;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{ listen 127.0.0.1:{port}; }}
}}
"""

Words = list[str | Path]


def run(*words: str | Path) -> str:
    return subprocess.run(words, check=True, capture_output=True, text=True).stdout


def run_and_remove_map(*words: str | Path) -> None:
    """For a program that prints its pid."""
    Path(f"/tmp/perf-{int(run(*words))}.map").unlink(missing_ok=True)


def python3(record: Words) -> None:
    run(*record, "/usr/bin/python3", PROGRAMS / "script.py", "100")


def node(record: Words) -> None:
    run_and_remove_map(*record, "node", "--perf-basic-prof", "--interpreted-frames-native-stack",
                       PROGRAMS / "shop.js", "150")


def cc1plus(record: Words) -> None:
    run(*record, "g++", "-O2", "-c", PROGRAMS / "heavy.cpp")


def java(record: Words) -> None:
    if not Path("Shop.class").exists():
        run("javac", "-d", ".", PROGRAMS / "Shop.java")
    run_and_remove_map(*record, "java", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
                       "-XX:+PreserveFramePointer", "Shop", "200")


def go(record: Words) -> None:
    run("go", "build", "-o", "shop-go", "-ldflags=-s -w", PROGRAMS / "shop.go")
    run(*record, "./shop-go", "200")


def rust(record: Words) -> None:
    if not Path("shop-rust").exists():
        run("rustc", "-O", "-o", "shop-rust", PROGRAMS / "shop.rs")
    run(*record, "./shop-rust", "200")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def nginx(record: Words) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    Path("nginx.conf").write_text(NGINX_CONFIGURATION.format(port=port))
    shutil.copy(PROGRAMS / "heavy.cpp", "index.html")
    server = shutil.which("nginx") or "/usr/sbin/nginx"
    words: Words = [*record, server, "-e", "stderr", "-p", Path.cwd(), "-c", "nginx.conf"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as recorder:
        while recorder.poll() is None and not is_listening(port):
            time.sleep(0.05)
        if recorder.returncode is not None:
            raise subprocess.CalledProcessError(1, words, stderr=recorder.communicate()[1])
        try:
            run("wrk", "-t1", "-c8", "-d3", "-H", "Accept-Encoding: gzip",
                f"http://127.0.0.1:{port}/")
        finally:
            os.kill(int(Path("nginx.pid").read_text()), signal.SIGTERM)


WORKLOADS: dict[str, Callable[[Words], None]] = {
    workload.__name__: workload for workload in (python3, node, cc1plus, java, go, rust, nginx)}


def count_stacks(hotwait: Path) -> tuple[int, collections.Counter[str]]:
    """The samples in all, and the truncated ones by the last frame that they reached."""
    total = 0
    ends: collections.Counter[str] = collections.Counter()
    folded = run(hotwait, "export", "--format", "folded", "--weight", "samples", "--no-inline")
    for line in folded.splitlines():
        stack, samples = line.rsplit(" ", 1)
        frames = stack.split(";")
        total += int(samples)
        if frames[1:2] == ["[truncated]"]:
            ends["".join(frames[2:3])] += int(samples)
    return total, ends


def measure(hotwait: Path, name: str, method: str, notes: list[str]) -> str:
    try:
        WORKLOADS[name]([hotwait, "record", "-q", "--capture", method, "--"])
    except (OSError, subprocess.CalledProcessError) as error:
        notes.append(f"{name}, {method}: {getattr(error, 'stderr', None) or error}".strip())
        return "not measured"
    total, ends = count_stacks(hotwait)
    if ends:
        notes.append(f"{name}, {method}, ended at: " + ", ".join(
            f"{frame} ({samples})" for frame, samples in ends.most_common(CAUSES_SHOWN)))
    return f"{1 - ends.total() / total:.1%} of {total:,}" if total else "no samples"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=" ".join(WORKLOADS))
    parser.add_argument("--capture", action="append", choices=METHODS, help="by default all")
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    arguments = parser.parse_args()
    if unknown := set(arguments.programs) - set(WORKLOADS):
        parser.error(f"no program '{unknown.pop()}'; there are: {' '.join(WORKLOADS)}")

    hotwait = arguments.build.resolve() / "hotwait"
    methods = arguments.capture or METHODS
    notes: list[str] = []
    cells: list[str] = []
    print(f"| Program | {' | '.join(f'`{method}`' for method in methods)} |")
    print("|---" * (1 + len(methods)) + "|")
    with tempfile.TemporaryDirectory(prefix="hotwait-bench-") as folder:
        os.chdir(folder)
        os.environ["DEBUGINFOD_URLS"] = ""
        for name in arguments.programs or WORKLOADS:
            cells += [measure(hotwait, name, method, notes) for method in methods]
            print(f"| {name} | {' | '.join(cells[-len(methods):])} |", flush=True)
    print("", *notes, sep="\n")
    return int("not measured" in cells)


if __name__ == "__main__":
    sys.exit(main())
