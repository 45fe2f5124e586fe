/* Runs a process's frame program (capture/frames/program.h) for a stack that is being recorded. */
#ifndef CAPTURE_BPF_KERNEL_FRAMES_H
#define CAPTURE_BPF_KERNEL_FRAMES_H

#include "capture/bpf/kernel/ring.h"
#include "capture/frames/program.h"

/* Where the program runs, which decides the helpers that it may use. */
enum hook_kind {
	FROM_SAMPLE,
	FROM_KPROBE,
	FROM_TRACEPOINT,
	FROM_SWEEP, /* on another task */
	HOOK_KIND_COUNT
};

/* What cannot be read is zeroed. */
static __always_inline bool user_memory_read(void *out, uint32_t size, const void *address,
					     struct task_struct *task, enum hook_kind hook)
{
	return !(hook == FROM_SWEEP ? bpf_copy_from_user_task(out, size, address, task, 0) :
				      bpf_probe_read_user(out, size, address));
}

/* By pid. User space sets and removes them; a fork copies one, and an exec drops it. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(map_flags, BPF_F_NO_PREALLOC);
	__uint(max_entries, 16384);
	__type(key, uint32_t);
	__type(value, struct frame_program);
} frame_programs SEC(".maps");

/* A sample may interrupt a wait's hook, and both may interrupt a sweep: each has its own. */
enum { MACHINE_FOR_SAMPLES, MACHINE_FOR_WAITS, MACHINE_FOR_SWEEPS, MACHINE_COUNT };

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, MACHINE_COUNT);
	__type(key, uint32_t);
	__type(value, struct frame_machine);
} frame_machines SEC(".maps");

/* A read costs the same for a word as for a line, and a frame's fields lie side by side. */
#define FRAME_LINE_WORDS 32
#define FRAME_LINE_BYTES (FRAME_LINE_WORDS * sizeof(uint64_t))
#define FRAME_LINE_COUNT 16

struct frame_lines {
	uint64_t starts[FRAME_LINE_COUNT]; /* their addresses, or 0 */
	uint64_t words[FRAME_LINE_COUNT][FRAME_LINE_WORDS];
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, MACHINE_COUNT);
	__type(key, uint32_t);
	__type(value, struct frame_lines);
} frame_lines SEC(".maps");

struct frame_run {
	struct frame_machine *machine;
	const struct frame_program *program;
	struct task_struct *task;
	struct frame_lines *lines;
};

static __always_inline uint64_t frames_load(struct frame_run *run, uint64_t address, uint64_t size,
					    enum hook_kind hook)
{
	uint64_t value = 0, start = address & ~(FRAME_LINE_BYTES - 1);
	barrier_var(size);
	/* A read that faults is slow, and the first page never holds anything. */
	if (size > sizeof(value) || address < 4096)
		return 0;
	if (address % 8 + size > 8) {
		user_memory_read(&value, size, (const void *)address, run->task, hook);
		return value;
	}
	uint64_t line = address / FRAME_LINE_BYTES, word = address / 8;
	/* The masks must reach the verifier as they are. */
	barrier_var(line);
	barrier_var(word);
	line %= FRAME_LINE_COUNT;
	word %= FRAME_LINE_WORDS;
	struct frame_lines *lines = run->lines;
	if (lines->starts[line] != start)
		user_memory_read(lines->words[line], FRAME_LINE_BYTES, (const void *)start,
				 run->task, hook);
	lines->starts[line] = start;
	value = lines->words[line][word] >> address % 8 * 8;
	return size == 8 ? value : value & ((1ULL << size * 8) - 1);
}

static __always_inline long frames_step(struct frame_run *run, enum hook_kind hook)
{
	const struct frame_instruction *instruction =
		frame_machine_fetch(run->machine, run->program);
	if (!instruction)
		return 1;
	uint64_t address, loaded = 0;
	if (frame_machine_loads(run->machine, instruction, &address))
		loaded = frames_load(run, address, instruction->size, hook);
	return !frame_machine_execute(run->machine, instruction, loaded);
}

static long step_in_own_task(uint32_t index, struct frame_run *run)
{
	return frames_step(run, FROM_SAMPLE);
}

static long step_in_other_task(uint32_t index, struct frame_run *run)
{
	return frames_step(run, FROM_SWEEP);
}

/* The machine after its run, or NULL if the process has no program. */
static __always_inline struct frame_machine *frames_read(struct task_struct *task,
							 struct thread_account *account,
							 enum hook_kind hook)
{
	uint32_t pid = account->pid;
	uint32_t index = hook == FROM_SAMPLE ? MACHINE_FOR_SAMPLES :
			 hook == FROM_SWEEP  ? MACHINE_FOR_SWEEPS :
					       MACHINE_FOR_WAITS;
	struct frame_run run = { NULL, bpf_map_lookup_elem(&frame_programs, &pid), task };
	if (!run.program)
		return NULL;
	struct frame_machine *machine = bpf_map_lookup_elem(&frame_machines, &index);
	struct frame_lines *lines = bpf_map_lookup_elem(&frame_lines, &index);
	if (!machine || !lines)
		return NULL;
	run.machine = machine;
	run.lines = lines;
	__builtin_memset(lines->starts, 0, sizeof(lines->starts));
	frame_machine_start(machine, task_thread_pointer(task), account->tid, account->frames_kept);
	bpf_loop(FRAME_STEPS_MAX, hook == FROM_SWEEP ? step_in_other_task : step_in_own_task, &run,
		 0);
	account->frames_kept = machine->registers[FRAME_KEPT];
	return machine;
}

static __always_inline void frames_inherit(uint32_t parent_pid, uint32_t pid)
{
	const struct frame_program *program = bpf_map_lookup_elem(&frame_programs, &parent_pid);
	if (program && pid != parent_pid)
		bpf_map_update_elem(&frame_programs, &pid, program, 0);
}

static __always_inline void frames_forget(uint32_t pid)
{
	bpf_map_delete_elem(&frame_programs, &pid);
}

#endif
