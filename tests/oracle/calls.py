"""Scores `hotwait calls` on tests/programs/requests.c, which logs how long each request took."""

import math
from collections.abc import Callable
from pathlib import Path
from random import Random

from .outputs import DECLINED_REASONS, Json
from .ranges import MS, Range
from .verdict import Score, outside

SERVER = Path(__file__).resolve().parents[1] / "programs" / "requests.c"
SERVER_EVERY = 10
PERCENTILE_ERROR = 0.1
# Each slow request takes longer than this.
SLOW_NS = 20 * MS
CAUSES = {"compact": "running", "lookup": "mutex"}


def emit_server(seed: int) -> str:
    random = Random(f"server {seed}")
    return (f"#define PARSE_US {random.randint(800, 2000)}\n"
            f"#define COMPACT_US {random.randint(20_000, 40_000)}\n"
            f"#define FLUSH_US {random.randint(25_000, 40_000)}\n"
            f'#include "{SERVER}"\n')


def percentile(lengths: list[int], share: float) -> int:
    return sorted(lengths)[math.ceil(share * len(lengths) - 1e-9) - 1]


def score_causes(causes: list[Json], score: Score) -> None:
    """What else runs on the machine is no part of the program's truth."""
    own = [cause for cause in causes if cause["state"] != "runnable"]
    seen = [cause for cause in own if cause["reason"] not in DECLINED_REASONS]
    for function, reason in CAUSES.items():
        found = [cause for cause in seen[:len(CAUSES)]
                 if function in cause["stack"] and cause["reason"] == reason]
        if reason != "running" and not found and len(seen) < len(own):
            score.declined("calls")
            continue
        score.judge("calls", f"the first causes are {seen[:len(CAUSES)]}",
                    None if found else f"{reason} in {function} was one of the two")
        for cause in found:
            holder = "flush_cache" if reason == "mutex" else None
            score.judge("calls", f"{cause['holder']} held the lock",
                        None if cause["holder"] in (None, holder) else f"{holder} did")


def score_calls(log: str, name: str, ask: Callable[..., Json]) -> Score:
    """`ask` runs `hotwait calls --json` with more words."""
    score = Score()
    inner, outer = ([int(line.split()[column]) for line in log.splitlines()] for column in (0, 1))
    # On a machine so busy that other requests are nearly as slow, it must be told which to take.
    is_busy = max(3 * percentile(outer, 0.5), percentile(outer, 0.9)) >= 0.9 * SLOW_NS
    words = ("--slower-than", f"{SLOW_NS // MS}ms") if is_busy else ()
    calls, = ask("--call", name, *words)["calls"]
    score.judge("calls", f"{calls['count']} calls, {calls['untimed']} of them untimed",
                None if (calls["count"], calls["untimed"]) == (len(inner), 0)
                else f"{len(inner)} returned")
    for key, share in ("p50_ns", 0.5), ("p90_ns", 0.9), ("p99_ns", 0.99), ("max_ns", 1):
        low, high = percentile(inner, share), percentile(outer, share)
        allowed = Range(low, high).widened(PERCENTILE_ERROR * low, PERCENTILE_ERROR * high)
        score.judge("calls", key, outside(calls[key], allowed))
    score_causes(calls["causes"], score)
    return score
