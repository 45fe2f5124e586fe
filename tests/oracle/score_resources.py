"""Scores what each wait is said to have been on, and in which system call."""

import re

from .evidence import Evidence
from .timeline import Span
from .verdict import Score

FUTEX = r"futex\w*|restart_syscall"
SYSTEM_CALLS = {
    "mutex": FUTEX, "rwlock": FUTEX, "condition variable": FUTEX, "semaphore": FUTEX,
    "barrier": FUTEX, "thread join": FUTEX, "pipe": "read|write", "socket": "read|write",
    "poll": "p?poll|restart_syscall", "child": "wait(4|id)|clone3?", "signal": "pause",
    "sleep": r"(clock_)?nanosleep|p?select6?|p?poll|restart_syscall",
}
CHANNELS = {"pipe": "pipe", "unix": "socket"}


def resource_objection(evidence: Evidence, name: str, waits: list[Span]) -> str | None:
    used = [span.step.resource for span in waits if span.step and span.step.resource]
    used += [resource.guard for resource in used if resource.guard]
    word = re.split(r"[ +]", name)[0]
    if word in CHANNELS:
        return None if any(each.kind == CHANNELS[word] for each in used) else "it used none"
    if word in evidence.truth.resources:
        return None if any(each.name == word for each in used) else "it never waited for that"
    return None


def score_resources(evidence: Evidence, score: Score) -> None:
    truth = evidence.truth
    for row in evidence.outputs.resources["rows"]:
        reason, name, call = row["reason"], row["resource"], row["syscall"]
        if reason not in SYSTEM_CALLS:
            continue
        waits = [span for span in truth.threads[truth.timeline.thread(row["pid"], row["tid"])]
                 if reason in span.reasons]
        claim = f"thread {row['tid']} waited in {call} for {reason} {name}"
        if call == "[unknown]":
            score.declined("system call")
        else:
            score.judge("system call", claim,
                        None if re.fullmatch(SYSTEM_CALLS[reason], call) else "no step does that")
        if name == "[unknown]":
            score.declined("resource")
        elif name != "[none]":
            score.judge("resource", claim, resource_objection(evidence, name, waits))
