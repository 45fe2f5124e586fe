"""Cuts each thread's life into spans, at the marks of the log."""

import functools
from collections import defaultdict
from dataclasses import dataclass, field

from .log import Kind, Log, Mark, Stack
from .plan import Function, Op, Plan
from .ranges import NOTHING, Range

ThreadId = tuple[int, int]  # pid and tid


@dataclass(eq=False)
class Span:
    """A step, the way from one step to the next, or what lies before or after all marks."""

    life: int
    thread: ThreadId
    time: Range  # no shorter than it really was
    stacks: frozenset[Stack]  # the thread was in one of these throughout
    step: Function | None = None
    value: int = 0
    is_edge: bool = False  # it holds the start or the end of a thread or of an image
    is_open: bool = False  # no mark ends it, so the counters below are unknown
    cpu_ns: int = 0
    queued_ns: int = 0
    blocks: int = 0
    switches: int = 0
    faults: int = 0
    width_ns: int = 0  # how long it took to read the counters
    # states.py works these out.
    running: Range = NOTHING
    runnable: Range = NOTHING
    blocked: Range = NOTHING
    reasons: dict[str, Range] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.op = self.step.op if self.step else None
        self.functions = functions_of(self.stacks)

    @property
    def wall_ns(self) -> int:
        return self.time.high - self.time.low

    def is_in(self, function: str) -> bool:
        return function in self.functions

    def __str__(self) -> str:
        deepest = max(self.stacks, key=len)
        place = ";".join(deepest)
        return f"{'step' if self.step else 'near'} {place} ({'/'.join(self.reasons) or 'no wait'})"


@functools.lru_cache(maxsize=4096)
def functions_of(stacks: frozenset[Stack]) -> frozenset[str]:
    return frozenset(function for stack in stacks for function in stack)


@functools.lru_cache(maxsize=4096)
def on_the_way(before: Stack, after: Stack) -> frozenset[Stack]:
    """The stacks that a thread passes through as it returns from one and calls into the other."""
    # A loop can return from a function and call it again, but never from the root.
    least = 1 if before and before[:1] == after[:1] else 0
    return frozenset(stack[:depth] for stack in (before, after)
                     for depth in range(least, len(stack) + 1))


class Timeline:
    def __init__(self, plan: Plan, log: Log) -> None:
        self.run = log.run
        self.functions = {function.name: function for function in plan.functions}
        marks: dict[int, list[Mark]] = defaultdict(list)
        for mark in log.marks:
            marks[mark.life].append(mark)
        # A thread that execs takes over the id of its process's first thread. The two count as one.
        self.aliases = {(each[0].pid, each[0].tid): (each[-1].pid, each[-1].tid)
                        for each in marks.values()}
        self.lives = {life: [self._between(*pair) for pair in zip(each, each[1:])]
                      for life, each in marks.items()}
        steps = [span for spans in self.lives.values() for span in spans if span.step]
        self.births = {span.value: span for span in steps if span.op in (Op.SPAWN, Op.FORK)}
        self.pids = {life: each[0].pid for life, each in marks.items()}
        self._clearances = [(self.pids[span.value] if span.op is Op.REAP else span.thread[0],
                             span.time.high) for span in steps if span.op in (Op.REAP, Op.EXEC)]
        for life, each in marks.items():
            self.lives[life] = [self._head(each[0]), *self.lives[life], self._tail(*each[-2:])]
        self.spans = [span for spans in self.lives.values() for span in spans]

    def thread(self, pid: int, tid: int) -> ThreadId:
        return self.aliases.get((pid, tid), (pid, tid))

    def _step(self, mark: Mark) -> Function | None:
        return self.functions[mark.stack[-1]] if mark.kind is Kind.BEGIN else None

    def _between(self, first: Mark, second: Mark) -> Span:
        step = self._step(first)
        is_edge = bool(step and step.op in (Op.EXEC, Op.END_THREAD)) or second.kind is Kind.LAST
        stacks = (frozenset([first.stack]) if step and not is_edge
                  else on_the_way(first.stack, second.stack))
        blocks = second.blocks - first.blocks
        return Span(first.life, self.thread(first.pid, first.tid),
                    Range(first.time_ns, second.time_ns + second.width_ns), stacks, step,
                    second.value, is_edge, False, second.cpu_ns - first.cpu_ns,
                    second.queued_ns - first.queued_ns, blocks,
                    blocks + second.preemptions - first.preemptions, second.faults - first.faults,
                    first.width_ns + second.width_ns)

    def _head(self, first: Mark) -> Span:
        birth = self.births.get(first.life)
        time = Range(birth.time.low if birth else self.run.low, first.time_ns + first.width_ns)
        return Span(first.life, self.thread(first.pid, first.tid), time,
                    frozenset([(), first.stack]), is_edge=True, cpu_ns=first.cpu_ns,
                    queued_ns=first.queued_ns, blocks=first.blocks,
                    switches=first.blocks + first.preemptions + 1, width_ns=first.width_ns)

    def _tail(self, before: Mark, last: Mark) -> Span:
        """It ends, at the latest, when the process has been reaped or has finished an exec."""
        end = min((time for pid, time in self._clearances
                   if pid == last.pid and time > last.time_ns), default=self.run.high)
        # musl's pthread_exit() goes on in its caller's stack after the last mark.
        has_called_exit = last.kind is Kind.LAST and before.kind is Kind.BEGIN
        stack = before.stack if has_called_exit else last.stack
        return Span(last.life, self.thread(last.pid, last.tid), Range(last.time_ns, end),
                    on_the_way(stack, ()), self._step(last), is_edge=True, is_open=True,
                    blocks=1, switches=1)
