"""A generated program as data: its functions, and the resources that they wait on."""

from dataclasses import dataclass, field
from enum import Enum, auto


class Op(Enum):
    """What a function does. CALLS calls other functions; each of the rest is one logged step."""

    CALLS = auto()
    BURN = auto()
    READ_ZEROS = auto()
    SLEEP = auto()
    LOCK = auto()
    READ_LOCK = auto()
    UNLOCK = auto()
    TAKE = auto()  # waits for a token from a semaphore, condition variable, pipe or socket
    GIVE = auto()
    MEET = auto()  # at a barrier
    SPAWN = auto()
    JOIN = auto()
    FORK = auto()
    REAP = auto()
    STOP = auto()
    AWAIT_STOP = auto()
    CONTINUE = auto()
    LINGER = auto()  # gives a token, then waits until an exit or an exec kills the thread
    EXEC = auto()
    EXIT = auto()
    END_THREAD = auto()


class Frame(Enum):
    PLAIN = auto()
    INLINED = auto()
    LARGE = auto()  # holds a buffer that is never touched
    ALLOCA = auto()  # needs a frame pointer, and keeps old return addresses alive


@dataclass(eq=False)
class Resource:
    name: str
    kind: str  # the reason that hotwait documents for a wait on it
    pointer: str  # a C expression
    declaration: str
    creation: str
    is_shared: bool
    guard: "Resource | None" = None  # a condition variable's mutex


@dataclass(eq=False)
class Function:
    index: int
    name: str
    op: Op
    code: str = ""  # a step's statements
    value: str = "0"  # what the end of the step logs
    reason: str | None = None  # why the step blocks, if it is meant to
    resource: Resource | None = None
    sleep_ns: int = 0
    callees: list["Function"] = field(default_factory=list)
    repeats: int = 1
    frame: Frame = Frame.PLAIN


@dataclass
class Plan:
    functions: list[Function] = field(default_factory=list)  # callees come before their callers
    resources: list[Resource] = field(default_factory=list)
    tasks: list[str] = field(default_factory=list)
    images: list[Function] = field(default_factory=list)
