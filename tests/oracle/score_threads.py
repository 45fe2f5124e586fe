"""Scores each thread's totals, and the time that is put down to the kernel."""

from collections import Counter

from .evidence import Evidence, misses
from .plan import Op
from .ranges import NOTHING, Range, in_ms, total
from .sampling import most_kernel_ns, stall_ns
from .timeline import Span, ThreadId
from .verdict import Score, outside

KIND = "thread total"
STATES = ("running", "runnable", "blocked")


def score_total(evidence: Evidence, score: Score, kind: str, claim: str, state: str, stated: Range,
                allowed: Range, spans: list[Span]) -> None:
    """Without bpf, the split into blocked and waiting for a CPU is in part an estimate."""
    objection = misses(stated, allowed)
    doubt_ns = 0 if state == "running" else evidence.sampling.split_doubt_ns(spans)
    if objection and not misses(stated, allowed.widened(doubt_ns, doubt_ns)):
        score.declined(kind)
    else:
        score.judge(kind, claim, objection)


def off_cpu(span: Span) -> Range:
    least_ns = 0 if span.is_edge else span.wall_ns - span.running.high - span.width_ns
    return Range(max(0, least_ns), span.wall_ns - span.running.low)


def score_thread(evidence: Evidence, score: Score, thread: ThreadId, spans: list[Span]) -> None:
    sampling = evidence.sampling
    error = sampling.total_error(1)
    for state in STATES:
        allowed = total(getattr(span, state) for span in spans).widened(error, error)
        # Rows are made of whole samples.
        if state == "running":
            rounding = sampling.running_error(spans, allowed.high)
            allowed = allowed.widened(rounding + stall_ns(spans), rounding)
        elif sampling.has_exact_waits:
            rounding = sampling.waiting_error(spans, allowed.high)
            allowed = allowed.widened(rounding, rounding + stall_ns(spans))
        ns = evidence.accounted[thread, state]
        score_total(evidence, score, KIND, f"thread {thread[1]} {state} for {in_ms(ns)}", state,
                    Range(ns, ns), allowed, spans)
    if not sampling.has_exact_waits:
        ns = evidence.accounted[thread, "runnable"] + evidence.accounted[thread, "blocked"]
        allowed = total(map(off_cpu, spans)).widened(error, error + stall_ns(spans))
        score.judge(KIND, f"thread {thread[1]} off the CPU", outside(ns, allowed))


def score_totals(evidence: Evidence, score: Score) -> None:
    truth, sampling = evidence.truth, evidence.sampling
    for thread, spans in truth.threads.items():
        if thread in evidence.missed and sampling.method == "timer":
            score.declined(KIND)
        else:
            score_thread(evidence, score, thread, spans)
    error = sampling.total_error(len(truth.threads))
    for state in STATES:
        ns = evidence.outputs.report["recording"][f"{state}_ns"]
        score_total(evidence, score, KIND, f"all threads {state} for {in_ms(ns)}", state,
                    Range(ns, ns), getattr(truth, state).widened(error, error), truth.spans)


def score_strangers(evidence: Evidence, score: Score) -> None:
    for row in evidence.outputs.report["rows"]:
        thread = evidence.truth.timeline.thread(row["pid"], row["tid"])
        # Thread 0 stands for the tasks that the timer method missed.
        if thread not in evidence.truth.threads and row["tid"] and row["self"]:
            score.wrong(KIND, f"{in_ms(row['self'])} in {row['symbol']} of {thread}",
                        "the program had no such thread")


def score_kernel_filler(evidence: Evidence, score: Score) -> None:
    """`[kernel]` has no stack, but it does say where the time went."""
    stated: Counter[ThreadId] = Counter()
    for row in evidence.outputs.report["rows"]:
        if row["symbol"] == "[kernel]" and row["state"] == "running":
            stated[evidence.truth.timeline.thread(row["pid"], row["tid"])] += row["self"]
    groups = [[thread] for thread in stated] + [list(stated)] * (len(stated) > 1)
    for threads in groups:
        spans = [span for thread in threads for span in evidence.truth.threads.get(thread, [])]
        kernel_ns = most_kernel_ns(spans)
        allowed = NOTHING.widened(0, kernel_ns + evidence.sampling.running_error(
            [span for span in spans if span.op is not Op.BURN], kernel_ns))
        score.judge("table row", f"[kernel] in {len(threads)} threads from {threads[0][1]}",
                    outside(sum(stated[thread] for thread in threads), allowed))


def score_threads(evidence: Evidence, score: Score) -> None:
    score_totals(evidence, score)
    score_strangers(evidence, score)
    score_kernel_filler(evidence, score)
    score.tally("time declined", sum(max(0, ns) for ns in evidence.declined.values()),
                sum(evidence.accounted.values()))
