/* Starts the shim, at the first hook that is called or else as a constructor. */
#include <sys/auxv.h>

#include "capture/heap/shim/shim.h"
#include "capture/heap/shim/system.h"

struct shim shim;
__thread struct shim_thread shim_thread;

/* The vdso's, and not the C library's, for which libfaketime and its like would answer. */
static int (*read_clock)(int clock, struct system_time *out);

uint64_t shim_now_ns(void)
{
	struct system_time now = { 0 };
	if (read_clock)
		read_clock(CLOCK_MONOTONIC, &now);
	else
		SYSTEM_CALL(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	return (uint64_t)now.seconds * 1000000000 + (uint64_t)now.nanoseconds;
}

/* The process has one thread: making another would have allocated. */
void shim_start(void)
{
	shim.self = symbol_own_library();
	read_clock = symbol_find("__vdso_clock_gettime") ?: symbol_find("__kernel_clock_gettime");
	malloc_hooks_start();
	new_hooks_start();
	mmap_hooks_start();
	exec_hooks_start();
	sandbox_hooks_start();
	/* The kernel puts those bytes above the first frame. */
	shim.main_stack_top = getauxval(AT_RANDOM);
	shim.main_thread = &shim_thread;
	shim.area = ring_open();
	__atomic_store_n(&shim.is_ready, true, __ATOMIC_RELEASE);
}

__attribute__((constructor)) static void construct(void)
{
	shim_require();
	if (!ring_is_open())
		return;
	ring_pid();
	if (!jemalloc_hooks_start())
		sandbox_quit();
	/* The recorder has to say how Python's frames are read before there are any. */
	if (python_hooks_start())
		ring_await_reader(shim_now_ns());
}

__attribute__((destructor)) static void destruct(void)
{
	frames_await_naming();
}

#ifdef __arm__
/* Our unwind tables name these, but only so that a linker includes them. The unwinder has its own.
 */
__asm__(".irp n, 0, 1\n"
	".globl __aeabi_unwind_cpp_pr\\n\n"
	".hidden __aeabi_unwind_cpp_pr\\n\n"
	".set __aeabi_unwind_cpp_pr\\n, shim_start\n"
	".endr");
#endif
