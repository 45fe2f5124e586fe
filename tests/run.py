#!/usr/bin/env python3
"""Runs the tests, and ends with one line: N passed, N failed, N skipped."""

import argparse
import collections
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
import traceback
import unittest
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parent
SUITES = ("unit", "e2e", "extra", "guests")
PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
UNIT_TIMEOUT_SECONDS = 300
SLOWEST_SHOWN = 8
TAP_RESULT = re.compile(r"(not ok|ok) \d+ (-|# SKIP) (\S+)")


@dataclass
class Outcome:
    name: str
    status: str
    detail: str = ""
    seconds: float = 0.0


class Log:
    """Collects outcomes and shows each as it comes."""

    def __init__(self, verbose: bool, sanitizer_reports: Path) -> None:
        self.outcomes: list[Outcome] = []
        self.verbose = verbose
        self.sanitizer_reports = sanitizer_reports
        self.last_time = time.monotonic()

    def add(self, name: str, status: str, detail: str = "") -> None:
        """A test's time runs from the end of the one before, and so includes its set-up."""
        for report in sorted(self.sanitizer_reports.iterdir()):
            text = report.read_text(errors="replace")
            report.unlink()
            if "SUMMARY:" in text or "runtime error:" in text:
                status, detail = FAILED, f"{detail}\n{text}"
        now = time.monotonic()
        self.outcomes.append(Outcome(name, status, detail.strip(), now - self.last_time))
        self.last_time = now
        if self.verbose or status == FAILED:
            print(f"  {status} {name}", flush=True)

    def having(self, status: str) -> list[Outcome]:
        return [outcome for outcome in self.outcomes if outcome.status == status]

    def summarize(self) -> None:
        print("\nSlowest:")
        for outcome in sorted(self.outcomes, key=lambda each: -each.seconds)[:SLOWEST_SHOWN]:
            print(f"  {outcome.seconds:6.1f} s  {outcome.name}")
        skips = collections.defaultdict(list)
        for outcome in self.having(SKIPPED):
            skips[outcome.detail].append(outcome.name)
        for reason, names in skips.items():
            print(f"\nSkipped: {reason}", *names, sep="\n  ")
        for outcome in self.having(FAILED):
            print(f"\nFAILED {outcome.name}\n{outcome.detail}")
        counts = (f"{len(self.having(status))} {status}" for status in (PASSED, FAILED, SKIPPED))
        print("\n" + ", ".join(counts))


def is_selected(name: str, patterns: list[str]) -> bool:
    return not patterns or any(pattern in name for pattern in patterns)


def run_unit_program(program: Path, log: Log) -> None:
    try:
        done = subprocess.run([program], env={**os.environ, "CMOCKA_MESSAGE_OUTPUT": "TAP"},
                              stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, errors="replace",
                              cwd=TESTS.parent, timeout=UNIT_TIMEOUT_SECONDS)
    except (OSError, subprocess.TimeoutExpired) as error:
        log.add(program.name, FAILED, str(error))
        return
    statuses = []
    printed = ""  # since the last result: a test that skips prints its reason first
    for line in done.stdout.splitlines():
        if not (match := TAP_RESULT.match(line)):
            printed = "" if re.match(r"1\.\.\d+$", line) else line
            continue
        verdict, mark, name = match.groups()
        status = SKIPPED if mark != "-" else PASSED if verdict == "ok" else FAILED
        log.add(f"{program.name}.{name}", status, done.stdout if status == FAILED else printed)
        statuses.append(status)
        printed = ""
    if not statuses or (done.returncode and FAILED not in statuses):
        log.add(program.name, FAILED, f"exit status {done.returncode}\n{done.stdout}")


def run_unit_tests(build: Path, patterns: list[str], log: Log) -> None:
    """Goes by the sources, so that one which tests/meson.build leaves out is a failure."""
    targets = json.loads((build / "meson-info" / "intro-targets.json").read_text())
    has_cmocka = any(target["name"].startswith("test_") for target in targets)
    for source in sorted(TESTS.glob("*/test_*.c")):
        name = f"test_{source.parent.name}_{source.stem.removeprefix('test_')}"
        if not is_selected(name, patterns):
            continue
        if has_cmocka:
            run_unit_program(build / "tests" / name, log)
        else:
            log.add(name, SKIPPED, "cmocka is not installed")


class Result(unittest.TestResult):
    """Hands unittest's outcomes to the log."""

    def __init__(self, log: Log) -> None:
        super().__init__()
        self.log = log

    def addSuccess(self, test: unittest.TestCase) -> None:
        self.log.add(test.id(), PASSED)

    def addSkip(self, test: unittest.TestCase, reason: str) -> None:
        self.log.add(test.id(), SKIPPED, reason)

    def addError(self, test: unittest.TestCase, err: Any) -> None:
        super().addError(test, err)
        self.log.add(test.id(), FAILED, self.errors[-1][1])

    def addFailure(self, test: unittest.TestCase, err: Any) -> None:
        self.addError(test, err)

    def addSubTest(self, test: unittest.TestCase, subtest: unittest.TestCase, err: Any) -> None:
        if err:
            self.addError(subtest, err)

    def addExpectedFailure(self, test: unittest.TestCase, err: Any) -> None:
        self.log.add(test.id(), SKIPPED, "known to fail")

    def addUnexpectedSuccess(self, test: unittest.TestCase) -> None:
        self.log.add(test.id(), FAILED, "expected to fail, but passed")


def cases_in(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for each in suite:
        if isinstance(each, unittest.TestSuite):
            yield from cases_in(each)
        else:
            yield each


def run_python_tests(folder: Path, files: str, patterns: list[str], log: Log) -> None:
    sys.path[:0] = [str(folder), str(TESTS / "e2e")]
    for source in sorted(folder.glob(files)):
        sys.modules.pop(source.stem, None)  # another suite may have one of the same name
        found = unittest.TestLoader().discover(str(folder), pattern=source.name)
        cases = [case for case in cases_in(found) if is_selected(case.id(), patterns)]
        if cases:
            print(f"{folder.name}/{source.name}: {len(cases)}", flush=True)
            unittest.TestSuite(cases).run(Result(log))


def run_side_by_side(suite: str, arguments: argparse.Namespace, log: Log) -> None:
    """Runs each file of the suite in a process of its own."""
    def run_file(source: Path) -> list[Outcome]:
        with tempfile.NamedTemporaryFile("r") as outcomes:
            subprocess.run([sys.executable, __file__, suite, "--build", arguments.build,
                            "--file", source.name, "--outcomes", outcomes.name,
                            *(f"-k{pattern}" for pattern in arguments.patterns),
                            *["-v"] * arguments.verbose])
            if not (text := outcomes.read()):
                return [Outcome(source.name, FAILED, "Its process died.")]
            return [Outcome(**fields) for fields in json.loads(text)]

    with ThreadPoolExecutor(arguments.jobs) as pool:
        for found in pool.map(run_file, sorted((TESTS / suite).glob("test_*.py"))):
            log.outcomes += found


def collect_sanitizer_reports(folder: Path) -> None:
    """In files, reports are seen even from a daemon, or where a test expects a failure."""
    folder.chmod(0o777)
    os.environ.setdefault("ASAN_OPTIONS", f"log_path={folder}/report:exitcode=99")
    os.environ.setdefault("UBSAN_OPTIONS", f"log_path={folder}/report:exitcode=99:"
                                           "halt_on_error=1:print_stacktrace=1")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suites", nargs="*", default=["unit", "e2e"], metavar="SUITE",
                        help=f"of {', '.join(SUITES)}; the first two by default")
    parser.add_argument("-k", dest="patterns", action="append", default=[], metavar="TEXT",
                        help="only the Python tests and unit programs whose name holds this")
    parser.add_argument("-v", "--verbose", action="store_true", help="name each test")
    parser.add_argument("--build", type=Path, default=TESTS.parent / "build",
                        help="the build folder")
    parser.add_argument("-j", "--jobs", type=int, default=1,
                        help="how many files of Python tests run at once")
    parser.add_argument("--file", default="test_*.py", help="only the Python tests of this file")
    parser.add_argument("--outcomes", type=Path, help="write them here as JSON, with no summary")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"no suite '{unknown.pop()}'")
    return arguments


def main() -> int:
    arguments = parse_arguments()
    build = arguments.build.resolve()
    os.environ["HOTWAIT_BUILD"] = str(build)
    # A developer's own servers must not be asked, nor an outer make's settings reach an inner one.
    for name in ("DEBUGINFOD_URLS", "MAKEFLAGS", "MFLAGS", "MAKELEVEL"):
        os.environ.pop(name, None)
    with tempfile.TemporaryDirectory(prefix="hotwait-sanitizers-") as reports:
        collect_sanitizer_reports(Path(reports))
        log = Log(arguments.verbose, Path(reports))
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        try:
            for suite in arguments.suites:
                if suite == "unit":
                    run_unit_tests(build, arguments.patterns, log)
                elif arguments.jobs > 1:
                    run_side_by_side(suite, arguments, log)
                else:
                    run_python_tests(TESTS / suite, arguments.file, arguments.patterns, log)
        except KeyboardInterrupt:
            log.add("the run", FAILED, f"It was interrupted:\n{traceback.format_exc()}")
    if arguments.outcomes:
        arguments.outcomes.write_text(json.dumps([asdict(each) for each in log.outcomes]))
    else:
        log.summarize()
    return 1 if log.having(FAILED) or not log.outcomes else 0


if __name__ == "__main__":
    sys.exit(main())
