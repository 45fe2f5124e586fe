"""What every scorer works from, and what several of them ask of it."""

import re
from collections import Counter
from collections.abc import Iterable

from .log import Stack
from .outputs import DECLINED_REASONS, RUNNABLE, RUNNING, Outputs
from .ranges import Range
from .sampling import Sampling
from .timeline import Span, ThreadId
from .truth import Truth

# Frames that stand for a stack, or a part of one, that hotwait says it did not see.
GAPS = ("[truncated]", "[unknown]", "[gap]")
FILLERS = ("[unsampled]", "[short waits]", "[kernel]", "[unseen tasks]")


def state_of(activity: str) -> str:
    return {RUNNING: "running", RUNNABLE: "runnable"}.get(activity, "blocked")


def can_be(span: Span, activity: str | None) -> bool:
    return activity in (None, RUNNING, RUNNABLE, *DECLINED_REASONS) or activity in span.reasons


class ClaimedStack:
    """The generated functions of a reported stack, and the gaps that it admits to among them."""

    def __init__(self, truth: Truth, frames: Iterable[str]) -> None:
        self.frames = tuple(frames)
        self.functions = truth.generated(self.frames)
        self.is_filler = any(frame in FILLERS for frame in self.frames)
        inner = max((i for i, frame in enumerate(self.frames) if frame in truth.functions),
                    default=-1)
        self.below = self.frames[inner + 1:]
        self.has_gap = (self.is_filler or not self.frames
                        or any(frame in GAPS for frame in self.frames))
        self._pattern = re.compile(".*" if self.is_filler or not self.frames else "".join(
            ".*" if frame in GAPS else f"<{frame}>" if frame in truth.functions else ""
            for frame in self.frames))
        self._fits: dict[frozenset[Stack], bool] = {}

    def fits(self, span: Span) -> bool:
        if span.stacks not in self._fits:
            self._fits[span.stacks] = any(
                self._pattern.fullmatch("".join(f"<{name}>" for name in stack))
                for stack in span.stacks)
        return self._fits[span.stacks]

    def __str__(self) -> str:
        return ";".join(self.frames)


class Evidence:
    def __init__(self, truth: Truth, outputs: Outputs, method: str, frequency: int | None) -> None:
        self.truth, self.outputs = truth, outputs
        self.running_samples = sum(sample.activity == RUNNING for sample in outputs.samples)
        self.sampling = Sampling(truth, method, frequency, self.running_samples)
        self.thread_of = {tid: thread for (_, tid), thread in truth.timeline.aliases.items()}
        self._stacks: dict[Stack, ClaimedStack] = {}
        # The time of each thread and state, and the part of it that lacks a stack or a reason.
        self.accounted: Counter[tuple[ThreadId, str]] = Counter()
        for row in outputs.report["rows"]:
            thread = truth.timeline.thread(row["pid"], row["tid"])
            self.accounted[thread, row["state"]] += row["self"]
        self.declined = self.accounted.copy()
        for sample in outputs.samples:
            if sample.tid in self.thread_of and not (self.stack(sample.frames).has_gap
                                                     or sample.activity in DECLINED_REASONS):
                key = self.thread_of[sample.tid], state_of(sample.activity)
                self.declined[key] -= sample.weight_ns
        # The timer method may miss a whole thread, and then says only that there were such tasks.
        self.missed = set(truth.threads) - {thread for thread, _ in self.accounted}

    def stack(self, frames: Iterable[str]) -> ClaimedStack:
        key = tuple(frames)
        if key not in self._stacks:
            self._stacks[key] = ClaimedStack(self.truth, key)
        return self._stacks[key]

    def most_ns(self, span: Span, activity: str | None) -> int:
        """How much of a span can be shown as this activity."""
        if activity == RUNNING:
            return span.running.high
        if activity is None:
            return span.wall_ns
        if activity == RUNNABLE:
            own, other = span.runnable, span.blocked
        elif activity in DECLINED_REASONS:
            own, other = span.blocked, span.runnable
        elif activity in span.reasons:
            own, other = span.reasons[activity], span.runnable
        else:
            return 0
        # Only bpf sees where in a wait the wake-up came.
        return own.high + (0 if self.sampling.has_exact_waits else other.high)

    def less_declined(self, allowed: Range, spans: Iterable[Span], state: str) -> Range:
        """An amount may fall short by what hotwait declined to place in the same threads."""
        threads = {span.thread for span in spans}
        missed = sum(getattr(span, state).high for thread in threads & self.missed
                     for span in self.truth.threads[thread])
        return allowed.widened(
            missed + sum(max(0, self.declined[thread, state]) for thread in threads), 0)


def misses(stated: Range, allowed: Range) -> str | None:
    """The objection to a rounded amount of time, if there is one."""
    if stated.low <= allowed.high and allowed.low <= stated.high:
        return None
    return f"it is not within {allowed}"
