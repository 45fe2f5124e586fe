/* odd_frames CASE...: frames whose callers an unwinder is tempted to guess. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <string.h>

#include "burn.h"

#define CALL(...)             \
	do {                  \
		__VA_ARGS__;  \
		KEEP_FRAME(); \
	} while (0)
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")
#define NO_FRAME_POINTER NOINLINE __attribute__((optimize("omit-frame-pointer")))

BURNER(work)

NOINLINE void litter(void (*inner)(void))
{
	char room[64];
	USE(room);
	CALL(inner());
}

NOINLINE void returned_long_ago(void)
{
	CALL(litter((void (*)(void))getppid));
}

/* Its array holds the frames of returned_long_ago(). */
NOINLINE void wait_over_litter(int size)
{
	USE(alloca(size));
	CALL(usleep(200000));
}

NOINLINE void serve(void)
{
	CALL(returned_long_ago());
	CALL(wait_over_litter(1024));
}

NO_FRAME_POINTER void endless_loop(void (*body)(void))
{
	for (;;)
		CALL(body());
}

NOINLINE void work_and_exit(void)
{
	work();
	exit(0);
}

NO_FRAME_POINTER void dispatch(void)
{
	CALL(endless_loop(work_and_exit));
}

NOINLINE void never_return(void)
{
	CALL(dispatch());
}

NOINLINE void work_and_linger(void)
{
	CALL(work());
	CALL(linger());
}

/* Ruby keeps the stack of each thread's interpreter so. */
NOINLINE void hold_a_megabyte(int size)
{
	USE(alloca(size));
	CALL(work_and_linger());
}

NOINLINE void *thread_main(void *unused)
{
	CALL(hold_a_megabyte(1 << 20));
	return NULL;
}

NOINLINE void start_thread_with_huge_frame(void)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, 2 << 20);
	pthread_t thread;
	pthread_create(&thread, &attributes, thread_main, NULL);
	pthread_join(thread, NULL);
}

#ifdef __x86_64__
void call_on_stack(void (*function)(void), char *top);
__asm__(".text; .type call_on_stack, @function\n"
	"call_on_stack: .cfi_startproc\n"
	"push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
	"mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
	"mov %rsi, %rsp; call *%rdi\n"
	"leave; .cfi_def_cfa %rsp, 8\n"
	"ret; .cfi_endproc; .size call_on_stack, . - call_on_stack");

NOINLINE void switch_stack(char *top)
{
	CALL(call_on_stack(work_and_linger, top));
}

#define SECOND_STACK_SIZE (1 << 16)

NOINLINE void use_stack_on_heap(void)
{
	CALL(switch_stack((char *)malloc(SECOND_STACK_SIZE) + SECOND_STACK_SIZE));
}

/* This one lies above the frames that lead to it. */
NOINLINE void use_stack_in_frame(void)
{
	_Alignas(16) char stack[SECOND_STACK_SIZE];
	CALL(switch_stack(stack + SECOND_STACK_SIZE));
}
#endif

NOINLINE void recurse(int depth)
{
	CALL(depth ? recurse(depth - 1) : work());
}

NO_FRAME_POINTER void frameless(void)
{
	CALL(work());
}

NOINLINE void skipped_by_chains(void)
{
	CALL(frameless());
}

int main(int argc, char **argv)
{
	for (char **name = argv + 1; *name; name++) {
		if (!strcmp(*name, "litter"))
			serve();
		if (!strcmp(*name, "endless"))
			never_return();
		if (!strcmp(*name, "huge"))
			start_thread_with_huge_frame();
		if (!strcmp(*name, "deep"))
			recurse(200);
		if (!strcmp(*name, "frameless"))
			skipped_by_chains();
#ifdef __x86_64__
		if (!strcmp(*name, "on_heap"))
			use_stack_on_heap();
		if (!strcmp(*name, "in_frame"))
			use_stack_in_frame();
#endif
	}
	return 0;
}
