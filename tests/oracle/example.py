"""One invented run, and honest answers about it. The scorer itself is tested on these.

The first thread waits 290 ms for a mutex: 270 while `hog` holds it, then 20 while `brief` does.
It then computes for 200 ms.
"""

import json
from typing import Any

from .log import Kind, Log, Mark
from .plan import Function, Op, Plan, Resource
from .ranges import MS, Range
from .truth import Truth

PID, HOG, BRIEF = 100, 101, 102
ADDRESS = 0x4000
MUTEX = Resource("mutex_0", "mutex", "", "", "", False)
FUNCTIONS = [
    Function(0, "first", Op.CALLS), Function(1, "hog", Op.CALLS), Function(2, "brief", Op.CALLS),
    Function(3, "spawn", Op.SPAWN), Function(4, "join", Op.JOIN, reason="thread join"),
    Function(5, "lock", Op.LOCK, reason="mutex", resource=MUTEX),
    Function(6, "unlock", Op.UNLOCK, resource=MUTEX),
    Function(7, "nap", Op.SLEEP, reason="sleep", sleep_ns=10 * MS),
    Function(8, "long_hold", Op.SLEEP, reason="sleep", sleep_ns=280 * MS),
    Function(9, "short_hold", Op.SLEEP, reason="sleep", sleep_ns=20 * MS),
    Function(10, "parse", Op.BURN), Function(11, "render", Op.BURN), Function(12, "end", Op.EXIT),
]
# Each thread's root, and its steps: the name, the milliseconds that it took, and its value.
THREADS = {
    PID: ("first", [("spawn", 0, HOG), ("spawn", 0, BRIEF), ("nap", 10, 0), ("lock", 290, ADDRESS),
                    ("unlock", 0, ADDRESS), ("parse", 150, 0), ("render", 50, 0),
                    ("join", 0, HOG), ("join", 0, BRIEF)]),
    HOG: ("hog", [("lock", 0, ADDRESS), ("long_hold", 280, 0), ("unlock", 0, ADDRESS)]),
    BRIEF: ("brief", [("nap", 10, 0), ("nap", 10, 0), ("lock", 260, ADDRESS),
                      ("short_hold", 20, 0), ("unlock", 0, ADDRESS)]),
}
WAKING_NS = {BRIEF: 10_000, PID: 40_000}  # so that each lock follows its unlock
SUMMARY = """\
./program: 500 ms, 3 threads, 0.4 CPUs busy
thread time 1.08 s = running 200 ms (19%) + waiting for a CPU 0 ns (0%) + blocked 880 ms (81%)

RUNNING    self       total
   150 ms   75% ±6      75%   parse    program.c:13
    50 ms   25% ±6      25%   render   program.c:14

BLOCKED
   550 ms   63%   mutex mutex_0   in lock program.c:8, held by long_hold
   280 ms   32%   sleep           in long_hold program.c:11
"""
TABLE = """\
#     Self          Time    Total  Symbol
     75.0% ±6     150 ms    75.0%  [.] parse
     25.0% ±6      50 ms    25.0%  [.] render
"""
FINDING = "2 threads waited 550 ms for the mutex mutex_0 while long_hold held it and slept."


def marks_of(tid: int) -> list[Mark]:
    """Marks are 1 us apart, but for the time that a step takes."""
    root, steps = THREADS[tid]
    time_ns, cpu_ns, blocks = 1000 * (tid - PID + 1), 0, 0
    marks = []

    def mark(kind: Kind, stack: tuple[str, ...], value: int = 0) -> None:
        nonlocal time_ns
        time_ns += 1000
        marks.append(Mark(time_ns, 500, cpu_ns, 0, value, tid, PID, tid, blocks, 0, 0, stack, kind))

    mark(Kind.FIRST, ())
    for name, ms, value in steps:
        mark(Kind.BEGIN, (root, name))
        time_ns += ms * MS
        if name in ("parse", "render"):
            cpu_ns += ms * MS
        elif ms:
            time_ns += WAKING_NS[tid] if name == "lock" else 0
            blocks += 1
        mark(Kind.END, (root, name), value)
    mark(*((Kind.BEGIN, (root, "end")) if tid == PID else (Kind.LAST, ())))
    return marks


def truth() -> Truth:
    marks = [mark for tid in THREADS for mark in marks_of(tid)]
    return Truth(Plan(FUNCTIONS, [MUTEX]), Log(marks, 0, Range(0, 501 * MS)))


def sample(tid: int, start_ms: float, ms: int, event: str, frames: str) -> str:
    lines = "".join(f"\t1000 {frame}+0x1 (/program)\n" for frame in reversed(frames.split(";")))
    return f"program {tid} [000] {start_ms / 1000:.9f}: {ms * MS} {event}\n{lines}\n"


def script() -> str:
    sleep, mutex = "offcpu-time: sleep", "offcpu-time: mutex"
    return "".join([
        sample(PID, 0.01, 10, sleep, "main;first;nap;usleep"),
        sample(PID, 10.02, 290, mutex, "main;first;lock;pthread_mutex_lock"),
        sample(HOG, 0.01, 280, sleep, "hog;long_hold;usleep"),
        sample(BRIEF, 0.01, 20, sleep, "brief;nap;usleep"),
        sample(BRIEF, 20.02, 260, mutex, "brief;lock;pthread_mutex_lock"),
        sample(BRIEF, 280.1, 20, sleep, "brief;short_hold;usleep"),
        *(sample(PID, ms + 0.5, 1, "cpu-clock: ", f"main;first;{'parse' if ms < 450 else 'render'}")
          for ms in range(300, 500))])


def report() -> dict[str, Any]:
    rows = [(PID, "running", 200), (PID, "blocked", 300), (HOG, "blocked", 280),
            (BRIEF, "blocked", 300)]
    return {"recording": {"start_ns": 0, "running_ns": 200 * MS, "runnable_ns": 0,
                          "blocked_ns": 880 * MS},
            "rows": [{"pid": PID, "tid": tid, "state": state, "symbol": "any", "self": ms * MS}
                     for tid, state, ms in rows],
            "findings": [{"id": "lock-contention", "text": FINDING}]}


def locks() -> dict[str, Any]:
    return {"locks": [{
        "name": "mutex_0", "kind": "mutex", "contention": True, "pid": PID,
        "address": hex(ADDRESS), "wait_ns": 550 * MS, "threads": 2,
        "longest_ns": 290 * MS,
        "waiters": [{"stack": ["first", "lock"], "wait_ns": 290 * MS},
                    {"stack": ["brief", "lock"], "wait_ns": 260 * MS}],
        "holder_threads": [{"pid": PID, "tid": HOG, "wait_ns": 530 * MS},
                           {"pid": PID, "tid": BRIEF, "wait_ns": 20 * MS}],
        "holders": [{"stack": ["hog", "long_hold"], "activity": "sleep", "wait_ns": 530 * MS},
                    {"stack": ["brief", "short_hold"], "activity": "sleep", "wait_ns": 20 * MS}]}]}


def path() -> dict[str, Any]:
    steps = [(HOG, 0, 280, "blocked", "sleep", "long_hold"),
             (BRIEF, 280, 20, "blocked", "sleep", "short_hold"),
             (PID, 300, 200, "running", None, "parse")]
    return {"steps": [{"pid": PID, "tid": tid, "start_ns": start * MS, "duration_ns": ms * MS,
                       "state": state, "reason": reason, "function": function,
                       "approximate": False, "unfollowed": False}
                      for tid, start, ms, state, reason, function in steps]}


def answers() -> dict[str, str]:
    return {"script": script(), "report": json.dumps(report()), "table": TABLE, "summary": SUMMARY,
            "locks": json.dumps(locks()), "path": json.dumps(path()),
            "resources": json.dumps({"rows": [{"pid": PID, "tid": PID, "reason": "mutex",
                                               "syscall": "futex", "resource": "mutex_0"}]})}
