#include "capture/timer/stop.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/suspend.h"
#include "capture/procfs.h"

#define ARM_THUMB_FLAG 0x20
#define ARM_CPSR 16
/* Only this thread's tracees, and not the children of our other threads. */
#define OWN_TRACEES (__WALL | __WNOTHREAD)

/* Where things lie in NT_PRSTATUS, in words. */
static const struct {
	uint8_t words, pc;
	uint8_t general; /* how many DWARF registers there are */
	uint8_t by_dwarf_number[16]; /* for x86: on ARM the two orders are the same */
} layouts[ARCH_COUNT] = {
	[ARCH_X86_64] = { 27, 16, 16, { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0 } },
	[ARCH_X86] = { 17, 12, 8, { 6, 1, 2, 0, 15, 5, 3, 4 } },
	[ARCH_ARM64] = { 34, 32, 32 },
	[ARCH_ARM] = { 18, 15, 15 },
};

union prstatus {
	uint64_t wide[34];
	uint32_t narrow[34];
};

void stop_forget(struct stop *stop)
{
	if (stop->is_attached)
		suspend_allow();
	stop->is_attached = false;
}

/* Our own children are left for target_wait(). Any other reaches its parent only through us. */
static void pass_exit_on(const struct stop *stop)
{
	struct procfs_stat stat;
	if (stop->tid == stop->pid && procfs_read_stat(stop->pid, stop->tid, &stat) &&
	    stat.parent_pid == (uint32_t)getpid())
		return;
	waitpid((pid_t)stop->tid, NULL, WNOHANG | OWN_TRACEES);
}

bool stop_await(struct stop *stop)
{
	/* Without WNOWAIT the kernel would forget the signal, and our death would swallow it. */
	siginfo_t info = { 0 };
	int before;
	pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &before);
	long failed = TEMP_FAILURE_RETRY(
		waitid(P_PID, stop->tid, &info, WEXITED | WNOWAIT | OWN_TRACEES));
	pthread_setcancelstate(before, NULL);
	if (failed || info.si_code != CLD_TRAPPED) {
		if (!failed)
			pass_exit_on(stop);
		stop_forget(stop);
		return false;
	}
	stop->signal = info.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : info.si_status;
	return true;
}

bool stop_attach(struct stop *stop, uint32_t pid, uint32_t tid)
{
	*stop = (struct stop){ .pid = pid, .tid = tid, .is_attached = suspend_defer() };
	if (stop->is_attached && ptrace(PTRACE_SEIZE, (pid_t)tid, NULL, NULL) != 0)
		stop_forget(stop);
	return stop->is_attached;
}

void stop_request(const struct stop *stop)
{
	/* It fails only for a thread that has just been killed, which the wait finds. */
	ptrace(PTRACE_INTERRUPT, (pid_t)stop->tid, NULL, NULL);
}

void stop_release(struct stop *stop)
{
	/* It fails for a thread that was killed meanwhile, whose end its tracer must collect. */
	while (ptrace(PTRACE_DETACH, (pid_t)stop->tid, NULL, (void *)(intptr_t)stop->signal) != 0 &&
	       stop_await(stop))
		continue;
	stop_forget(stop);
}

static uint64_t word_at(const union prstatus *status, enum arch arch, unsigned int index)
{
	return arch_info(arch)->word_size == 8 ? status->wide[index] : status->narrow[index];
}

bool stop_read_registers(const struct stop *stop, struct registers *out)
{
	union prstatus status = { 0 };
	struct iovec bytes = { &status, sizeof(status) };
	if (ptrace(PTRACE_GETREGSET, (pid_t)stop->tid, NT_PRSTATUS, &bytes) != 0)
		return false;
	enum arch arch = arch_info(ARCH_HOST)->compat;
	if (bytes.iov_len != (size_t)layouts[arch].words * arch_info(arch)->word_size)
		arch = ARCH_HOST;
	bool is_x86 = arch == ARCH_X86_64 || arch == ARCH_X86;
	bool is_thumb = arch == ARCH_ARM && (word_at(&status, arch, ARM_CPSR) & ARM_THUMB_FLAG);
	*out = (struct registers){ arch,
				   .pc = word_at(&status, arch, layouts[arch].pc) | is_thumb };
	for (unsigned int i = 0; i < layouts[arch].general; i++)
		registers_set(
			out, i,
			word_at(&status, arch, is_x86 ? layouts[arch].by_dwarf_number[i] : i));
	return true;
}
