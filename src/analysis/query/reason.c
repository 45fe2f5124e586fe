#include "analysis/query/reason.h"

#include "base/text.h"
#include "runtime/runtime.h"

struct clue {
	const char *part; /* of a function's name */
	enum wait_reason reason;
};

/* How the names of C libraries' functions begin, once rid of "_" and "GI_". The first counts. */
static const struct clue c_clues[] = {
	{ "pthread_mutex_", REASON_MUTEX },
	{ "lll_lock_wait", REASON_MUTEX },
	{ "pthread_rwlock_", REASON_RWLOCK },
	{ "pthread_cond_", REASON_CONDVAR },
	{ "pthread_barrier_wait", REASON_BARRIER },
	{ "pthread_join", REASON_JOIN },
	{ "pthread_clockjoin", REASON_JOIN },
	{ "pthread_timedjoin", REASON_JOIN },
	{ "new_sem_wait", REASON_SEMAPHORE },
	{ "sem_wait", REASON_SEMAPHORE },
	{ "sem_timedwait", REASON_SEMAPHORE },
	{ "sem_clockwait", REASON_SEMAPHORE },
	/* clone3() keeps its flags in memory, and waits for the child only with one of them. */
	{ "posix_spawn", REASON_CHILD },
	{ "spawni", REASON_CHILD },
	/* After a stop these go on as restart_syscall(), which does not say what it restarts. */
	{ "clock_nanosleep", REASON_SLEEP },
	{ "nanosleep", REASON_SLEEP },
	{ "libc_poll", REASON_POLL },
	{ 0 },
};

/* Parts of names within the namespace std, of C++ or of Rust. The first counts. */
static const struct clue std_clues[] = {
	{ "::mutex::lock(", REASON_MUTEX },
	{ "::Mutex::lock", REASON_MUTEX },
	{ "::Mutex>::lock", REASON_MUTEX },
	{ "::RwLock::read", REASON_RWLOCK },
	{ "::RwLock>::read", REASON_RWLOCK },
	{ "::RwLock::write", REASON_RWLOCK },
	{ "::RwLock>::write", REASON_RWLOCK },
	{ "::Condvar::wait", REASON_CONDVAR },
	{ "::Condvar>::wait", REASON_CONDVAR },
	{ "::Parker::park", REASON_PARKED },
	{ "::Parker>::park", REASON_PARKED },
	{ "::thread::park", REASON_PARKED },
	{ "::Thread::park", REASON_PARKED },
	{ "::Thread>::park", REASON_PARKED },
	{ "::thread::join", REASON_JOIN },
	{ "::latch::wait", REASON_LATCH },
	{ "::__atomic_semaphore::_M_", REASON_SEMAPHORE },
	{ "::__tree_barrier<", REASON_BARRIER },
	{ 0 },
};

/* How the names of runtimes' functions begin. The innermost counts. */
static const struct clue runtime_clues[] = {
	{ "parking_lot::raw_mutex::RawMutex::lock", REASON_MUTEX },
	{ "parking_lot::raw_rwlock::RawRwLock::lock", REASON_RWLOCK },
	{ 0 },
};

static const struct clue kernel_clues[] = {
	{ "nanosleep", REASON_SLEEP },
	{ "futex", REASON_FUTEX },
	{ "pipe_read", REASON_PIPE },
	{ "pipe_write", REASON_PIPE },
	{ "pipe_wait", REASON_PIPE },
	{ "fifo_open", REASON_PIPE },
	{ "do_restart_poll", REASON_POLL },
	{ "sys_poll", REASON_POLL },
	{ "sys_ppoll", REASON_POLL },
	{ "sys_select", REASON_POLL },
	{ "sys_pselect", REASON_POLL },
	{ "epoll_", REASON_POLL },
	{ "ep_poll", REASON_POLL },
	{ "sock_recvmsg", REASON_SOCKET },
	{ "sock_sendmsg", REASON_SOCKET },
	{ "sock_read_iter", REASON_SOCKET },
	{ "sock_write_iter", REASON_SOCKET },
	{ "sys_recv", REASON_SOCKET },
	{ "sys_send", REASON_SOCKET },
	{ "sys_accept", REASON_SOCKET },
	{ "sys_connect", REASON_SOCKET },
	{ "page_fault", REASON_PAGE_FAULT },
	{ "handle_mm_fault", REASON_PAGE_FAULT },
	{ "io_schedule", REASON_DISK },
	{ "fsync", REASON_DISK },
	{ "fdatasync", REASON_DISK },
	{ "sys_wait4", REASON_CHILD },
	{ "sys_waitid", REASON_CHILD },
	{ "kernel_wait4", REASON_CHILD },
	{ "vfork", REASON_CHILD },
	{ "tty_read", REASON_TERMINAL },
	{ "tty_write", REASON_TERMINAL },
	{ "sigsuspend", REASON_SIGNAL },
	{ "sigtimedwait", REASON_SIGNAL },
	{ "sys_pause", REASON_SIGNAL },
	{ "do_signal_stop", REASON_STOPPED },
	{ "ptrace_stop", REASON_STOPPED },
	{ "mutex_lock", REASON_KERNEL_LOCK },
	{ "rwsem_down", REASON_KERNEL_LOCK },
	{ 0 },
};

static enum wait_reason match_within(const struct clue *clue, const char *name)
{
	while (clue->part && !strstr(name, clue->part))
		clue++;
	return clue->reason;
}

static enum wait_reason match_start(const struct clue *clue, const char *name)
{
	while (clue->part && !text_starts_with(name, clue->part))
		clue++;
	return clue->reason;
}

static enum wait_reason library_reason(const char *name)
{
	if (text_starts_with(name + (*name == '<'), "std::"))
		return match_within(std_clues, name);
	name += strspn(name, "_");
	if (text_starts_with(name, "GI_"))
		name += 2 + strspn(name + 2, "_");
	return text_equal(name, "poll") ? REASON_POLL : match_start(c_clues, name);
}

/* Sets `caller` where the hint holds only under that function. */
static struct reason_hint function_hint(const struct function *function, const char **caller)
{
	if (function->code == CODE_KERNEL)
		return (struct reason_hint){ .kernel = match_within(kernel_clues,
								    function->plain_name) };
	const struct runtime_clue *clue =
		runtime_find_clue(function->runtime, function->plain_name);
	*caller = clue ? clue->caller : NULL;
	if (function->runtime || clue)
		return (struct reason_hint){ .runtime = clue ? clue->reason : REASON_NONE };
	return (struct reason_hint){ library_reason(function->plain_name),
				     match_start(runtime_clues, function->plain_name) };
}

struct reason_hint *reason_hints_create(const struct function_table *functions)
{
	AUTO(mem_free) struct reason_hint *own = mem_alloc(functions->count, sizeof(*own));
	AUTO(mem_free) const char **callers = mem_alloc(functions->count, sizeof(*callers));
	for (size_t i = 0; i < functions->count; i++)
		own[i] = function_hint(&functions->items[i], &callers[i]);

	const struct profile *profile = functions->recorded;
	struct reason_hint *hints = mem_alloc(profile->stacks.count, sizeof(*hints));
	for (size_t i = STACK_ROOTS; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = &profile->stacks.items[i];
		struct reason_hint hint = hints[stack->parent];
		hint.in_language |= !!frame_function(functions, stack->frame)->runtime;
		size_t count;
		const struct call *calls = frame_calls(functions, stack->frame, &count);
		/*
		 * In user code the innermost name decides: a condition variable may be retaking its
		 * mutex. In the kernel the outermost does: a page fault may be reading the disk.
		 */
		for (const struct call *call = calls; call < calls + count; call++) {
			const char *wanted = callers[call->function];
			if (wanted &&
			    !text_equal(wanted,
					frame_function(
						functions,
						call > calls ?
							stack->frame :
							profile->stacks.items[stack->parent].frame)
						->plain_name))
				continue;
			hint.library = own[call->function].library ?: hint.library;
			hint.runtime = own[call->function].runtime ?: hint.runtime;
			hint.kernel = hint.kernel ?: own[call->function].kernel;
		}
		hints[i] = hint;
	}
	return hints;
}

static bool is_futex_wait(enum wait_reason reason)
{
	return reason == REASON_FUTEX || reason == REASON_MUTEX || reason == REASON_RWLOCK ||
	       reason == REASON_CONDVAR || reason == REASON_SEMAPHORE || reason == REASON_BARRIER ||
	       reason == REASON_JOIN || reason == REASON_LATCH || reason == REASON_PARKED;
}

/* A name outweighs a layout, which other memory can have by chance. */
static enum wait_reason named_reason(enum wait_reason recorded, enum wait_reason named)
{
	if (recorded == REASON_OTHER)
		return named ?: recorded;
	/* A stripped C library has no name for where a condition variable retakes its mutex. */
	bool retakes_mutex = recorded == REASON_MUTEX && named == REASON_CONDVAR;
	return is_futex_wait(recorded) && is_futex_wait(named) && !retakes_mutex ? named : recorded;
}

void reason_refine(struct sample *wait, struct reason_hint hint)
{
	enum wait_reason recorded = wait->reason == REASON_NONE ? REASON_OTHER : wait->reason;
	enum wait_reason reason = recorded == REASON_OTHER && hint.kernel ? hint.kernel : recorded;
	/* A language may make its locks of semaphores. */
	if (!hint.in_language || recorded != REASON_MUTEX)
		reason = named_reason(reason, hint.library);
	bool keeps_holder =
		reason == recorded || (recorded == REASON_FUTEX && wait_reason_is_lock(reason));
	/* The thread then sleeps on a word of its own, and whoever wakes it is no holder. */
	bool is_runtimes =
		reason != REASON_MUTEX && (is_futex_wait(reason) || reason == REASON_SLEEP);
	if (hint.runtime && is_runtimes) {
		reason = hint.runtime;
		keeps_holder = false;
	}
	wait->reason = reason;
	if (!keeps_holder || !(wait_reason_is_lock(reason) || reason == REASON_JOIN ||
			       wait_reason_has_peer(reason))) {
		wait->holder = 0;
		wait->flags &= (uint16_t)~SAMPLE_HOLD_GOES_ON;
	}
}
