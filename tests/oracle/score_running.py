"""Scores rows of running time, in the table and in the summary, and their 95% intervals."""

import re

from .evidence import FILLERS, Evidence, misses
from .outputs import DURATION, parse_duration
from .plan import Op
from .ranges import Range
from .sampling import most_kernel_ns
from .verdict import Score

TABLE_ROW = re.compile(rf" *(?P<share>[\d.]+)%(?: ±(?P<margin>[\d.]+))? +(?P<time>{DURATION}) +"
                       r"(?P<total>[\d.]+)% +\[.\] (?P<name>.*)")
# An exit is in no mark. It takes about this much CPU time, which matters only to a share's whole.
USUAL_EXIT_NS = 200_000


def whole_ns(evidence: Evidence) -> Range:
    """The running time that shares are of, closely bracketed."""
    lives = evidence.truth.timeline.lives
    logged_ns = sum(span.cpu_ns for span in evidence.truth.spans)
    launch_ns = lives[min(lives)][0].cpu_ns
    return Range(logged_ns - launch_ns, logged_ns + len(lives) * USUAL_EXIT_NS)


def tally_interval(evidence: Evidence, score: Score, name: str, share: float,
                   margin: float) -> None:
    """The log knows the self time only of the functions that compute."""
    function = evidence.truth.functions.get(name)
    if function and function.op is Op.BURN:
        cpu_ns = sum(span.cpu_ns for span in evidence.truth.spans if span.step is function)
        whole = whole_ns(evidence)
        is_held = (100 * cpu_ns / whole.high <= share + margin
                   and share - margin <= 100 * cpu_ns / whole.low)
        score.tally("intervals held", is_held, 1)


def allowed_self(evidence: Evidence, name: str) -> Range:
    truth = evidence.truth
    function = truth.functions.get(name)
    if not function:
        return evidence.sampling.foreign_running
    possibly = [span for span in truth.spans if span.is_in(name)
                and (span.step is function or span.op is not Op.BURN)]
    certainly = [span for span in possibly if span.step is function and function.op is Op.BURN]
    allowed = evidence.sampling.running(possibly, certainly).widened(most_kernel_ns(certainly), 0)
    return evidence.less_declined(allowed, certainly, "running")


def allowed_total(evidence: Evidence, name: str) -> Range:
    possibly = [span for span in evidence.truth.spans if span.is_in(name)]
    certainly = [span for span in possibly if len(span.stacks) == 1]
    return evidence.less_declined(evidence.sampling.running(possibly, certainly), certainly,
                                  "running")


def as_time(evidence: Evidence, percent: str) -> Range:
    """A rounded share of the running time, which score_threads has checked."""
    running_ns = sum(ns for (_, state), ns in evidence.accounted.items() if state == "running")
    step = 0.05 if "." in percent else 0.5
    return Range(int((float(percent) - step) * running_ns / 100),
                 int((float(percent) + step) * running_ns / 100) + 1)


def score_running_row(evidence: Evidence, score: Score, kind: str, row: re.Match[str],
                      objection: str | None = None) -> None:
    name = row["name"].removesuffix(" (inlined)")
    if name in FILLERS or name in ("[truncated]", "[unknown]"):
        score.declined(kind)
        return
    if row["margin"]:
        tally_interval(evidence, score, name, float(row["share"]), float(row["margin"]))
    allowed = allowed_self(evidence, name)
    objection = (objection or misses(parse_duration(row["time"], 2), allowed)
                 or misses(as_time(evidence, row["share"]), allowed))
    if not objection and name in evidence.truth.functions:
        objection = misses(as_time(evidence, row["total"]), allowed_total(evidence, name))
    score.judge(kind, " ".join(row[0].split()), objection)


def score_table(evidence: Evidence, score: Score) -> None:
    for line in evidence.outputs.table.splitlines():
        if row := TABLE_ROW.fullmatch(line):
            score_running_row(evidence, score, "table row", row)
        elif line.strip() and not line.startswith("#"):
            score.wrong("table row", line, "the oracle cannot read it")
