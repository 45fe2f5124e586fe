#include "capture/probe/entry_stop.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "base/file.h"

/* The trap, and the word of NT_PRSTATUS that is the pc. */
#if defined(__aarch64__)
#define TRAP 0xd4200000UL /* brk #0 */
#define TRAP_MASK 0xffffffffUL
#define PC_WORD 32
#else
#define TRAP 0xccUL /* int3 */
#define TRAP_MASK 0xffUL
#define PC_WORD 16
#endif

struct error *entry_stop_request(pid_t child)
{
	if (ptrace(PTRACE_SEIZE, child, 0L,
		   (long)(PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_EXITKILL)))
		return error_advise(error_from_errno(errno, "holding the program at its start"),
				    "start it yourself, and attach with -p");
	return NULL;
}

/* A library's constructor has forked, and the copy has our trap in place of `word`. */
static void release_copy(pid_t child, unsigned long entry, unsigned long word)
{
	unsigned long copy;
	if (ptrace(PTRACE_GETEVENTMSG, child, 0L, &copy))
		return;
	TEMP_FAILURE_RETRY(waitpid((pid_t)copy, NULL, __WALL));
	ptrace(PTRACE_POKETEXT, (pid_t)copy, entry, word);
	ptrace(PTRACE_DETACH, (pid_t)copy, 0L, 0L);
}

/* Passes on all signals but the trap. */
static struct error *await_stop(pid_t child, int wanted, unsigned long entry, unsigned long word)
{
	for (;;) {
		siginfo_t info = { 0 };
		if (TEMP_FAILURE_RETRY(waitid(P_PID, (id_t)child, &info, WEXITED | WNOWAIT)) ||
		    info.si_code != CLD_TRAPPED)
			return error_create("the program ended before its first instruction");
		if (info.si_status == wanted)
			return NULL;
		if (info.si_status >> 8 == PTRACE_EVENT_FORK)
			release_copy(child, entry, word);
		ptrace(PTRACE_CONT, child, 0L, (long)(info.si_status >> 8 ? 0 : info.si_status));
	}
}

/* 0 for a program of another word size. */
static unsigned long entry_address(pid_t child)
{
	AUTO(mem_free) char *path = string_format("/proc/%d/auxv", child);
	AUTO(vector_deinit) struct buffer bytes = { 0 };
	error_discard(file_read_all(path, 1 << 16, &bytes));
	unsigned long pair[2];
	for (size_t at = 0; at + sizeof(pair) <= bytes.count; at += sizeof(pair)) {
		memcpy(pair, bytes.items + at, sizeof(pair));
		if (pair[0] == AT_ENTRY)
			return pair[1];
	}
	return 0;
}

struct error *entry_stop_await(pid_t child)
{
	TRY(await_stop(child, SIGTRAP | PTRACE_EVENT_EXEC << 8, 0, 0));
	unsigned long entry = entry_address(child);
	if (!entry)
		return error_create("only the functions of 64-bit programs can be timed");
	errno = 0;
	unsigned long word = (unsigned long)ptrace(PTRACE_PEEKTEXT, child, entry, 0L);
	if (errno || ptrace(PTRACE_POKETEXT, child, entry, (word & ~TRAP_MASK) | TRAP) ||
	    ptrace(PTRACE_CONT, child, 0L, 0L))
		return error_from_errno(errno, "running the program to its entry point");
	TRY(await_stop(child, SIGTRAP, entry, word));

	unsigned long registers[64];
	struct iovec set = { registers, sizeof(registers) };
	if (ptrace(PTRACE_GETREGSET, child, (long)NT_PRSTATUS, &set))
		return error_from_errno(errno, "reading the program's registers");
	if (registers[PC_WORD] - entry > 1)
		return error_create("the program hit a trap before its entry point");
	registers[PC_WORD] = entry;
	if (ptrace(PTRACE_POKETEXT, child, entry, word) ||
	    ptrace(PTRACE_SETREGSET, child, (long)NT_PRSTATUS, &set))
		return error_from_errno(errno, "restoring the program's first instruction");
	return NULL;
}

void entry_stop_release(pid_t child)
{
	ptrace(PTRACE_DETACH, child, 0L, 0L);
}
