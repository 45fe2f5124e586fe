/*
 * The hooks through which a program turns on seccomp. Its filter may then kill it for any system
 * call of ours, and in strict mode for reading the clock, so the shim quits first.
 */
#include <errno.h>
#include <linux/prctl.h>
#include <linux/seccomp.h>

#include "capture/heap/shim/shim.h"
#include "capture/heap/shim/system.h"

/* A call may never be seen to end: a fork or a longjmp() can leave it behind. */
#define AWAIT_STEP_NS 1000000
#define AWAIT_STEPS 200

static struct {
	int (*prctl)(int option, ...);
	long (*syscall)(long number, ...);
} next;

static uint32_t calls_under_way;

void sandbox_hooks_start(void)
{
	next.prctl = symbol_find_next("prctl", NULL);
	next.syscall = symbol_find_next("syscall", NULL);
}

long system_call6(long number, long a, long b, long c, long d, long e, long f)
{
	__atomic_fetch_add(&calls_under_way, 1, __ATOMIC_SEQ_CST);
	long result = __atomic_load_n(&shim.has_quit, __ATOMIC_SEQ_CST) ?
			      -ENOSYS :
			      system_enter(number, a, b, c, d, e, f);
	__atomic_fetch_sub(&calls_under_way, 1, __ATOMIC_RELEASE);
	return result;
}

void sandbox_quit(void)
{
	if (ring_is_open()) {
		frames_await_naming();
		/* The recorder takes no block after this. Nobody will see those before it freed. */
		ring_write_mark(HEAP_QUIT);
		blocks_disown();
		ring_write_free(HEAP_UNMAP, 0, UINT64_MAX);
	}
	if (__atomic_exchange_n(&shim.has_quit, true, __ATOMIC_SEQ_CST))
		return;
	/* A filter can apply to the other threads too, and one may be in the middle of a sample. */
	struct system_time step = { .nanoseconds = AWAIT_STEP_NS };
	for (int i = 0; i < AWAIT_STEPS && __atomic_load_n(&calls_under_way, __ATOMIC_SEQ_CST); i++)
		system_enter(SYS_nanosleep, (long)&step, 0, 0, 0, 0, 0);
}

/* Libraries ask what the kernel supports with calls that must fail, such as those with no filter.
 */
HOOK(int, prctl, int option, long mode, long filter, long d, long e)
{
	shim_require();
	if (option == PR_SET_SECCOMP && ((int)mode == SECCOMP_MODE_STRICT || filter))
		sandbox_quit();
	return next.prctl(option, mode, filter, d, e);
}

HOOK(long, syscall, long number, long a, long b, long c, long d, long e, long f)
{
	shim_require();
	if (number == SYS_seccomp && (((int)a == SECCOMP_SET_MODE_STRICT && !(int)b) ||
				      ((int)a == SECCOMP_SET_MODE_FILTER && c)))
		sandbox_quit();
	if (number == SYS_prctl && (int)a == PR_SET_SECCOMP && ((int)b == SECCOMP_MODE_STRICT || c))
		sandbox_quit();
	return next.syscall(number, a, b, c, d, e, f);
}
