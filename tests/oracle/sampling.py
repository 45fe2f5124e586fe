"""How far a sampled amount may lie from the truth, from what each method documents of itself."""

import functools
import math
from collections.abc import Sequence

from .plan import Op
from .ranges import MS, NOTHING, Range, total
from .timeline import Span
from .truth import Truth

# A fair sampler passes a tolerance with a probability under e^-14, about one in a million.
SURPRISE = 14
DEFAULT_HZ = {"bpf": 999, "perf": 999, "timer": 499}
PERIOD_SPREAD = 9 / 8
# The weight of a short wait under bpf: 16 us, doubled a few times by a burst of them.
BPF_WAIT_UNIT_NS = 256_000
# perf looks at blocked threads about once a millisecond. It may miss a wait of a few of these.
PERF_POLL_NS = MS
PERF_MISSED_WAIT_NS = 5 * MS
# A virtual CPU can stall in a context switch. The clock of the thread that comes in has started by
# then, though it does not run yet. That is rare, so a claim is allowed one such stall.
LONGEST_STALL_NS = 5 * MS
# A loop without system calls is in the kernel only when it is interrupted or preempted.
INTERRUPTED_SHARE = 0.2


def stall_ns(spans: Sequence[Span]) -> int:
    """How much of these spans' CPU time may really have been a wait."""
    return min(LONGEST_STALL_NS, max((span.cpu_ns for span in spans if span.switches), default=0))


def most_kernel_ns(spans: Sequence[Span]) -> int:
    return int(sum(span.running.high - (span.op is Op.BURN) * span.running.low
                   * (1 - INTERRUPTED_SHARE) for span in spans))


def random_error(unit_ns: float, truth_ns: float) -> float:
    """For samples at independent moments, by Bernstein's inequality."""
    return math.sqrt(2 * SURPRISE * truth_ns * unit_ns) + 2 / 3 * SURPRISE * unit_ns


def periodic_error(period_ns: float, truth_ns: float, stretches: int) -> float:
    """A regular clock is off by under a period in each stretch. Hoeffding's bound adds those up."""
    periods = min(stretches, math.sqrt(SURPRISE * stretches / 2)) + 1
    return min(periods * period_ns, random_error(period_ns, truth_ns))


class Sampling:
    def __init__(self, truth: Truth, method: str, frequency: int | None, samples: int) -> None:
        self.truth, self.method = truth, method
        self.period_ns = int(1e9 / (frequency or DEFAULT_HZ[method]) * PERIOD_SPREAD)
        self.has_exact_waits = method == "bpf"
        # A recorder that polls sees nothing while it waits for a CPU itself.
        self.blind_ns = 0 if self.has_exact_waits else truth.recorder_queued_ns
        # How far a sample's time may lie from the moment that it describes.
        self.lag_ns = 2 * self.period_ns + self.blind_ns if method == "timer" else 0
        self.running_unit_ns = self.period_ns
        if method == "timer":
            cpu_ns = sum(span.cpu_ns for span in truth.spans)
            self.running_unit_ns = max(self.period_ns, cpu_ns // max(samples, 1))
        self._missable = {thread: sum(span.blocked.high for span in spans
                                      if span.blocked.low < PERF_MISSED_WAIT_NS * span.blocks
                                      and not span.is_edge)
                          for thread, spans in truth.threads.items()}
        self._runnable = {thread: sum(span.queued_ns for span in spans)
                          for thread, spans in truth.threads.items()}

    def total_error(self, threads: int) -> int:
        """Totals are counted. The timer method only learns late of a thread's start and end."""
        return threads * self.lag_ns

    def split_doubt_ns(self, spans: Sequence[Span]) -> int:
        return 0 if self.has_exact_waits else sum(span.queued_ns for span in spans)

    def running_error(self, spans: Sequence[Span], truth_ns: int) -> float:
        if self.method == "timer":
            return random_error(self.running_unit_ns, truth_ns)
        return periodic_error(self.period_ns, truth_ns, sum(span.switches + 1 for span in spans))

    def waiting_error(self, spans: Sequence[Span], truth_ns: int) -> float:
        waits = sum(max(span.switches, 1) for span in spans)
        if self.has_exact_waits:
            return periodic_error(BPF_WAIT_UNIT_NS, truth_ns, waits)
        threads = {span.thread for span in spans}
        # Both know only a thread's total of waiting for a CPU, and estimate each wait's part of it.
        error = sum(self._runnable[thread] + self.blind_ns for thread in threads)
        if self.method == "timer":
            return error + periodic_error(2 * self.period_ns, truth_ns, 2 * waits)
        missable_ns = sum(self._missable[thread] for thread in threads)
        return error + min(missable_ns, random_error(PERF_POLL_NS, missable_ns))

    def running(self, possibly: Sequence[Span], certainly: Sequence[Span]) -> Range:
        """What may be shown as the running time of a place, given the spans that lie in it."""
        time = Range(sum(span.running.low for span in certainly),
                     sum(span.running.high for span in possibly))
        error = self.running_error(possibly, time.high)
        return time.widened(error + stall_ns(certainly), error)

    @functools.cached_property
    def foreign_running(self) -> Range:
        """What may be shown for a function of the C library, the runtime or the kernel."""
        most_ns = most_kernel_ns(self.truth.spans)
        return NOTHING.widened(0, most_ns + self.running_error(self.truth.spans, most_ns))

    def blocked(self, reason: str, possibly: Sequence[Span], certainly: Sequence[Span]) -> Range:
        possibly = [span for span in possibly if reason in span.reasons]
        time = Range(total(span.reasons.get(reason, NOTHING) for span in certainly).low,
                     total(span.reasons[reason] for span in possibly).high)
        error = self.waiting_error(possibly, time.high) if possibly else 0
        return time.widened(error, error + stall_ns(possibly))

    def runnable(self, possibly: Sequence[Span], certainly: Sequence[Span]) -> Range:
        time = Range(sum(span.runnable.low for span in certainly),
                     sum(span.runnable.high for span in possibly))
        error = self.waiting_error(possibly, time.high)
        return time.widened(error, error + stall_ns(possibly))
