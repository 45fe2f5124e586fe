"""Scores each sample's stack and reason by where its thread then was, and their sums."""

import re
from collections import Counter

from .evidence import GAPS, ClaimedStack, Evidence, can_be, state_of
from .log import Stack
from .outputs import DECLINED_REASONS, LOCK_KINDS, RUNNABLE, RUNNING, Sample
from .plan import Op
from .ranges import Range, in_ms, overlap
from .timeline import Span, ThreadId
from .verdict import Score, outside

# The C library's functions that the steps wait in, by the reasons for which they may be on a stack.
ENTRY_POINTS = {
    "mutex": r"pthread_mutex_(timed)?lock", "rwlock": r"pthread_rwlock_(timed)?(rd|wr)lock",
    "condition variable": r"pthread_cond_(timed)?wait", "semaphore": r"sem_(timed)?wait",
    "barrier": r"pthread_barrier_wait", "thread join": r"pthread_join", "child": r"wait(p?id|4)",
    "sleep": r"u?sleep|(clock_)?nanosleep|select",
}
NS_AFTER_EXIT = 1_000_000
OPS_THAT_LOCK_INSIDE = (Op.TAKE, Op.SPAWN, Op.FORK, Op.JOIN, Op.END_THREAD)
ENTRY_POINT = re.compile("_*(?:GI_+)?(?:{})(?:64)?(?:@.*)?".format("|".join(
    f"(?P<{reason.replace(' ', '_')}>{pattern})" for reason, pattern in ENTRY_POINTS.items())))


def foreign_objection(evidence: Evidence, stack: ClaimedStack) -> str | None:
    """What is impossible among the frames of the C library and of the runtime."""
    functions = evidence.truth.functions
    if not stack.functions:
        return None
    first = stack.frames.index(stack.functions[0])
    for frame in stack.frames[first:len(stack.frames) - len(stack.below)]:
        if frame not in functions and frame not in GAPS:
            return f"{frame} calls no generated function"
    leaf = functions[stack.functions[-1]]
    if stack.has_gap or not stack.below:
        return None
    if leaf.op in (Op.BURN, Op.CALLS) and stack.below[0] not in ("oracle_begin", "oracle_end",
                                                                 "write_mark"):
        return f"{leaf.name} does not call {stack.below[0]}"
    for frame in stack.below:
        if match := ENTRY_POINT.fullmatch(frame):
            reason = str(match.lastgroup).replace("_", " ")
            is_internal = reason in LOCK_KINDS and leaf.op in OPS_THAT_LOCK_INSIDE
            if reason != leaf.reason and not is_internal:
                return f"{leaf.name} does not lead to {frame}"
    return None


def candidates(evidence: Evidence, thread: ThreadId, sample: Sample) -> list[Span]:
    """The spans that a sample can describe."""
    sampling = evidence.sampling
    time = sample.time.widened(sampling.lag_ns, sampling.lag_ns)
    spans = evidence.truth.during(thread, time)
    if sample.activity == RUNNING and not sample.frames and not spans:
        # A thread still runs in the kernel for a moment after it has told its parent of its exit.
        spans = evidence.truth.during(thread, time.widened(NS_AFTER_EXIT, 0))
    if sample.activity == RUNNABLE and not sampling.has_exact_waits:
        # A preempted thread is documented to be placed at its last sample.
        budget_ns = 2 * sampling.running_unit_ns
        for span in reversed(evidence.truth.during(thread, Range(0, time.low))[:-1]):
            spans.append(span)
            if (budget_ns := budget_ns - span.cpu_ns) < 0:
                break
    return spans


def describe(spans: list[Span], time: Range) -> str:
    """Says which of the spans fills the most of this time."""
    if not spans:
        return "the thread did not exist"
    return f"it was in {max(spans, key=lambda span: overlap(span.time, time.widened(0, 1)))}"


def score_sample(evidence: Evidence, score: Score, thread: ThreadId, sample: Sample) -> None:
    stack = evidence.stack(sample.frames)
    # Time that no sample saw is written down where hotwait learns of it.
    spans = (evidence.truth.threads[thread] if stack.is_filler
             else candidates(evidence, thread, sample))
    fitting = spans if stack.is_filler else [span for span in spans if stack.fits(span)]
    claim = (f"thread {sample.tid} at {sample.time_ns}: {in_ms(sample.weight_ns)} "
             f"{sample.activity} in {stack}")
    time = sample.time
    if "hotwait" in sample.objects:
        score.wrong("stack", claim, "those frames are hotwait's own")
    elif objection := foreign_objection(evidence, stack) if fitting else describe(spans, time):
        score.wrong("stack", claim, objection)
    elif stack.has_gap:
        score.declined("stack")
    else:
        score.right("stack")

    if sample.activity in DECLINED_REASONS:
        score.declined("reason")
    elif state_of(sample.activity) == "blocked":
        spans = fitting or spans
        score.judge("reason", claim, None if any(can_be(span, sample.activity) for span in spans)
                    else describe(spans, time))


def score_amounts(evidence: Evidence, score: Score,
                  stated: Counter[tuple[ThreadId, Stack, str]]) -> None:
    """Also looks at what a thread certainly did, so that time which has gone missing shows."""
    truth, sampling = evidence.truth, evidence.sampling
    for span in truth.spans:
        if span.step and not span.is_edge:
            stack, = span.stacks
            if span.op in (Op.BURN, Op.READ_ZEROS):
                stated[span.thread, stack, RUNNING] += 0
            for reason, time in span.reasons.items():
                if time.low:
                    stated[span.thread, stack, reason] += 0
    for (thread, stack, activity), ns in stated.items():
        possibly = truth.by_stack.get((thread, stack), [])
        certainly = [span for span in possibly if len(span.stacks) == 1]
        if activity == RUNNING:
            allowed = sampling.running(possibly, certainly)
        elif activity != RUNNABLE:
            allowed = sampling.blocked(activity, possibly, certainly)
        elif sampling.has_exact_waits:
            allowed = sampling.runnable(possibly, certainly)
        else:
            continue
        claim = f"thread {thread[1]} {activity} in {';'.join(stack)}"
        if allowed.holds(ns):
            score.right("time in a stack")
        elif objection := outside(ns, evidence.less_declined(allowed, possibly,
                                                             state_of(activity))):
            score.wrong("time in a stack", claim, objection)
        else:
            score.declined("time in a stack")


def score_samples(evidence: Evidence, score: Score) -> None:
    stated: Counter[tuple[ThreadId, Stack, str]] = Counter()
    for sample in evidence.outputs.samples:
        if not (thread := evidence.thread_of.get(sample.tid)):
            continue  # score_threads judges those
        score_sample(evidence, score, thread, sample)
        stack = evidence.stack(sample.frames)
        if not stack.has_gap and sample.activity not in DECLINED_REASONS:
            stated[thread, stack.functions, sample.activity] += sample.weight_ns
    score_amounts(evidence, score, stated)
