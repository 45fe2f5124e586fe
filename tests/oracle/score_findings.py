"""Scores each finding by the condition that docs/findings.md gives for it, and by what it names."""

import cmath
import re
import time
from collections import defaultdict
from collections.abc import Callable

from .evidence import Evidence, misses
from .holds import lock_of
from .outputs import DECLINED_REASONS, DURATION, LOCK_KINDS, RUNNING, parse_duration
from .ranges import MS, Range, in_ms, total
from .score_summary import REASONS, place_objection, score_holders, spans_named
from .score_threads import score_total
from .verdict import Score

CLOCK_MONOTONIC_COARSE = 6

Rule = Callable[[Evidence, Score, str], str | None]


def lock_contention(evidence: Evidence, score: Score, text: str) -> str | None:
    truth, sampling = evidence.truth, evidence.sampling
    most = sum(sampling.blocked(kind, truth.spans, []).high for kind in LOCK_KINDS)
    if most < max(10 * MS, truth.wall.low / 10):
        return f"locks were waited for {in_ms(most)} at most"
    waiting, *holding = re.split(r" while | held by ", text, maxsplit=1)
    if not (named := re.search(rf"\b({'|'.join(LOCK_KINDS)})\b", waiting)):
        return "it names no kind of lock"
    kind = named[1]
    waits = [span for span in spans_named(evidence, waiting) if kind in span.reasons]
    if objection := place_objection(evidence, waiting, waits):
        return objection
    # The figures are the whole lock's. A lock without a name is known by where it is waited for.
    lock, *others = {lock_of(span) for span in waits}
    is_one_lock = lock is not None and not others
    if is_one_lock:
        waits = [span for span in truth.spans if lock_of(span) is lock and kind in span.reasons]
    if holding and kind != "kernel lock":
        score_holders(evidence, score, text, holding[0], waits)
    if (threads := re.match(r"(\d+) threads", text)) \
            and int(threads[1]) > len({span.life for span in waits}):
        return "fewer threads waited for it"
    allowed = evidence.less_declined(sampling.blocked(kind, waits, waits if is_one_lock else []),
                                     waits, "blocked")
    time = re.search(DURATION, waiting)
    return misses(parse_duration(time[0]), allowed) if time else None


def mostly_waiting(evidence: Evidence, score: Score, text: str) -> str | None:
    """No path can hold more of a reason than all threads together do."""
    truth = evidence.truth
    if not (named := re.search(rf"\(({'|'.join(REASONS)})\b(.*?)\)", text)):
        return "the oracle cannot read it"
    waits = [span for span in spans_named(evidence, named[2]) if named[1] in span.reasons]
    if (most := evidence.sampling.blocked(named[1], truth.spans, []).high) < truth.wall.low / 2:
        return f"that took {in_ms(most)} at most, of {truth.wall}"
    return place_objection(evidence, named[2], waits)


def stalls(evidence: Evidence, score: Score, text: str) -> str | None:
    """Which waits are for work is hotwait's own notion, so only the cause can be checked."""
    if not (named := re.search(rf": (running|{'|'.join(REASONS)})\b.* in (.*)\. See", text)):
        return None
    activity, place = named.groups()
    spans = [span for span in spans_named(evidence, place)
             if activity in (RUNNING, *DECLINED_REASONS, *span.reasons)]
    return place_objection(evidence, place, spans)


def cpu_starved(evidence: Evidence, score: Score, text: str) -> str | None:
    error = evidence.sampling.total_error(len(evidence.truth.threads))
    runnable = evidence.truth.runnable.widened(error, error)
    if runnable.high < max(20 * MS, evidence.truth.running.low / 4):
        return f"threads waited {runnable} for a CPU, and ran for {evidence.truth.running}"
    if time := re.search(DURATION, text):
        score_total(evidence, score, "finding", text, "runnable", parse_duration(time[0]),
                    runnable, evidence.truth.spans)
    return None


def startup_dominates(evidence: Evidence, score: Score, text: str) -> str | None:
    edges = total(span.running for span in evidence.truth.spans if span.is_edge)
    rest = total(span.running for span in evidence.truth.spans if not span.is_edge)
    error = evidence.sampling.running_error(evidence.truth.spans, edges.high)
    return f"starts and exits took {edges}, the rest {rest}" \
        if edges.high + error < rest.low - error else None


def too_few_samples(evidence: Evidence, score: Score, text: str) -> str | None:
    count = sum(sample.activity == RUNNING and not evidence.stack(sample.frames).is_filler
                for sample in evidence.outputs.samples)
    return f"there are {count}" if count >= 100 else None


def truncated_stacks(evidence: Evidence, score: Score, text: str) -> str | None:
    is_any = any(evidence.stack(sample.frames).has_gap for sample in evidence.outputs.samples)
    return None if is_any else "every stack is whole"


def unsampled_time(evidence: Evidence, score: Score, text: str) -> str | None:
    ns = sum(ns for (_, state), ns in evidence.declined.items() if state == "running")
    return misses(Range(10 * MS, 1 << 62), Range(0, ns))


def timer_lockstep(evidence: Evidence, score: Score, text: str) -> str | None:
    """Rayleigh's test: over many ticks, some step must keep beginning at one phase of them."""
    tick_ns = round(time.clock_getres(CLOCK_MONOTONIC_COARSE) * 1000 * MS)
    starts = defaultdict(list)
    for span in evidence.truth.spans:
        if span.step:
            starts[span.thread, span.step.name].append(span.time.low)
    for times in starts.values():
        phases = {ns // tick_ns: cmath.rect(1, cmath.tau * (ns % tick_ns) / tick_ns)
                  for ns in times}
        if len(times) < 2 * len(phases) and abs(sum(phases.values())) ** 2 > 6 * len(phases):
            return None
    return "no step keeps to one phase of the tick"


def only_under(*methods: str) -> Rule:
    return lambda evidence, score, text: (None if evidence.sampling.method in methods
                                          else f"the method was {evidence.sampling.method}")


RULES: dict[str, Rule] = {
    "lock-contention": lock_contention, "mostly-waiting": mostly_waiting,
    "cpu-starved": cpu_starved, "startup-dominates": startup_dominates,
    "too-few-samples": too_few_samples, "truncated-stacks": truncated_stacks,
    "unsampled-time": unsampled_time, "timer-fallback": only_under("timer"),
    "kernel-hidden": only_under("perf", "timer"), "stalls": stalls,
    "timer-lockstep": timer_lockstep,
}
# These are about the machine and the recorder, of which the program's log knows nothing.
NOT_SCORED = ("lost-samples", "high-overhead", "no-hardware-counters", "missing-symbols")


def score_findings(evidence: Evidence, score: Score) -> None:
    for finding in evidence.outputs.report["findings"]:
        claim = f"{finding['id']}: {finding['text']}"
        if rule := RULES.get(finding["id"]):
            score.judge("finding", claim, rule(evidence, score, finding["text"]))
        elif finding["id"] not in NOT_SCORED:
            score.wrong("finding", claim, "no generated program gives cause for that")
