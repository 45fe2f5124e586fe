"""Who held each lock when, and so who owes which part of each wait."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from .plan import Op, Resource
from .ranges import Range, overlap
from .timeline import Span, Timeline


@dataclass
class Hold:
    spans: list[Span]  # from the step that took the lock to the one that released it
    is_reader: bool

    @property
    def certain(self) -> Range:
        return Range(self.spans[0].time.high, self.spans[-1].time.low)

    def excludes(self, other: "Hold") -> bool:
        return other is not self and not (self.is_reader and other.is_reader)

    def possible(self, others: list["Hold"]) -> Range:
        """The lock was taken somewhere in the first step, but not before its last holder let go."""
        taken, released = self.spans[0].time, self.spans[-1].time
        rivals = [other.certain for other in others if self.excludes(other)]
        before = [each.high for each in rivals if each.high < taken.high]
        after = [each.low for each in rivals if each.low > released.low]
        return Range(max([taken.low, *before]), min([released.high, *after]))


@dataclass
class Debt:
    """A stretch in which one span waited for a lock while another span's thread held it."""

    lock: Resource
    wait: Span
    holder: Span
    ns: Range  # readers owe the same time together, so none of them certainly owes any


def lock_of(span: Span) -> Resource | None:
    """The lock that a span takes or releases. A wait on a condition variable does both."""
    resource = span.step.resource if span.step else None
    if resource and span.op is Op.TAKE:
        return resource.guard
    return resource if span.op in (Op.LOCK, Op.READ_LOCK, Op.UNLOCK) else None


def find_holds(timeline: Timeline) -> dict[Resource, list[Hold]]:
    holds = defaultdict(list)
    for spans in timeline.lives.values():
        taken_at: dict[Resource, int] = {}
        for i, span in enumerate(spans):
            if not (lock := lock_of(span)):
                continue
            if span.op in (Op.UNLOCK, Op.TAKE):
                held = spans[taken_at[lock]:i + 1]
                holds[lock].append(Hold(held, held[0].op is Op.READ_LOCK))
            taken_at[lock] = i
    return holds


def find_debts(timeline: Timeline) -> Iterator[Debt]:
    for lock, holds in find_holds(timeline).items():
        waits = [hold.spans[0] for hold in holds if lock.kind in hold.spans[0].reasons]
        for hold in holds:
            possible = hold.possible(holds)
            for wait in waits:
                if wait.life == hold.spans[0].life or not overlap(wait.time, possible):
                    continue
                for span in hold.spans:
                    if high := overlap(wait.time, possible, span.time):
                        low = overlap(wait.time, hold.certain, span.time) - span.width_ns
                        yield Debt(lock, wait, span, Range(0 if hold.is_reader else low, high))


def owed(debts: Iterable[Debt]) -> Range:
    """The sum of these debts, less the parts of their waits that may not have been blocked."""
    certain: dict[Span, int] = {}
    high = 0
    for debt in debts:
        wait = debt.wait
        doubt = wait.wall_ns - wait.reasons[debt.lock.kind].low
        certain[wait] = certain.get(wait, -doubt) + debt.ns.low
        high += debt.ns.high
    return Range(sum(max(0, ns) for ns in certain.values()), high)
