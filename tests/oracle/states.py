"""Bounds how long each span ran, waited for a CPU and was blocked, and for which reasons.

The thread's CPU clock and its time in run queues are counted. The rest of a span is blocked time,
unless a hypervisor took it or a tracer had stopped the thread. So it is certainly blocked time only
up to the event that ended the wait.
"""

from collections import defaultdict

from .plan import Op, Resource
from .ranges import MS, Range, overlap
from .timeline import Span, Timeline

# The scheduler's clock and a tracepoint place one context switch at slightly different times.
SWITCH_NS = 30_000
# No mark sees an exit. This is far more CPU time than that of a small process takes.
EXIT_CPU_NS = 5 * MS

KERNEL_REASONS = ("kernel lock", "page fault", "disk")
WAKING_OPS = (Op.UNLOCK, Op.GIVE, Op.MEET, Op.LINGER)


def incidental_reasons(span: Span) -> tuple[str, ...]:
    """What the kernel or the C library can make this span wait for, beside its own purpose."""
    if span.op in (Op.SPAWN, Op.FORK):
        return (*KERNEL_REASONS, "mutex", "rwlock")
    if span.is_edge or span.op is Op.JOIN:
        return (*KERNEL_REASONS, "mutex")
    resource = span.step.resource if span.step else None
    if span.faults or span.op is Op.REAP or (resource and resource.kind in ("pipe", "socket")):
        return KERNEL_REASONS
    return ()


class States:
    def __init__(self, timeline: Timeline, recorder_queued_ns: int) -> None:
        self.timeline = timeline
        self.held_up_ns = recorder_queued_ns + 2 * max(span.queued_ns for span in timeline.spans)
        self.wakers: dict[Resource, list[Span]] = defaultdict(list)
        self.stops: dict[int, list[tuple[Range, Range]]] = defaultdict(list)
        for spans in timeline.lives.values():
            self._index(spans)

    def _index(self, spans: list[Span]) -> None:
        """Notes who wakes whom, and when each process possibly and certainly stood stopped."""
        stopped: dict[int, int] = {}
        sent: dict[int, int] = {}
        for span in spans:
            if span.op in WAKING_OPS and span.step and span.step.resource:
                self.wakers[span.step.resource].append(span)
            elif span.op is Op.TAKE and span.step and span.step.resource:
                if guard := span.step.resource.guard:
                    self.wakers[guard].append(span)
            elif span.op is Op.STOP:
                sent[span.value] = span.time.low
            elif span.op is Op.AWAIT_STOP:
                stopped[span.value] = span.time.high
            elif span.op is Op.CONTINUE:
                self.stops[self.timeline.pids[span.value]].append(
                    (Range(sent[span.value], span.time.high),
                     Range(stopped.get(span.value, span.time.low), span.time.low)))

    def _needed_ns(self, span: Span) -> int:
        """From the start of a wait until the start of the last event that may have ended it."""
        assert span.step
        if span.op is Op.SLEEP:
            return span.step.sleep_ns
        if span.op in (Op.JOIN, Op.REAP):
            times = [self.timeline.lives[span.value][-1].time.low]
        elif span.step.resource:
            times = [waker.time.low for waker in self.wakers[span.step.resource]
                     if waker.life != span.life]
        else:
            times = []
        return max((time for time in times if span.time.holds(time)),
                   default=span.time.low) - span.time.low

    def _bound_open(self, span: Span) -> None:
        """A thread that ends by itself blocks only on locks, whose holders may lack a CPU."""
        alive_ns = span.wall_ns
        if not span.step:
            alive_ns = min(alive_ns, EXIT_CPU_NS + self.held_up_ns)
        span.running = Range(0, min(alive_ns, EXIT_CPU_NS))
        span.runnable = Range(0, span.wall_ns)
        span.blocked = Range(0, alive_ns)
        reasons = [*incidental_reasons(span)]
        if span.step and span.step.reason:
            reasons.append(span.step.reason)
        span.reasons = dict.fromkeys(reasons, span.blocked)
        if stopped := self._stopped(span).high:
            span.reasons["stopped"] = Range(0, stopped)
            span.blocked = Range(0, min(span.wall_ns, alive_ns + stopped))

    def _stopped(self, span: Span) -> Range:
        stops = self.stops[span.thread[0]] if span.blocks else []
        return Range(sum(overlap(span.time, certain) for _, certain in stops),
                     sum(overlap(span.time, possible) for possible, _ in stops))

    def _bound_blocked(self, span: Span, rest_ns: int) -> None:
        stopped, incidental = self._stopped(span), incidental_reasons(span)
        low, high = 0, rest_ns if incidental else 0
        if span.step and span.step.reason:
            needed_ns = self._needed_ns(span)
            is_plain_sleep = span.op is Op.SLEEP and span.switches == 1
            low = max(0, needed_ns - span.cpu_ns - (0 if is_plain_sleep else span.queued_ns))
            # Linux 6.18 sometimes counts blocked time as queued, which leaves too small a rest.
            is_in_doubt = rest_ns < needed_ns or span.op is Op.AWAIT_STOP
            high = span.wall_ns if is_in_doubt else rest_ns
            span.reasons[span.step.reason] = Range(max(0, low - stopped.high), high - stopped.low)
            if span.step.resource and span.step.resource.guard:
                span.reasons["mutex"] = Range(0, span.wall_ns - needed_ns)
        elif span.step and span.step.resource and span.step.resource.guard:
            # To signal, the C library may wait for earlier waiters to leave.
            high = rest_ns
            span.reasons["condition variable"] = Range(0, high)
        for reason in incidental:
            span.reasons.setdefault(reason, Range(0, high - low))
        if stopped.high:
            span.reasons["stopped"] = Range(0 if span.is_edge else stopped.low, stopped.high)
            low, high = max(low, span.reasons["stopped"].low), min(span.wall_ns,
                                                                   high + stopped.high)
        span.blocked = Range(low, high)

    def bound(self, span: Span) -> None:
        if span.is_open:
            self._bound_open(span)
            return
        rest_ns = max(0, span.wall_ns - span.cpu_ns - span.queued_ns)
        if span.blocks:
            self._bound_blocked(span, rest_ns)
        # On an idle CPU, a thread's clock starts at its wake-up, and so includes the latency.
        # The first thread's counters also hold what it did before its exec.
        is_launch = span.time.low == self.timeline.run.low
        is_counted = not is_launch and (span.op in (Op.BURN, Op.READ_ZEROS)
                                        or not (span.blocks or span.is_edge))
        running = Range(span.cpu_ns if is_counted else 0,
                        span.cpu_ns + (0 if is_launch else max(0, rest_ns - span.blocked.low)))
        queued_ns = min(span.queued_ns, span.wall_ns - span.cpu_ns - span.blocked.high)
        runnable = Range(0 if is_launch else queued_ns,
                         span.wall_ns - running.low - span.blocked.low)
        fuzz = span.width_ns + span.switches * SWITCH_NS
        span.running, span.runnable = running.widened(fuzz, fuzz), runnable.widened(fuzz, fuzz)
        if span.reasons:
            span.blocked = span.blocked.widened(fuzz, fuzz)
            span.reasons = {reason: time.widened(fuzz, fuzz)
                            for reason, time in span.reasons.items()}
