#include "analysis/reason.h"

struct clue {
	const char *part; /* of a function's name */
	enum wait_reason reason;
};

/* The first match counts. */
static const struct clue user_clues[] = {
	{ "pthread_mutex_", REASON_MUTEX },
	{ "lll_lock_wait", REASON_MUTEX },
	{ "mtx_lock", REASON_MUTEX },
	{ "std::mutex::lock", REASON_MUTEX },
	{ "_mutex::lock_shared", REASON_RWLOCK },
	{ "std::shared_mutex::lock", REASON_RWLOCK },
	{ "Mutex::lock", REASON_MUTEX },
	{ "Mutex<T>::lock", REASON_MUTEX },
	{ "pthread_rwlock_", REASON_RWLOCK },
	{ "RwLock::read", REASON_RWLOCK },
	{ "RwLock::write", REASON_RWLOCK },
	{ "RwLock::lock", REASON_RWLOCK },
	{ "pthread_cond_", REASON_CONDVAR },
	{ "cnd_wait", REASON_CONDVAR },
	{ "cnd_timedwait", REASON_CONDVAR },
	{ "condition_variable::wait", REASON_CONDVAR },
	{ "Condvar::wait", REASON_CONDVAR },
	{ "pthread_join", REASON_JOIN },
	{ "pthread_clockjoin", REASON_JOIN },
	{ "pthread_timedjoin", REASON_JOIN },
	{ "thrd_join", REASON_JOIN },
	{ "std::thread::join", REASON_JOIN },
	{ "Thread::join", REASON_JOIN },
	{ 0 },
};

static const struct clue kernel_clues[] = {
	{ "nanosleep", REASON_SLEEP },
	{ "futex", REASON_FUTEX },
	{ "pipe_read", REASON_PIPE },
	{ "pipe_write", REASON_PIPE },
	{ "pipe_wait", REASON_PIPE },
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

/* Java's `synchronized`, and Python's global interpreter lock. */
static const struct clue runtime_lock_clues[] = {
	{ "ObjectMonitor::enter", REASON_MUTEX },    { "ObjectMonitor::EnterI", REASON_MUTEX },
	{ "ObjectMonitor::ReenterI", REASON_MUTEX }, { "take_gil", REASON_MUTEX },
	{ "PyEval_RestoreThread", REASON_MUTEX },    { 0 },
};

static enum wait_reason match(const struct clue *clue, const char *name)
{
	while (clue->part && !strstr(name, clue->part))
		clue++;
	return clue->reason;
}

static struct reason_hint function_hint(const struct function *function)
{
	if (function->code == CODE_KERNEL)
		return (struct reason_hint){ .kernel = match(kernel_clues, function->plain_name) };
	return (struct reason_hint){ .user = match(user_clues, function->plain_name),
				     .in_runtime_lock =
					     match(runtime_lock_clues, function->plain_name) };
}

struct reason_hint *reason_hints_create(const struct function_table *functions)
{
	AUTO(mem_free) struct reason_hint *own = mem_alloc(functions->count, sizeof(*own));
	for (size_t i = 0; i < functions->count; i++)
		own[i] = function_hint(&functions->items[i]);

	const struct profile *profile = functions->profile;
	struct reason_hint *hints = mem_alloc(profile->stacks.count, sizeof(*hints));
	for (size_t i = STACK_ROOTS; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = &profile->stacks.items[i];
		struct reason_hint hint = hints[stack->parent];
		size_t count;
		const struct call *calls = frame_calls(functions, stack->frame, &count);
		/*
		 * In user code the innermost name decides: a condition variable may be retaking its
		 * mutex. In the kernel the outermost does: a page fault may be reading the disk.
		 */
		for (const struct call *call = calls; call < calls + count; call++) {
			hint.user = own[call->function].user ?: hint.user;
			hint.kernel = hint.kernel ?: own[call->function].kernel;
			hint.in_runtime_lock |= own[call->function].in_runtime_lock;
		}
		hints[i] = hint;
	}
	return hints;
}
