"""Scores each lock of `hotwait locks`, its waiters and its holders."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from .evidence import Evidence, can_be
from .holds import Debt, lock_of, owed
from .outputs import DECLINED_REASONS, LOCK_KINDS, Json
from .plan import Op, Resource
from .ranges import Range, in_ms
from .sampling import random_error
from .timeline import Span
from .verdict import Score, outside

# The smallest sizes among the C libraries, which all keep their futex words within these bytes.
SIZES = {"mutex": 24, "rwlock": 32, "condition variable": 48, "semaphore": 16, "barrier": 20}


def resource_at(evidence: Evidence, pid: int, address: int) -> Resource | None:
    for span in evidence.truth.spans:
        if span.step and (resource := span.step.resource) and span.thread[0] == pid \
                and 0 <= address - span.value < SIZES.get(resource.kind, 0):
            return resource
    return None


def uses(span: Span, resource: Resource) -> bool:
    return bool(span.step) and resource in (span.step and span.step.resource, lock_of(span))


def allowed_debt(evidence: Evidence, debts: Sequence[Debt], unknown_ns: int,
                 is_sampled: bool) -> Range:
    """What may be put down to the holders of these debts. Their stacks come from samples."""
    sampling, time = evidence.sampling, owed(debts)
    waits = list({debt.wait for debt in debts})
    error = sampling.waiting_error(waits, time.high)
    waiters = len({wait.thread for wait in waits})
    if not sampling.has_exact_waits:
        # A change of hands is noticed at the next look.
        error += random_error(sampling.period_ns * waiters, 0)
    if is_sampled:
        holders = list({debt.holder for debt in debts})
        running_ns = sum(span.running.high for span in holders)
        error += waiters * max(sampling.running_error(holders, running_ns),
                               sampling.waiting_error(holders, time.high))
    return evidence.less_declined(time.widened(error + unknown_ns, error), waits, "blocked")


def holder_objection(evidence: Evidence, name: str, debts: Sequence[Debt],
                     unknown_ns: int) -> str | None:
    """Why this function cannot be the one that the waits of these debts are mainly put down to."""
    if not debts:
        return "nobody held a lock during those waits"
    if name not in evidence.truth.functions:
        return None
    if not (own := [debt for debt in debts if debt.holder.is_in(name)]):
        return f"{name} held nothing during those waits"
    most = allowed_debt(evidence, own, 0, True).high
    rivals = defaultdict(list)
    for debt in debts:
        if debt.holder.step and not debt.holder.is_in(name):
            rivals[debt.holder.step.name].append(debt)
    for rival, theirs in rivals.items():
        if (least := allowed_debt(evidence, theirs, unknown_ns, True).low) > most:
            return f"{name} owes at most {in_ms(most)}, and {rival} at least {in_ms(least)}"
    return None


def unknown_holder_ns(lock: Json) -> int:
    return sum(each["wait_ns"] for each in lock.get("holder_threads", []) if each["tid"] is None)


def unknown_stack_ns(evidence: Evidence, lock: Json) -> int:
    return sum(each["wait_ns"] for each in lock["holders"]
               if evidence.stack(each["stack"] or []).has_gap)


def score_holder_threads(evidence: Evidence, score: Score, lock: Json, debts: list[Debt]) -> None:
    stated: dict[tuple[int, int], int] = defaultdict(int)
    for holder in lock.get("holder_threads", []):
        if holder["tid"] is None:
            score.declined("holder")
        else:
            thread = evidence.truth.timeline.thread(holder["pid"], holder["tid"])
            stated[thread] += holder["wait_ns"]
    for thread, ns in stated.items():
        own = [debt for debt in debts if debt.holder.thread == thread]
        allowed = allowed_debt(evidence, own, unknown_holder_ns(lock), False)
        score.judge("holder", f"thread {thread[1]} owes {in_ms(ns)} of {lock['name']}",
                    outside(ns, allowed) if own else "it never held it while another waited")


def score_holder_stacks(evidence: Evidence, score: Score, lock: Json, debts: list[Debt]) -> None:
    for holder in lock["holders"]:
        stack, activity = evidence.stack(holder["stack"] or []), holder["activity"]
        if stack.is_filler or stack.frames in ((), ("[unknown]",)):
            score.declined("holder")
            continue
        claim = f"{in_ms(holder['wait_ns'])} of {lock['name']} held by {stack} ({activity})"
        own = [debt for debt in debts if stack.fits(debt.holder)]
        if not own:
            score.wrong("holder", claim, "nobody held it there while another waited")
        elif not any(can_be(debt.holder, activity) for debt in own):
            score.wrong("holder", claim, "the holder did not do that there")
        else:
            own = [replace(debt, ns=Range(0, min(debt.ns.high,
                                                 evidence.most_ns(debt.holder, activity))))
                   for debt in own]
            most = allowed_debt(evidence, own, 0, True).high
            score.judge("holder", claim, outside(holder["wait_ns"], Range(0, most)))


def lock_objection(evidence: Evidence, lock: Json, resource: Resource | None,
                   waits: list[Span]) -> str | None:
    kind = lock["kind"]
    if resource and resource.kind != kind:
        return f"that is the {resource.kind} {resource.name}"
    named = {word for word in re.findall(r"\w+", lock["name"]) if word in evidence.truth.resources}
    if named - ({resource.name} if resource else set()):
        return f"that address is in {resource.name if resource else 'none of its resources'}"
    for waiter in lock["waiters"]:
        stack = evidence.stack(waiter["stack"] or [])
        if not (own := [span for span in waits if stack.fits(span)]):
            return f"nobody waited for it in {stack}"
        if objection := outside(waiter["wait_ns"], evidence.sampling.blocked(kind, own, [])):
            return f"of the waits in {stack}, {objection}"
    if lock["threads"] > len({span.life for span in waits}):
        return f"fewer than {lock['threads']} threads waited for it"
    longest = max(waits, key=lambda span: span.wall_ns, default=None)
    if longest and lock["longest_ns"] > longest.wall_ns + evidence.sampling.waiting_error(
            [longest], longest.wall_ns):
        return f"no wait took {in_ms(lock['longest_ns'])}"
    # musl waits for a condition variable or a barrier on a word in some thread's stack.
    certainly = [span for span in waits if span.thread[0] == lock["pid"] and resource
                 and kind in LOCK_KINDS]
    return outside(lock["wait_ns"], evidence.less_declined(
        evidence.sampling.blocked(kind, waits, certainly), certainly, "blocked"))


def score_lock(evidence: Evidence, score: Score, lock: Json) -> None:
    kind = lock["kind"]
    claim = f"{kind} {lock['name']}, waited for {in_ms(lock['wait_ns'])}"
    has_holders = (any(each["stack"] for each in lock["holders"])
                   or any(each["tid"] for each in lock.get("holder_threads", [])))
    if kind not in LOCK_KINDS and (lock["contention"] or has_holders):
        score.wrong("lock", claim, "only a lock is contended or held")
        return
    if kind in DECLINED_REASONS:
        score.declined("lock")
        return
    resource = None
    if kind != "kernel lock" and lock["address"]:
        resource = resource_at(evidence, lock["pid"], int(lock["address"], 16))
    waits = [span for span in evidence.truth.spans if kind in span.reasons]
    if resource:
        waits = [span for span in waits if uses(span, resource)]
    elif kind in ("mutex", "rwlock"):
        # It is none of the program's, and so must be the C library's own.
        waits = [span for span in waits if span.op not in (Op.LOCK, Op.READ_LOCK)]
    score.judge("lock", claim, lock_objection(evidence, lock, resource, waits))
    # The log does not see who holds the locks inside the kernel and the C library.
    if resource and resource.kind in LOCK_KINDS:
        debts = [debt for debt in evidence.truth.debts if debt.lock is resource]
        score_holder_threads(evidence, score, lock, debts)
        score_holder_stacks(evidence, score, lock, debts)
        score.tally("holders declined", unknown_holder_ns(lock), lock["wait_ns"])


def score_locks(evidence: Evidence, score: Score) -> None:
    for lock in evidence.outputs.locks:
        score_lock(evidence, score, lock)
