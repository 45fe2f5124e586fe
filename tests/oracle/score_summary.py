"""Scores the summary, as the text that a user reads."""

import re

from .emit import line_of
from .evidence import FILLERS, Evidence, misses
from .outputs import DECLINED_REASONS, DURATION, LOCK_KINDS, parse_duration
from .plan import Op
from .ranges import Range
from .sampling import most_kernel_ns
from .score_locks import holder_objection, unknown_stack_ns, uses
from .score_running import score_running_row
from .score_threads import score_total
from .timeline import Span
from .verdict import Score

KIND = "summary row"
TOTALS = re.compile(rf"thread time {DURATION} = running (?P<running>{DURATION}) .* a CPU "
                    rf"(?P<runnable>{DURATION}) .* blocked (?P<blocked>{DURATION}) .*")
RUNNING_ROW = re.compile(rf" *(?P<time>{DURATION}) +(?P<share>[\d.]+)%(?: ±(?P<margin>[\d.]+))? +"
                         r"(?P<total>[\d.]+)% +(?P<name>\[.*?\]|\S+).*")
OTHER_ROW = re.compile(rf" *(?P<time>{DURATION}) +(?:<?[\d.]+%(?: ±[\d.]+)? +)?"
                       rf"(?:[\d,]+ +{DURATION} +)?(?P<text>.*)")
REASONS = ("mutex", "rwlock", "condition variable", "semaphore", "barrier", "thread join", "sleep",
           "pipe", "socket", "terminal", "poll", "disk", "page fault", "child", "signal", "stopped",
           "kernel lock", "file lock", "latch", "parked", *DECLINED_REASONS)
IDLE_REASONS = {"condition variable", "semaphore", "barrier", "poll", "signal"}


def line_objection(evidence: Evidence, text: str) -> str | None:
    for name, line in re.findall(r"(\w+) +program\.c:(\d+)", text):
        function = evidence.truth.functions.get(name)
        if function and line_of(function) != int(line):
            return f"{name} is on line {line_of(function)}"
    return None


def spans_named(evidence: Evidence, text: str) -> list[Span]:
    """The spans that a text like `mutex m in f and g (from a, b and 2 others)` can mean."""
    spans = evidence.truth.spans
    for part in text.split("(from "):
        words = re.findall(r"\w+", part)
        names = evidence.truth.generated(words)
        if names and not re.search(r"\d others?\b", part):
            spans = [span for span in spans if not span.functions.isdisjoint(names)]
        for resource in filter(None, map(evidence.truth.resources.get, words)):
            spans = [span for span in spans if uses(span, resource)]
    return spans


def place_objection(evidence: Evidence, text: str, waits: list[Span]) -> str | None:
    for name in evidence.truth.generated(re.findall(r"\w+", text)):
        if not any(span.is_in(name) for span in waits):
            return f"no thread waited for that in {name}"
    return line_objection(evidence, text) if waits else "no thread waited for that"


def score_holders(evidence: Evidence, score: Score, claim: str, text: str,
                  waits: list[Span]) -> None:
    """The first function that the text names must be able to owe the most."""
    if not any(span.step and span.step.resource for span in waits):
        return  # a lock inside the kernel or the C library
    waiting = set(waits)
    debts = [debt for debt in evidence.truth.debts if debt.wait in waiting]
    words = re.findall(r"\w+", text)
    if not (names := evidence.truth.generated(words)):
        if "unknown" in text:
            score.declined("holder")
        return
    unknown_ns = sum(unknown_stack_ns(evidence, lock) for lock in evidence.outputs.locks)
    objection = holder_objection(evidence, words[0], debts, unknown_ns)
    for name in names:
        if not any(debt.holder.is_in(name) for debt in debts):
            objection = f"{name} held nothing during those waits"
    score.judge("holder", claim, objection)


def least_blocked_ns(evidence: Evidence, text: str, reason: str, waits: list[Span]) -> int:
    """A row must be whole if it names one step with one stack, and none of it counts as idle."""
    steps = [span for span in waits if span.step and not span.is_edge]
    if text.startswith("(") or reason in IDLE_REASONS or len({span.stacks for span in steps}) != 1 \
            or not steps[0].step or steps[0].step.name not in re.findall(r"\w+", text):
        return 0
    # Waits whose other end is unknown have a row of their own.
    if re.match(r"(pipe|socket unix socket) +in ", text):
        return 0
    tids = {tid for tid, thread in evidence.thread_of.items()
            if any(span.thread == thread for span in steps)}
    peerless_ns = sum(int(row["self"]) for row in evidence.outputs.resources["rows"]
                      if row["tid"] in tids and row["reason"] == reason
                      and row["resource"] in ("pipe", "unix socket"))
    return evidence.less_declined(evidence.sampling.blocked(reason, waits, steps), steps,
                                  "blocked").low - peerless_ns


def score_blocked_row(evidence: Evidence, score: Score, time: Range, text: str) -> None:
    waiting, _, holders = text.partition("held by")
    spans = spans_named(evidence, waiting)
    # A row that adds up several places names the largest, and says that there are more.
    whole = spans_named(evidence, waiting.partition(" in ")[0])
    least_share = 0.5 if "mostly" in waiting else 0 if "elsewhere" in waiting else 1
    reason = next((each for each in REASONS if text.lstrip("(").startswith(each)), None)
    if reason in DECLINED_REASONS:
        score.declined(KIND)
        return
    if reason:
        reasons = {reason}
    elif "idle" in text:
        reasons = IDLE_REASONS
    elif text.startswith("("):
        reasons = {"child", "thread join"}
    else:
        score.wrong(KIND, text, "the oracle cannot read it")
        return
    waits = [span for span in spans if reasons & span.reasons.keys()]
    here, most = (sum(evidence.sampling.blocked(each, some, []).high for each in reasons)
                  for some in (waits, whole))
    if least_share:
        most = min(most, int(here / least_share))
    least = least_blocked_ns(evidence, text, reason, waits) if reason else 0
    score.judge(KIND, f"{time} {text}",
                place_objection(evidence, waiting, waits) or misses(time, Range(least, most)))
    if holders and reason not in LOCK_KINDS:
        score.wrong("holder", text, "only a lock has a holder")
    elif holders and reason != "kernel lock":
        score_holders(evidence, score, text, holders, waits)


def score_kernel_row(evidence: Evidence, score: Score, time: Range, text: str) -> None:
    spans = spans_named(evidence, text)
    kernel_ns = most_kernel_ns(spans)
    most = kernel_ns + evidence.sampling.running_error(spans, kernel_ns)
    score.judge(KIND, f"{time} in the kernel: {text}", misses(time, Range(0, int(most))))


def score_head(evidence: Evidence, score: Score, first: str, second: str) -> None:
    truth, sampling = evidence.truth, evidence.sampling
    error = sampling.total_error(1)
    wall, totals = re.search(DURATION, first), TOTALS.fullmatch(second)
    if not wall or not totals:
        score.wrong(KIND, f"{first} {second}", "the oracle cannot read it")
        return
    objection = misses(parse_duration(wall[0]), truth.wall.widened(error, error))
    counts = {"threads": len(truth.timeline.lives),
              "processes": len(set(truth.timeline.pids.values()))}
    execs = sum(span.op is Op.EXEC for span in truth.spans)
    for number, noun in re.findall(r"(\d+) (threads|processes)", first):
        least = 0 if sampling.method == "timer" else counts[noun] - execs
        if not least <= int(number) <= counts[noun] + execs:
            objection = f"there were {counts[noun]} {noun}"
    score.judge(KIND, first, objection)
    error = sampling.total_error(len(truth.threads))
    for state, text in totals.groupdict().items():
        score_total(evidence, score, KIND, f"{state} {text}", state, parse_duration(text),
                    getattr(truth, state).widened(error, error), truth.spans)


def score_summary(evidence: Evidence, score: Score) -> None:
    head, *sections = evidence.outputs.summary.strip().split("\n\n")
    score_head(evidence, score, *[line for line in head.splitlines() if line[0] not in "! "][:2])
    for section in sections:
        # A detail that does not fit beside its row's name stands under it.
        title, *lines = re.sub(r"\n {12,}", "   ", section).splitlines()
        for line in lines:
            if title.startswith("RUNNING") and (row := RUNNING_ROW.fullmatch(line)):
                score_running_row(evidence, score, KIND, row, line_objection(evidence, line))
            elif not title.startswith(("RUNNING", "IN THE KERNEL", "BLOCKED")):
                break
            elif not (row := OTHER_ROW.fullmatch(line)):
                score.wrong(KIND, line, "the oracle cannot read it")
            elif row["text"].startswith(FILLERS):
                score.declined(KIND)
            elif title.startswith("BLOCKED"):
                score_blocked_row(evidence, score, parse_duration(row["time"]), row["text"])
            elif title.startswith("IN THE KERNEL"):
                score_kernel_row(evidence, score, parse_duration(row["time"], 2), row["text"])
            else:
                score.wrong(KIND, line, "the oracle cannot read it")
