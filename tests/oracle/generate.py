"""Turns a seed into a plan.

A program is a tree of scenes. Each scene has resources of its own, takes nested locks in one order,
and waits for the tasks that it starts. So no program can deadlock, however it is scheduled.
"""

from collections.abc import Callable
from random import Random

from .plan import Function, Plan, Resource
from .ranges import MS
from .steps import Calls, Steps


PROGRAM_NS = 260 * MS
SHORTEST_SCENE_NS = 25 * MS
DEEPEST_SCENE = 2
CHANNELS = ["semaphore", "condition variable", "condition variable", "pipe", "socket"]


class Generator:
    """The methods take the wall time to aim for, and return the calls that fill it."""

    def __init__(self, seed: int) -> None:
        self.random = Random(seed)
        self.steps = Steps(self.random)
        self.busy_share = self.random.choice([0.1, 0.2, 0.2, 0.3, 0.6])
        self.helpers: list[tuple[int, Function]] = []

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def split(self, ns: int, parts: int) -> list[int]:
        """Uneven parts, so that taking one for another shows."""
        weights = [self.random.uniform(0.2, 1) ** 2 for _ in range(parts)]
        return [int(ns * weight / sum(weights)) for weight in weights]

    def nest(self, calls: Calls) -> Calls:
        for _ in range(self.random.choice([0, 0, 1, 1, 2])):
            calls = [self.steps.caller(calls)]
        return calls

    def work(self, ns: int) -> Calls:
        """Computes or sleeps, often in a helper that has other callers too."""
        fitting = [helper for length, helper in self.helpers if ns / 2 < length < ns * 1.3]
        if fitting and self.chance(0.4):
            return self.nest([self.random.choice(fitting)])
        if not self.chance(self.busy_share):
            leaf = self.steps.sleep(ns)
        else:
            leaf = self.steps.read_zeros(ns) if self.chance(0.15) else self.steps.burn(ns)
        helper, = self.nest([leaf])
        self.helpers.append((ns, helper))
        return [helper]

    def alone(self, ns: int) -> Calls:
        repeats = self.random.choice([1, 1, 3, 12])
        first, *rest = self.split(ns // repeats, self.random.randint(2, 3))
        calls = [self.steps.burn(int(first * self.busy_share * 1.5))]
        calls += [call for part in rest for call in self.work(part)]
        return [self.steps.caller(calls, repeats)]

    def start(self, calls: Calls, is_process: bool) -> tuple[Function, Function]:
        """The steps that start a task and that wait for its end."""
        steps, task = self.steps, self.steps.task()
        if is_process:
            root = steps.root("process", [*calls, steps.exit()])
            return steps.fork(task, root), steps.reap(task)
        ending = self.nest([steps.end_thread()]) if self.chance(0.15) else []
        return steps.spawn(task, steps.root("thread", calls + ending)), steps.join(task)

    def together(self, parts: list[Calls], is_shared: bool) -> Calls:
        """Runs the parts at once. The calling thread may take one itself."""
        own = parts.pop() if self.chance(0.5) else []
        tasks = [self.start(part, is_shared and self.chance(0.8)) for part in parts]
        ends = [end for _, end in tasks]
        self.random.shuffle(ends)
        return [start for start, _ in tasks] + own + ends

    def contend(self, ns: int) -> Calls:
        """A lock passes between tasks that hold it for very different times."""
        steps, is_shared = self.steps, self.chance(0.3)
        lock = steps.resource(self.random.choice(["mutex", "mutex", "rwlock"]), is_shared)
        inner = steps.resource("mutex", is_shared) if self.chance(0.25) else None
        rounds = self.random.choice([1, 2, 3, 6, 30])
        common_lock, unlock = steps.lock(lock), steps.unlock(lock)
        parts: list[Calls] = []
        for held_ns in self.split(ns // rounds, self.random.randint(2, 4)):
            if lock.kind == "rwlock" and parts and self.chance(0.7):
                take = steps.lock(lock, is_reader=True)
            else:
                take = common_lock if self.chance(0.5) else steps.lock(lock)
            held = self.work(held_ns)
            if inner and self.chance(0.7):
                held = self.holding(inner, held)
            pause = steps.sleep(self.random.randint(0, ns // rounds // 4))
            parts.append([steps.caller([pause, *self.nest([take, *held, unlock])], rounds)])
        if inner:
            parts.append(self.holding(inner, self.work(ns // 4)))
        return self.together(parts, is_shared)

    def holding(self, lock: Resource, calls: Calls) -> Calls:
        return [self.steps.lock(lock), *calls, self.steps.unlock(lock)]

    def relay(self, ns: int) -> Calls:
        """A token goes round a ring of tasks. Each waits for work, and nobody holds anything."""
        steps, is_shared = self.steps, self.chance(0.35)
        rounds = self.random.choice([1, 2, 4, 20])
        lengths = self.split(ns // rounds, self.random.randint(2, 4))
        channels = [steps.resource(self.random.choice(CHANNELS), is_shared) for _ in lengths]
        parts = []
        for i, length in enumerate(lengths):
            take = steps.take(channels[i - 1])
            after = self.work(length // 3) if self.chance(0.3) else []
            give = self.work(length) + steps.give(channels[i], after)
            parts.append([steps.caller(take + give if i else give + take, rounds)])
        self.random.shuffle(parts)
        return self.together(parts, is_shared)

    def phases(self, ns: int) -> Calls:
        """Tasks of uneven speed meet at a barrier."""
        is_shared, parties = self.chance(0.35), self.random.randint(2, 4)
        barrier = self.steps.resource("barrier", is_shared, parties)
        rounds = self.random.choice([1, 3, 8])
        return self.together(
            [[self.steps.caller([*self.work(length), self.steps.meet(barrier)], rounds)]
             for length in self.split(ns * 3 // 2 // rounds, parties)], is_shared)

    def swarm(self, ns: int) -> Calls:
        """Many tasks that each live for about one sampling period, or far less."""
        length = self.random.choice([100_000, 300_000, 700_000, 2 * MS])
        parts = [self.nest([self.steps.burn(length)]), self.work(length)]
        calls = self.together(parts, self.chance(0.3))
        return [self.steps.caller(calls, min(20, ns // (2 * length + MS) + 1))]

    def side_by_side(self, ns: int, depth: int) -> Calls:
        return self.together([self.scenes(ns, depth), self.scenes(ns * 2 // 3, depth)], False)

    def child(self, ns: int, depth: int) -> Calls:
        """A process that ends in any way, and that its parent may stop wherever it then is."""
        steps, task = self.steps, self.steps.task()
        calls = [steps.fork(task, steps.root("process", self.to_the_end(ns, depth, False)))]
        if self.chance(0.5):
            calls.append(steps.sleep(self.random.randint(0, ns * 2 // 3)))
            calls += steps.stop(task, self.work(ns // 3))
        return [*calls, steps.reap(task)]

    def scenes(self, ns: int, depth: int) -> Calls:
        simple: list[Callable[[int], Calls]] = [
            self.alone, self.contend, self.contend, self.contend, self.relay, self.relay,
            self.phases, self.swarm]
        calls = []
        for part in self.split(ns, self.random.randint(1, 3 if depth else 4)):
            if part < SHORTEST_SCENE_NS:
                calls += self.alone(part)
            elif depth < DEEPEST_SCENE and self.chance(0.35):
                scene = self.random.choice([self.side_by_side, self.child, self.child])
                calls += scene(part, depth + 1)
            else:
                calls += self.nest(self.random.choice(simple)(part))
        return calls

    def to_the_end(self, ns: int, depth: int, is_image: bool) -> Calls:
        """The rest of a process's life."""
        steps = self.steps
        if ns > 2 * SHORTEST_SCENE_NS and self.chance(0.3):
            ns //= 2
            ending = steps.exec(steps.root("image", self.to_the_end(ns, depth, True)))
        else:
            ending = steps.exit()
        calls = self.scenes(ns, depth) + self.nest([ending])
        # In a forked process of musl before 1.2.4, the first thread cannot end before the others.
        if is_image and self.chance(0.15):
            heir = steps.root("thread", [steps.join("oracle_leader"), *calls])
            return [steps.spawn(steps.task(), heir), *self.work(ns // 10), steps.end_thread()]
        if self.chance(0.3):
            ready = steps.resource("semaphore", False)
            parts = [steps.take(ready) + calls, self.nest([steps.linger(ready)])]
            self.random.shuffle(parts)
            return [steps.spawn(steps.task(), steps.root("thread", parts[0])), *parts[1]]
        return calls


def generate(seed: int) -> Plan:
    generator = Generator(seed)
    first = generator.steps.root("image", generator.to_the_end(PROGRAM_NS, 0, True))
    generator.steps.plan.images.insert(0, first)
    return generator.steps.plan
