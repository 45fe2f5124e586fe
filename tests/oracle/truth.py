"""All that the log says of one run, indexed for the scorers."""

from bisect import bisect_left
from collections import defaultdict

from .holds import find_debts
from .log import Log, Stack
from .plan import Plan
from .ranges import Range, total
from .states import States
from .timeline import Span, ThreadId, Timeline


class Truth:
    def __init__(self, plan: Plan, log: Log) -> None:
        self.timeline = timeline = Timeline(plan, log)
        self.spans = timeline.spans
        self.functions = timeline.functions
        self.resources = {resource.name: resource for resource in plan.resources}
        self.recorder_queued_ns = log.recorder_queued_ns
        states = States(timeline, log.recorder_queued_ns)
        self.threads: dict[ThreadId, list[Span]] = defaultdict(list)
        self.by_stack: dict[tuple[ThreadId, Stack], list[Span]] = defaultdict(list)
        for span in self.spans:
            states.bound(span)
            self.threads[span.thread].append(span)
            for stack in span.stacks:
                self.by_stack[span.thread, stack].append(span)
        self._lives: dict[ThreadId, list[list[Span]]] = defaultdict(list)
        for spans in timeline.lives.values():
            self._lives[spans[0].thread].append(spans)
        self.debts = list(find_debts(timeline))
        self.running = total(span.running for span in self.spans)
        self.runnable = total(span.runnable for span in self.spans)
        self.blocked = total(span.blocked for span in self.spans)
        times = [mark.time_ns for mark in log.marks]
        self.wall = Range(max(times) - min(times), log.run.high - log.run.low)

    def during(self, thread: ThreadId, time: Range) -> list[Span]:
        """The spans of a thread that touch this stretch of time."""
        found = []
        for spans in self._lives[thread]:
            i = bisect_left(spans, time.low, key=lambda span: span.time.high)
            while i < len(spans) and spans[i].time.low <= time.high:
                found.append(spans[i])
                i += 1
        return found

    def generated(self, names: list[str] | Stack) -> Stack:
        return tuple(name for name in names if name in self.functions)
