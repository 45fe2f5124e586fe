/* hard CASE...: does, in turn, the things that profilers get wrong. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "burn.h"

#define CASE(name) NOINLINE void case_##name(void)
#define CALL(...)             \
	do {                  \
		__VA_ARGS__;  \
		KEEP_FRAME(); \
	} while (0)

#ifndef WORK
#define WORK work
#endif

static char *self;

BURNER(WORK)

CASE(plain)
{
	CALL(WORK());
}

CASE(fork)
{
	if (!fork()) {
		prctl(PR_SET_NAME, "child");
		WORK();
		_exit(0);
	}
	wait(NULL);
}

CASE(vfork)
{
	if (!vfork()) {
		WORK();
		execl("./other", "other", "plain", NULL);
		_exit(1);
	}
	wait(NULL);
}

static void *exec_other(void *unused)
{
	execl("./other", "other", "plain", NULL);
	exit(1);
}

CASE(exec_in_thread)
{
	pthread_t thread;
	pthread_create(&thread, NULL, exec_other, NULL);
	pthread_join(thread, NULL);
}

CASE(exec_from_memory)
{
	int copy = memfd_create("copy", 0);
	sendfile(copy, open("./other", O_RDONLY), NULL, 1 << 30);
	fexecve(copy, (char *[]){ "other", "plain", "pause", NULL }, environ);
	exit(1);
}

CASE(pause)
{
	linger();
}

CASE(unlink)
{
	unlink(self);
}

#ifndef STATIC
NOINLINE void *run_plugin(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	void (*run)(void) = dlsym(library, "plugin_run");
	run();
	dlclose(library);
	return run;
}

CASE(plugins)
{
	void *first = run_plugin("./first.so");
	puts(run_plugin("./second.so") == first ? "same address" : "another address");
}
#endif

#ifdef TINY
int plugin_tiny(int n);

CASE(tiny_calls)
{
	FOR_PHASE(8 * PHASE_MS, 50 * setting("PHASE_STOPS"))
	for (int i = 0; i < 10000;)
		i = plugin_tiny(i);
}
#endif

CASE(clock)
{
	FOR_MS(PHASE_MS)
	for (int i = 0; i < 2000; i++)
		now();
}

NOINLINE void descend(int frames, size_t bytes)
{
	char *room = __builtin_alloca(bytes);
	memset(room, 1, bytes);
	__asm__ volatile("" : : "r"(room) : "memory");
	CALL(frames > 1 ? descend(frames - 1, bytes) : WORK());
}

CASE(deep_20k)
{
	CALL(descend(20, 1000));
}

CASE(deep_100k)
{
	CALL(descend(100, 1000));
}

CASE(deep_5000)
{
	CALL(descend(5000, 1));
}

NOINLINE void *mostly_unused(void *unused)
{
	char buffer[20000];
	__asm__ volatile("" : : "r"(buffer) : "memory");
	/* The recorder may need to see one cut stack first. */
	WORK();
	linger();
	CALL(case_plain());
	return NULL;
}

/* A new thread's stack is sure to be untouched. */
CASE(untouched)
{
	pthread_t thread;
	pthread_create(&thread, NULL, mostly_unused, NULL);
	pthread_join(thread, NULL);
}

NOINLINE void handler(int number)
{
	CALL(WORK());
	linger();
	KEEP_FRAME();
}

NOINLINE void interrupted(int number, int flags)
{
	sigaction(number, &(struct sigaction){ .sa_handler = handler, .sa_flags = flags }, NULL);
	CALL(raise(number));
}

CASE(signal)
{
	CALL(interrupted(SIGUSR1, 0));
}

CASE(sigaltstack)
{
	sigaltstack(&(stack_t){ .ss_sp = malloc(1 << 17), .ss_size = 1 << 17 }, NULL);
	CALL(interrupted(SIGUSR2, SA_ONSTACK));
}

CASE(coroutine)
{
	static ucontext_t back, context;
	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = malloc(1 << 16), .ss_size = 1 << 16 };
	context.uc_link = &back;
	makecontext(&context, case_plain, 0);
	swapcontext(&back, &context);
}

NOINLINE __attribute__((noreturn)) void never_returns(void)
{
	WORK();
	exit(0);
}

/* Its return address is the first byte after it. */
CASE(noreturn)
{
	never_returns();
}

#ifdef __x86_64__
/* No unwind table, no type and no size; and the address of a function lies on top of its stack. */
void bare_leaf(long count, void (*decoy)(void));
__asm__(".text\n"
	"bare_leaf: add $9, %rsi; push %rsi\n"
	"1: dec %rdi; jnz 1b\n"
	"pop %rsi; ret");

CASE(assembly)
{
	FOR_MS(PHASE_MS)
	bare_leaf(200000, case_fork);
}
#endif

CASE(odd_thread_name)
{
	prctl(PR_SET_NAME, "=1+1;\n\033[31m\xff</");
}

#define ENTRY(name)                \
	{                          \
#name, case_##name \
	}
static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	ENTRY(plain),
	ENTRY(fork),
	ENTRY(vfork),
	ENTRY(exec_in_thread),
	ENTRY(exec_from_memory),
	ENTRY(pause),
	ENTRY(unlink),
	ENTRY(clock),
	ENTRY(deep_20k),
	ENTRY(deep_100k),
	ENTRY(deep_5000),
	ENTRY(untouched),
	ENTRY(signal),
	ENTRY(sigaltstack),
	ENTRY(coroutine),
	ENTRY(noreturn),
	ENTRY(odd_thread_name),
#ifndef STATIC
	ENTRY(plugins),
#endif
#ifdef TINY
	ENTRY(tiny_calls),
#endif
#ifdef __x86_64__
	ENTRY(assembly),
#endif
};

int main(int argc, char **argv)
{
	self = argv[0];
	for (int i = 1; i < argc; i++) {
		size_t n = 0;
		while (strcmp(cases[n].name, argv[i]) != 0)
			if (++n == sizeof(cases) / sizeof(cases[0]))
				return 2;
		CALL(cases[n].run());
	}
	return 0;
}
