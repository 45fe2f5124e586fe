#include "capture/timer/stop.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "capture/procfs.h"

/* The kernel's own: "restart, unless a signal handler runs". */
#define ERESTARTNOHAND 514

#define ARM_THUMB_FLAG 0x20
#define ARM_ORIG_R0 17
#define ARM_CPSR 16
#define ARM_SVC 0xef000000
#define THUMB_SVC 0xdf00
#define ARM64_SVC 0xd4000001
#define X86_SYSCALL 0x050f
#define X86_INT_80 0x80cd

/* Where things lie in NT_PRSTATUS, in words. */
static const struct {
	uint8_t words, pc, result, number;
	uint8_t general; /* how many DWARF registers there are */
	uint8_t by_dwarf_number[16]; /* for x86: on ARM the two orders are the same */
} layouts[ARCH_COUNT] = {
	[ARCH_X86_64] = { 27,
			  16,
			  10,
			  15,
			  16,
			  { 10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0 } },
	[ARCH_X86] = { 17, 12, 6, 11, 8, { 6, 1, 2, 0, 15, 5, 3, 4 } },
	[ARCH_ARM64] = { 34, 32, 0, 8, 32 },
	[ARCH_ARM] = { 18, 15, 0, 7, 15 },
};

static bool is_x86(enum arch arch)
{
	return arch == ARCH_X86_64 || arch == ARCH_X86;
}

static size_t layout_size(enum arch arch)
{
	return (size_t)layouts[arch].words * arch_info(arch)->word_size;
}

static uint64_t get_word(const struct stop *stop, unsigned int index)
{
	if (arch_info(stop->arch)->word_size == 8)
		return stop->bytes[index];
	uint32_t word;
	memcpy(&word, (const uint8_t *)stop->bytes + index * sizeof(word), sizeof(word));
	return word;
}

static int64_t get_signed(const struct stop *stop, unsigned int index)
{
	uint64_t word = get_word(stop, index);
	return arch_info(stop->arch)->word_size == 8 ? (int64_t)word : (int32_t)word;
}

static void set_word(struct stop *stop, unsigned int index, uint64_t value)
{
	uint32_t word = (uint32_t)value;
	if (arch_info(stop->arch)->word_size == 8)
		stop->bytes[index] = value;
	else
		memcpy((uint8_t *)stop->bytes + index * sizeof(word), &word, sizeof(word));
}

static void load_registers(struct stop *stop)
{
	struct iovec bytes = { stop->bytes, sizeof(stop->bytes) };
	enum arch compat = arch_info(ARCH_HOST)->compat;
	if (ptrace(PTRACE_GETREGSET, (pid_t)stop->tid, NT_PRSTATUS, &bytes) == 0)
		stop->arch = bytes.iov_len == layout_size(compat) ? compat : ARCH_HOST;
}

static void store_registers(struct stop *stop)
{
	struct iovec bytes = { stop->bytes, layout_size(stop->arch) };
	ptrace(PTRACE_SETREGSET, (pid_t)stop->tid, NT_PRSTATUS, &bytes);
}

bool stop_request(struct stop *stop, uint32_t pid, uint32_t tid)
{
	*stop = (struct stop){ .pid = pid, .tid = tid };
	if (ptrace(PTRACE_SEIZE, (pid_t)tid, NULL, NULL) != 0)
		return false;
	/* It fails only for a thread that has just exited or called exec, which the check finds. */
	ptrace(PTRACE_INTERRUPT, (pid_t)tid, NULL, NULL);
	return true;
}

/* Our own children are left for target_wait(). Any other reaches its parent only through us. */
static void pass_exit_on(const struct stop *stop)
{
	struct procfs_stat stat;
	if (stop->tid == stop->pid && procfs_read_stat(stop->pid, stop->tid, &stat) &&
	    stat.parent_pid == (uint32_t)getpid())
		return;
	waitpid((pid_t)stop->tid, NULL, WNOHANG | __WALL);
}

enum stop_state stop_check(struct stop *stop)
{
	/* Without WNOWAIT the kernel would forget the signal, and our death would swallow it. */
	siginfo_t info = { 0 };
	if (waitid(P_PID, stop->tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0) {
		/* A thread that calls exec takes the id of its process, and is still ours. */
		if (stop->tid == stop->pid ||
		    ptrace(PTRACE_INTERRUPT, (pid_t)stop->pid, NULL, NULL) != 0)
			return STOP_GONE;
		stop->tid = stop->pid;
		return STOP_PENDING;
	}
	if (!info.si_pid)
		return STOP_PENDING;
	if (info.si_code != CLD_TRAPPED) {
		pass_exit_on(stop);
		return STOP_GONE;
	}
	stop->signal = info.si_status >> 8 == PTRACE_EVENT_STOP ? 0 : info.si_status;
	load_registers(stop);
	return stop->arch == ARCH_UNKNOWN ? STOP_PENDING : STOP_STOPPED;
}

bool stop_is_lost(const struct stop *stop)
{
	return stop->tid == stop->pid &&
	       ptrace(PTRACE_INTERRUPT, (pid_t)stop->tid, NULL, NULL) != 0;
}

bool stop_release(const struct stop *stop)
{
	return ptrace(PTRACE_DETACH, (pid_t)stop->tid, NULL, (void *)(intptr_t)stop->signal) == 0;
}

static bool is_thumb(const struct stop *stop)
{
	return stop->arch == ARCH_ARM && (get_word(stop, ARM_CPSR) & ARM_THUMB_FLAG);
}

void stop_registers(const struct stop *stop, struct registers *out)
{
	const typeof(layouts[0]) *layout = &layouts[stop->arch];
	*out = (struct registers){ stop->arch, .pc = get_word(stop, layout->pc) | is_thumb(stop) };
	for (unsigned int i = 0; i < layout->general; i++)
		registers_set(out, i,
			      get_word(stop, is_x86(stop->arch) ? layout->by_dwarf_number[i] : i));
}

static size_t call_size(const struct stop *stop)
{
	return is_x86(stop->arch) || is_thumb(stop) ? 2 : 4;
}

/*
 * The registers alone do not tell. Once x86 has set a thread back to restart a call, they read as
 * if the call had returned its own number. A sysenter returns to just after an int 0x80.
 */
static bool follows_call(const struct stop *stop)
{
	uint32_t instruction = 0;
	uint64_t pc = get_word(stop, layouts[stop->arch].pc);
	procfs_read_memory(stop->tid, pc - call_size(stop), call_size(stop), &instruction);
	if (is_x86(stop->arch))
		return instruction == (stop->arch == ARCH_X86 ? X86_INT_80 : X86_SYSCALL);
	if (stop->arch == ARCH_ARM64)
		return instruction == ARM64_SVC;
	return instruction == (is_thumb(stop) ? THUMB_SVC : ARM_SVC);
}

bool stop_find_call(const struct stop *stop, struct stopped_call *out)
{
	int64_t number = get_signed(stop, layouts[stop->arch].number);
	if (number < 0 || !follows_call(stop))
		return false;
	if (stop->arch == ARCH_ARM && get_signed(stop, ARM_ORIG_R0) == -1)
		return false;
	*out = (struct stopped_call){ .result = get_signed(stop, layouts[stop->arch].result) };

	/* On ARM they differ after a signal handler, whose return was the last call. */
	struct procfs_syscall entry;
	out->has_first_argument =
		procfs_read_syscall(stop->pid, stop->tid, &entry) && entry.call.number == number;
	if (out->has_first_argument)
		out->call = entry.call;
	for (unsigned int i = 1; !out->has_first_argument && i < ARRAY_SIZE(out->call.arguments);
	     i++)
		out->call.arguments[i] = get_word(stop, i);
	out->call.arch = stop->arch;
	out->call.number = number;
	return out->has_first_argument || !is_x86(stop->arch);
}

void stop_set_result(struct stop *stop, int64_t result)
{
	set_word(stop, layouts[stop->arch].result, (uint64_t)result);
	store_registers(stop);
}

void stop_restart_call(struct stop *stop, const struct system_call *call)
{
	/* x86 decides on a restart after the stop, and ARM before it. */
	if (is_x86(stop->arch)) {
		stop_set_result(stop, -ERESTARTNOHAND);
		return;
	}
	unsigned int pc = layouts[stop->arch].pc;
	set_word(stop, pc, get_word(stop, pc) - call_size(stop));
	stop_set_result(stop, (int64_t)call->arguments[0]);
}
