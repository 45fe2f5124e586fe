"""Scores each step of the critical path: what its thread did, and why the path came to it."""

from .evidence import Evidence
from .holds import lock_of
from .outputs import DECLINED_REASONS, RUNNABLE, RUNNING, Json
from .plan import Op
from .ranges import Range, in_ms, overlap
from .sampling import BPF_WAIT_UNIT_NS, stall_ns
from .score_samples import describe
from .timeline import Span, ThreadId
from .verdict import Score

KIND = "path step"
# A thread of the program always ends these waits.
ENDED_WITHIN = ("mutex", "rwlock", "condition variable", "semaphore", "barrier", "thread join",
                "pipe", "socket", "poll", "child")


def state_objection(evidence: Evidence, step: Json, thread: ThreadId, time: Range) -> str | None:
    sampling = evidence.sampling
    around = time.widened(sampling.lag_ns, sampling.lag_ns)
    spans = evidence.truth.during(thread, around)
    activity = {"running": RUNNING, "runnable": RUNNABLE}.get(step["state"],
                                                              step["reason"] or "unknown")
    possible_ns = sum(min(overlap(span.time, around), evidence.most_ns(span, activity))
                      for span in spans)
    if activity != RUNNING and possible_ns:
        possible_ns += stall_ns(spans)
    if step["duration_ns"] > possible_ns + BPF_WAIT_UNIT_NS + sampling.lag_ns:
        return f"that holds for {in_ms(possible_ns)} at most: {describe(spans, time)}"
    # Without bpf, a preempted thread is placed at its last sample, which score_samples judges.
    is_placed = step["state"] != "runnable" or sampling.has_exact_waits
    if is_placed and step["function"] in evidence.truth.functions \
            and not any(span.is_in(step["function"]) for span in spans):
        return describe(spans, time)
    return None


def can_wake(evidence: Evidence, waker: Span, woken: Span) -> bool:
    timeline = evidence.truth.timeline
    if timeline.births.get(woken.life) is waker and woken is timeline.lives[woken.life][0]:
        return True
    if woken.op is Op.JOIN and woken.value == waker.life and waker.is_edge:
        return True
    if woken.op in (Op.REAP, Op.AWAIT_STOP) and (waker.is_edge or "stopped" in waker.reasons) \
            and (not woken.value or timeline.pids[woken.value] == waker.thread[0]):
        return True
    if waker.op in (Op.STOP, Op.CONTINUE):
        return timeline.pids[waker.value] == woken.thread[0]
    # The thread that takes a stop signal wakes the others of its process, to stop them too.
    if waker.thread[0] == woken.thread[0] and "stopped" in waker.reasons.keys() & woken.reasons:
        return True
    if waker.step and woken.step and woken.reasons and (
            {waker.step.resource, lock_of(waker)} & {woken.step.resource, lock_of(woken)}) - {None}:
        return True
    # An exit or an exec kills the other threads, and the kernel and the C library have locks too.
    return "kernel lock" in woken.reasons and (waker.is_edge or waker.op is not Op.BURN)


def handover_objection(evidence: Evidence, before: ThreadId, after: ThreadId,
                       time_ns: int) -> str | None:
    sampling = evidence.sampling
    reach_ns = sampling.lag_ns + BPF_WAIT_UNIT_NS
    around = Range(time_ns - reach_ns, time_ns + reach_ns)
    woken = evidence.truth.during(after, around)
    if not sampling.has_exact_waits:
        # The wake-up lies somewhere in the wait, and these methods do not see where.
        around = Range(min([around.low, *(span.time.low for span in woken)]), around.high)
    wakers = evidence.truth.during(before, around)
    if any(can_wake(evidence, waker, span) for waker in wakers for span in woken):
        return None
    return (f"{describe(woken, around)}, and thread {before[1]} did not wake it: "
            f"{describe(wakers, around)}")


def score_path(evidence: Evidence, score: Score) -> None:
    origin_ns = evidence.outputs.report["recording"]["start_ns"]
    previous, is_inferred = None, False
    for step in evidence.outputs.path["steps"]:
        thread = evidence.truth.timeline.thread(step["pid"], step["tid"])
        start_ns = origin_ns + step["start_ns"]
        time = Range(start_ns, start_ns + step["duration_ns"])
        claim = (f"thread {step['tid']} at {start_ns}: {in_ms(step['duration_ns'])} "
                 f"{step['state']} ({step['reason']}) in {step['function']}")
        objection = None
        if not step["approximate"]:
            objection = state_objection(evidence, step, thread, time)
        if not objection and previous not in (None, thread) and not is_inferred:
            assert previous
            objection = handover_objection(evidence, previous, thread, start_ns)
        previous = thread
        is_inferred = step["approximate"] and not evidence.sampling.has_exact_waits
        is_dead_end = (step["state"] == "blocked" and step["reason"] in ENDED_WITHIN
                       and not step["unfollowed"] and not step["approximate"])
        if not objection and is_dead_end and evidence.sampling.has_exact_waits \
                and step["duration_ns"] > BPF_WAIT_UNIT_NS \
                and not any("stopped" in span.reasons
                            for span in evidence.truth.during(thread, time)):
            objection = "another thread of the program ended that wait, and the path is there"
        if objection:
            score.wrong(KIND, claim, objection)
        elif step["approximate"] or step["unfollowed"] or step["reason"] in DECLINED_REASONS:
            score.declined(KIND)
        else:
            score.right(KIND)
