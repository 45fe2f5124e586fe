"""Adds single functions and resources to a plan. generate.py arranges them."""

from random import Random

from .plan import Frame, Function, Op, Plan, Resource

Calls = list[Function]

# A kind's C type, and its member of struct oracle_slot.
TYPES = {"mutex": ("pthread_mutex_t", "mutex"), "rwlock": ("pthread_rwlock_t", "rwlock"),
         "condition variable": ("pthread_cond_t", "cond"), "semaphore": ("sem_t", "semaphore"),
         "barrier": ("pthread_barrier_t", "barrier")}
MUTEX_ATTRIBUTES = ["PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_NONE"] * 5 + [
    "PTHREAD_MUTEX_RECURSIVE, PTHREAD_PRIO_NONE", "PTHREAD_MUTEX_ERRORCHECK, PTHREAD_PRIO_NONE",
    "PTHREAD_MUTEX_NORMAL, PTHREAD_PRIO_INHERIT"]
FRAMES = [Frame.PLAIN] * 5 + [Frame.INLINED, Frame.LARGE, Frame.ALLOCA]
ZERO_BLOCK_NS = 8000  # roughly


class Steps:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.plan = Plan()

    def add(self, op: Op, code: str = "", *, stem: str = "", reason: str | None = None,
            resource: Resource | None = None, value: str = "0") -> Function:
        index = len(self.plan.functions)
        function = Function(index, f"{stem or op.name.lower()}_{index}", op, code,
                            f"(uintptr_t){resource.pointer}" if resource else value,
                            reason, resource)
        self.plan.functions.append(function)
        return function

    def caller(self, callees: Calls, repeats: int = 1) -> Function:
        function = self.root("work", callees)
        function.repeats = repeats
        function.frame = self.random.choice(FRAMES)
        return function

    def root(self, stem: str, callees: Calls) -> Function:
        function = self.add(Op.CALLS, stem=stem)
        function.callees = callees
        return function

    def burn(self, ns: int) -> Function:
        return self.add(Op.BURN, f"BURN({ns});")

    def read_zeros(self, ns: int) -> Function:
        return self.add(Op.READ_ZEROS, f"oracle_read_zeros({ns // ZERO_BLOCK_NS + 1});")

    def sleep(self, ns: int) -> Function:
        us = ns // 1000 + 1
        ways = [(us, f"usleep({us});"),
                (us, f"nanosleep(&(struct timespec){{ 0, {us}000 }}, NULL);"),
                (us, f"select(0, NULL, NULL, NULL, &(struct timeval){{ 0, {us} }});")]
        if us >= 1000:
            ways.append((us // 1000 * 1000, f"poll(NULL, 0, {us // 1000});"))
        us, code = self.random.choice(ways)
        function = self.add(Op.SLEEP, code, reason="sleep")
        function.sleep_ns = us * 1000
        return function

    def resource(self, kind: str, is_shared: bool, parties: int = 0) -> Resource:
        """A private resource is a global variable, or lies on the heap."""
        guard = self.resource("mutex", is_shared) if kind == "condition variable" else None
        index = len(self.plan.resources)
        c_type, member = TYPES.get(kind, ("", kind))
        name, declaration, creation = f"{member}_{index}", "", ""
        if not c_type:
            pointer, is_shared = f"oracle_slots[{index}].fds", True
        elif is_shared:
            pointer = f"&oracle_slots[{index}].{member}"
        elif self.random.random() < 0.75:
            pointer, declaration = f"&{name}", f"static {c_type} {name};"
        else:
            pointer, declaration = name, f"static {c_type} *{name};"
            creation = f"{name} = malloc(sizeof(*{name})); "
        both = f"{pointer}, {int(is_shared)}"
        creation += {
            "mutex": f"oracle_mutex_init({both}, {self.random.choice(MUTEX_ATTRIBUTES)});",
            "rwlock": f"oracle_rwlock_init({both});",
            "condition variable": f"oracle_cond_init({both});",
            "semaphore": f"sem_init({both}, 0);",
            "barrier": f"oracle_barrier_init({both}, {parties});",
            "pipe": f"CHECK(pipe({pointer}) == 0);",
            "socket": f"CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, {pointer}) == 0);"}[kind]
        resource = Resource(name, kind, pointer, declaration, creation, is_shared, guard)
        self.plan.resources.append(resource)
        return resource

    def _maybe_timed(self, prefix: str, verb: str, arguments: str) -> str:
        if self.random.random() < 0.2:
            return f"{prefix}_timed{verb}({arguments}, oracle_deadline())"
        return f"{prefix}_{verb}({arguments})"

    def lock(self, lock: Resource, is_reader: bool = False) -> Function:
        verb = "lock" if lock.kind == "mutex" else "rdlock" if is_reader else "wrlock"
        call = self._maybe_timed(f"pthread_{lock.kind}", verb, lock.pointer)
        return self.add(Op.READ_LOCK if is_reader else Op.LOCK, f"CHECK({call} == 0);",
                        reason=lock.kind, resource=lock)

    def unlock(self, lock: Resource) -> Function:
        return self.add(Op.UNLOCK, f"pthread_{lock.kind}_unlock({lock.pointer});", resource=lock)

    def _tokens(self, channel: Resource) -> str:
        return f"oracle_slots[{self.plan.resources.index(channel)}].tokens"

    def take(self, channel: Resource) -> Calls:
        reason = channel.kind
        if channel.guard:
            tokens = self._tokens(channel)
            call = self._maybe_timed("pthread_cond", "wait",
                                     f"{channel.pointer}, {channel.guard.pointer}")
            code = f"while (!{tokens}) {call}; {tokens}--;"
        elif channel.kind == "semaphore":
            code = f"RETRY({self._maybe_timed('sem', 'wait', channel.pointer)});"
        else:
            code = f"RETRY(read({channel.pointer}[0], &(char){{ 0 }}, 1));"
            if self.random.random() < 0.3:
                reason = "poll"
                watched = f"&(struct pollfd){{ {channel.pointer}[0], POLLIN, 0 }}"
                code = f"RETRY(poll(({watched}), 1, -1)); {code}"
        step = self.add(Op.TAKE, code, reason=reason, resource=channel)
        guard = channel.guard
        return [self.lock(guard), step, self.unlock(guard)] if guard else [step]

    def give(self, channel: Resource, meanwhile: Calls) -> Calls:
        """The calls of `meanwhile` follow, under a condition variable's mutex if there is one."""
        if channel.guard:
            verb = self.random.choice(["signal", "broadcast"])
            code = f"{self._tokens(channel)}++; pthread_cond_{verb}({channel.pointer});"
        elif channel.kind == "semaphore":
            code = f"sem_post({channel.pointer});"
        else:
            code = f'RETRY(write({channel.pointer}[1], "", 1));'
        calls = [self.add(Op.GIVE, code, resource=channel), *meanwhile]
        guard = channel.guard
        return [self.lock(guard), *calls, self.unlock(guard)] if guard else calls

    def meet(self, barrier: Resource) -> Function:
        return self.add(Op.MEET, f"pthread_barrier_wait({barrier.pointer});", reason="barrier",
                        resource=barrier)

    def linger(self, ready: Resource) -> Function:
        reason, call = self.random.choice([("signal", "pause()"), ("sleep", "sleep(1000)")])
        return self.add(Op.LINGER, f"sem_post({ready.pointer}); while (oracle_slots) {call};",
                        reason=reason, resource=ready)

    def task(self) -> str:
        self.plan.tasks.append(f"task_{len(self.plan.tasks)}")
        return self.plan.tasks[-1]

    def spawn(self, task: str, root: Function) -> Function:
        return self.add(Op.SPAWN, f"oracle_spawn(&{task}, {root.name});", value=f"{task}.life")

    def join(self, task: str) -> Function:
        return self.add(Op.JOIN, f"CHECK(pthread_join({task}.thread, NULL) == 0);",
                        reason="thread join", value=f"{task}.life")

    def fork(self, task: str, root: Function) -> Function:
        return self.add(Op.FORK, f"if (oracle_fork(&{task})) {root.name}();", value=f"{task}.life")

    def reap(self, task: str) -> Function:
        return self.add(Op.REAP, f"oracle_reap(&{task});", reason="child", value=f"{task}.life")

    def stop(self, task: str, meanwhile: Calls) -> Calls:
        life = f"{task}.life"
        return [self.add(Op.STOP, f"kill({task}.pid, SIGSTOP);", value=life),
                self.add(Op.AWAIT_STOP, f"bool has_stopped = oracle_await_stop(&{task});",
                         reason="child", value=f"has_stopped ? {life} : 0"),
                *meanwhile,
                self.add(Op.CONTINUE, f"kill({task}.pid, SIGCONT);", value=life)]

    def exec(self, root: Function) -> Function:
        self.plan.images.append(root)
        return self.add(Op.EXEC, f"oracle_exec({len(self.plan.images)});")

    def exit(self) -> Function:
        return self.add(Op.EXIT, "oracle_exit();")

    def end_thread(self) -> Function:
        return self.add(Op.END_THREAD, "pthread_exit(NULL);")
