"""Scores hotwait on generated programs. `make oracle` runs this."""

import argparse
import functools
import os
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .generate import generate
from .score import score_run
from .show import print_thread
from .toolchain import Toolchain, missing_tools
from .trial import METHODS, Bench, read_evidence
from .verdict import KINDS, VERDICTS, Score

FAULTS_SHOWN_OF_A_KIND = 2
LEAST_COVERAGE = 0.9
# With fewer intervals, honest ones fall under that share too often by chance.
INTERVALS_TO_JUDGE = 300
SHARES = {"intervals held": "95% intervals that hold the truth",
          "time declined": "declined, of the time accounted for",
          "holders declined": "without a holder, of the waits for locks"}


def parse_seeds(text: str) -> range:
    first, _, last = text.partition("-")
    if not (seeds := range(int(first), int(last or first) + 1)):
        raise argparse.ArgumentTypeError(f"there is no seed in {text}")
    return seeds


def parse_methods(text: str) -> list[str]:
    methods = text.replace(",", " ").split()
    if not methods or set(methods) - set(METHODS):
        raise argparse.ArgumentTypeError(f"the methods are {', '.join(METHODS)}")
    return methods


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="oracle", description=__doc__)
    parser.add_argument("--hotwait", type=Path, default=Path("build/hotwait"))
    parser.add_argument("--seeds", type=parse_seeds, default="0-299", metavar="FIRST[-LAST]")
    parser.add_argument("--methods", type=parse_methods, help="by default, all that work here")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)) + 1)
    parser.add_argument("--rescore", type=Path, nargs="+", metavar="FOLDER",
                        help="score the kept files of failed seeds again, and show every fault")
    parser.add_argument("--thread", type=int, metavar="TID",
                        help="with --rescore, show this thread's log beside its samples instead")
    return parser.parse_args()


def print_faults(seed: int, method: str, score: Score, limit: float) -> None:
    print(f"\nseed {seed} under {method} ({Toolchain.for_seed(seed)}): {len(score.faults)} wrong")
    shown: Counter[str] = Counter()
    for fault in score.faults:
        kind = fault.partition(":")[0]
        shown[kind] += 1
        if shown[kind] <= limit:
            print(f"  {fault}")


def print_score(method: str, score: Score) -> None:
    print(f"\n{method:<20}" + "".join(f"{verdict:>10}" for verdict in VERDICTS))
    for kind in KINDS:
        print(f"  {kind:<18}" + "".join(f"{score.counts[kind, each]:>10,}" for each in VERDICTS))
    for name, meaning in SHARES.items():
        part, whole = score.share(name)
        if whole:
            count = f" ({part:,} of {whole:,})" if name == "intervals held" else ""
            print(f"  {part / whole:6.1%} {meaning}{count}")


def rescore(folders: list[Path], methods: list[str], tid: int | None) -> bool:
    is_right = True
    for folder in folders:
        seed = int(folder.name)
        for method in methods:
            if not (folder / f"{method}.json").exists():
                continue
            evidence = read_evidence(folder, generate(seed), seed, method)
            if tid in evidence.thread_of:
                print_thread(evidence, tid)
            elif not tid and (score := score_run(evidence)).faults:
                print_faults(seed, method, score, float("inf"))
                is_right = False
    return is_right


def usable_methods(bench: Bench, asked: list[str] | None) -> list[str]:
    methods = []
    for method in asked or METHODS:
        if not (refusal := bench.refusal(method)):
            methods.append(method)
        elif asked:
            sys.exit(f"oracle: {method} cannot be used here: {refusal}")
        else:
            print(f"Skipping {method}: {refusal}")
    return methods or sys.exit("oracle: no method can be used here")


def run_seeds(bench: Bench, arguments: argparse.Namespace) -> bool:
    methods = usable_methods(bench, arguments.methods)
    totals = {method: Score() for method in methods}
    failures = 0
    with ProcessPoolExecutor(arguments.jobs) as pool:
        results = pool.map(functools.partial(bench.try_seed, methods=methods), arguments.seeds)
        for seed, scores in zip(arguments.seeds, results):
            for method, score in scores.items():
                totals[method].add(score)
                if score.faults:
                    failures += 1
                    print_faults(seed, method, score, FAULTS_SHOWN_OF_A_KIND)
                    print(f"  Replay: make oracle SEEDS={seed} METHODS={method}\n"
                          f"  Kept:   {bench.folder / str(seed)}", flush=True)
    is_covered = True
    for method, score in totals.items():
        print_score(method, score)
        held, stated = score.share("intervals held")
        if stated >= INTERVALS_TO_JUDGE and held < LEAST_COVERAGE * stated:
            print(f"  That is under {LEAST_COVERAGE:.0%} of the intervals.")
            is_covered = False
    print(f"\n{failures} of {len(arguments.seeds) * len(methods)} runs had a wrong claim.")
    return is_covered and not failures


def main() -> int:
    arguments = parse_arguments()
    if arguments.rescore:
        methods = arguments.methods or list(METHODS)
        return 0 if rescore(arguments.rescore, methods, arguments.thread) else 1
    if missing := missing_tools():
        sys.exit(f"oracle: {', '.join(missing)} must be installed")
    os.environ.pop("DEBUGINFOD_URLS", None)
    folder = Path(tempfile.mkdtemp(prefix="hotwait-oracle-"))
    try:
        return 0 if run_seeds(Bench.create(folder, arguments.hotwait), arguments) else 1
    finally:
        if not any(each.name.isdigit() for each in folder.iterdir()):
            shutil.rmtree(folder)


if __name__ == "__main__":
    sys.exit(main())
