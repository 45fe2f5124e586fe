/* Does what a careless shim would die of. The first argument names what: see main(). */
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)
#define STACK_BYTES ((size_t)128 << 10)
#define SITE __attribute__((noipa)) static

static void *volatile kept;
static ucontext_t scheduler, coroutine;

static void *map(size_t size)
{
	return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

SITE void by_coroutine(void)
{
	for (;;) {
		kept = malloc(MIB);
		swapcontext(&coroutine, &scheduler);
	}
}

static void *schedule(void *pool)
{
	getcontext(&coroutine);
	coroutine.uc_stack = (stack_t){ .ss_sp = pool, .ss_size = STACK_BYTES };
	makecontext(&coroutine, by_coroutine, 0);
	swapcontext(&scheduler, &coroutine);
	munmap((char *)pool + STACK_BYTES, STACK_BYTES);
	swapcontext(&scheduler, &coroutine);
	return NULL;
}

/* One mapping holds a coroutine's stack, a part that is unmapped later, and the thread's stack. */
static int adjoining_stacks(void)
{
	char *pool = map(4 * STACK_BYTES);
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, pool + 2 * STACK_BYTES, 2 * STACK_BYTES);
	pthread_t thread;
	return pthread_create(&thread, &attributes, schedule, pool) || pthread_join(thread, NULL);
}

/* One system call has the first outcome, and all others the second. */
static long filter(int number, unsigned int outcome, unsigned int otherwise)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, outcome),
		BPF_STMT(BPF_RET | BPF_K, otherwise),
	};
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){ 4, steps });
}

SITE void by_child(int is_strict)
{
	/* The allocator keeps this room, and so needs no system call for the last block. */
	free(kept = malloc(100000));
	void *block = kept = malloc(2 * MIB);
	kept = map(3 * MIB);
	if (is_strict ? prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT, 0, 0, 0) :
			filter(SYS_exit, SECCOMP_RET_ALLOW, SECCOMP_RET_KILL_PROCESS))
		_exit(1);
	kept = malloc(50000);
	syscall(SYS_exit, !block);
}

/* It only asks whether there is seccomp, as libseccomp does. */
SITE void by_parent(void)
{
	syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL);
	syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL);
	kept = malloc(MIB);
}

static int sandboxed_child(int is_strict)
{
	by_parent();
	if (!fork())
		by_child(is_strict);
	int status;
	return wait(&status) < 0 || status;
}

int main(int count, char **words)
{
	if (!strcmp(words[1], "stacks"))
		return adjoining_stacks();
	if (!strcmp(words[1], "preload"))
		return puts(getenv("LD_PRELOAD") ?: "none") < 0;
	/* Runs a command as some containers would. */
	if (!strcmp(words[1], "contain"))
		return filter(SYS_process_vm_readv, SECCOMP_RET_ERRNO | EPERM, SECCOMP_RET_ALLOW) ||
		       execvp(words[2], words + 2);
	return sandboxed_child(!strcmp(words[1], "strict"));
}
