#include "capture/inspection.h"

#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/privilege.h"
#include "capture/frames/reader.h"
#include "capture/method.h"
#include "capture/procfs.h"

/*
 * If reading a lock's owner takes long, we were held up, and cannot say when it held the lock. Past
 * the first bound it is read again; the second is for a slow machine.
 */
#define READING_QUICK_NS (20 * NS_PER_US)
#define READING_MOST_NS (NS_PER_MS / 2)
#define READING_ATTEMPTS 3

/* A copy ends where the stack does, so only deep stacks pay for this. */
#define STACK_LIMIT (256 * 1024)

void inspector_init(struct inspector *inspector, const struct capture_options *options,
		    const struct raw_sink *sink)
{
	*inspector = (struct inspector){ .sink = sink };
	if (options->call_graph == CALL_GRAPH_NONE)
		return;
	inspector->frames = frame_reader_create(options->frame_programs);
	inspector->capacity = options->stack_size ? options->stack_size : STACK_LIMIT;
	inspector->bytes = mem_resize(NULL, inspector->capacity, 1);
}

void inspector_deinit(struct inspector *inspector)
{
	frame_reader_destroy(inspector->frames);
	free(inspector->bytes);
	resource_finder_deinit(&inspector->resources);
}

struct raw_stack inspector_copy_stack(struct inspector *inspector, uint32_t pid, uint32_t tid)
{
	const struct registers *registers = &inspector->registers;
	inspector->pc = registers->arch == ARCH_ARM ? registers->pc & ~UINT64_C(1) : registers->pc;
	struct raw_stack stack = { .user_chain = &inspector->pc,
				   .user_depth = 1,
				   .registers = registers };
	if (inspector->capacity) {
		uint64_t from = registers->values[arch_info(registers->arch)->stack_pointer];
		stack.size_wanted = stack.size = (uint32_t)procfs_read_memory(
			tid, from, inspector->capacity, inspector->bytes);
		stack.bytes = stack.size ? inspector->bytes : NULL;
		frame_reader_read(inspector->frames, pid, tid, &stack);
	}
	return stack;
}

static enum look note_denial(struct inspector *inspector, uint32_t pid, uint32_t tid)
{
	/* The files of a thread that has given up its memory belong to root. */
	struct procfs_stat stat;
	if (!procfs_read_stat(pid, tid, &stat) || procfs_stat_is_dead(&stat) || stat.exiting)
		return LOOK_GONE;
	if (inspector->denied)
		return LOOK_DENIED;
	inspector->denied = true;
	bool yama = file_read_number("/proc/sys/kernel/yama/ptrace_scope", 0) > 0;
	capture_note(inspector->sink, "wait-stacks-denied",
		     "Waits have their times but no stacks or reasons: this user may not look into "
		     "process %u. To allow it, %s%s.",
		     pid, PRIVILEGE_REMEDY("SYS_PTRACE"),
		     yama ? ", or start it under hotwait, or set kernel.yama.ptrace_scope=0" : "");
	return LOOK_DENIED;
}

/* The kernel keeps the registers that carry arguments, and a frame may be found through one. */
static void set_registers(struct registers *registers, const struct procfs_syscall *entry)
{
	static const uint8_t argument_registers[ARCH_COUNT][6] = {
		[ARCH_X86_64] = { 5, 4, 1, 10, 8, 9 },
		[ARCH_X86] = { 3, 1, 2, 6, 7, 5 },
		[ARCH_ARM64] = { 0, 1, 2, 3, 4, 5 },
		[ARCH_ARM] = { 0, 1, 2, 3, 4, 5 },
	};
	const struct system_call *call = &entry->call;
	*registers = (struct registers){ .arch = call->arch, .pc = entry->pc };
	registers_set(registers, arch_info(call->arch)->stack_pointer, entry->stack_pointer);
	for (size_t i = 0; call->number != SYSTEM_CALL_NONE && i < ARRAY_SIZE(call->arguments); i++)
		registers_set(registers, argument_registers[call->arch][i], call->arguments[i]);
}

/* A 32-bit ARM kernel shows a thread in a page fault with the number of its last system call. */
static bool follows_arm_system_call(uint32_t tid, uint64_t pc)
{
	uint16_t code[2];
	if (procfs_read_memory(tid, (pc & ~UINT64_C(1)) - sizeof(code), sizeof(code), code) !=
	    sizeof(code))
		return false;
	return code[1] == 0xdf00 || (code[0] == 0 && code[1] == 0xef00); /* svc 0, Thumb or ARM */
}

enum look inspector_inspect(struct inspector *inspector, uint32_t pid, uint32_t tid, enum arch arch,
			    struct raw_inspection *out)
{
	uint64_t began_ns = clock_now_ns();
	struct procfs_syscall entry;
	if (!procfs_read_syscall(pid, tid, &entry)) {
		if (errno == EPERM || errno == EACCES)
			return note_denial(inspector, pid, tid);
		*out = (struct raw_inspection){ .began_ns = began_ns, .cause.reason = REASON_CPU };
		return errno == EAGAIN ? LOOK_RUNNING : LOOK_GONE;
	}
	*out = (struct raw_inspection){ .began_ns = began_ns,
					.cause.reason = REASON_OTHER,
					.call_read_ns = clock_now_ns() - began_ns };
	/* A kernel thread, or one that is exiting. */
	if (!entry.pc || arch == ARCH_UNKNOWN)
		return LOOK_BLOCKED;

	entry.call.arch = arch;
	if (arch == ARCH_ARM && !follows_arm_system_call(tid, entry.pc))
		entry.call.number = SYSTEM_CALL_NONE;
	set_registers(&inspector->registers, &entry);
	out->stack = inspector_copy_stack(inspector, pid, tid);
	/* A stopped thread still shows the system call that the stop broke into. */
	struct procfs_stat stat = { 0 };
	procfs_read_stat(pid, tid, &stat);
	if (stat.state == 'T' || stat.state == 't') {
		out->cause.reason = REASON_STOPPED;
		return LOOK_BLOCKED;
	}
	out->cause = cause_from_call(tid, &entry.call, stat.state == 'S');
	if (out->cause.owner_address) {
		struct raw_event owner = inspector_read_owner(pid, tid, out->cause.owner_address);
		out->cause.owner_tid = owner.owner.tid;
		out->owner_read_ns = owner.time_ns - began_ns;
	}
	resource_inspect(&inspector->resources, pid, tid, &entry.call, &out->cause);
	return LOOK_BLOCKED;
}

struct raw_event inspector_read_owner(uint32_t pid, uint32_t tid, uint64_t owner_address)
{
	uint32_t word = 0;
	uint64_t before_ns = 0, taken_ns = UINT64_MAX;
	for (int attempt = 0; attempt < READING_ATTEMPTS && taken_ns > READING_QUICK_NS;
	     attempt++) {
		before_ns = clock_now_ns();
		procfs_read_memory(tid, owner_address, sizeof(word), &word);
		taken_ns = clock_now_ns() - before_ns;
	}
	struct raw_event event = raw_event_at(RAW_OWNER, pid, tid, before_ns + taken_ns / 2);
	event.owner.tid = taken_ns <= READING_MOST_NS ? futex_owner_in(word) : 0;
	return event;
}
