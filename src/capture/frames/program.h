/*
 * Frame programs. An interpreter such as CPython keeps its frames off the C stack, and they are
 * gone a few microseconds after a sample. So its runtime module describes how to find them as a
 * short program, which the capture method runs at the sample: in BPF, or in reader.c. The words
 * that the program emits come back with the stack, as `raw_stack.reading`.
 *
 * A program can only read the target's memory, and every run is bounded. It is for 64-bit and
 * 32-bit little-endian processes alike. This header is compiled for BPF too.
 */
#ifndef CAPTURE_FRAMES_PROGRAM_H
#define CAPTURE_FRAMES_PROGRAM_H

#include <stdbool.h>
#include <stdint.h>

#define FRAME_PROGRAM_MAX 64 /* instructions; a power of two */
#define FRAME_STEPS_MAX 32768 /* that one run executes */
#define FRAME_WORDS_MAX 4000 /* that one run emits; then it ends */

/* The registers that are not named here start as 0. */
enum frame_register {
	FRAME_ZERO, /* by convention, never written */
	/* An address within FRAME_THREAD_REACH of the thread's pthread_t, or 0 if not known. */
	FRAME_THREAD,
	FRAME_TID, /* as the recorder sees it */
	/* As the thread's last run left it, or 0: a hint, to be checked before it is trusted. */
	FRAME_KEPT,
	FRAME_FIRST_FREE,
	FRAME_REGISTER_COUNT = 16
};

#define FRAME_THREAD_REACH 4096

/* `a` and `b` are registers. A load that fails gives 0. A jump's `value` is an index. */
enum frame_operation {
	FRAME_END,
	FRAME_ADD, /* a = b + value */
	FRAME_AND, /* a = b & value */
	FRAME_SUBTRACT, /* a -= b */
	FRAME_LOAD, /* a = the `size` bytes at b + value */
	FRAME_EMIT, /* a */
	FRAME_EMIT_LOAD, /* the `size` bytes at b + value */
	FRAME_JUMP_IF_EQUAL, /* a == b */
	FRAME_JUMP_IF_BELOW, /* a < b, unsigned */
};

struct frame_instruction {
	uint8_t operation, a, b, size;
	uint64_t value;
};

/* Running off its end is FRAME_END. */
struct frame_program {
	struct frame_instruction instructions[FRAME_PROGRAM_MAX];
};

/* A run in progress. */
struct frame_machine {
	uint64_t registers[FRAME_REGISTER_COUNT];
	uint64_t next, count;
	uint64_t words[FRAME_WORDS_MAX];
};

#define FRAME_INLINE static inline __attribute__((always_inline, unused))

FRAME_INLINE void frame_machine_start(struct frame_machine *machine, uint64_t thread, uint32_t tid,
				      uint64_t kept)
{
	__builtin_memset(machine->registers, 0, sizeof(machine->registers));
	machine->registers[FRAME_THREAD] = thread;
	machine->registers[FRAME_TID] = tid;
	machine->registers[FRAME_KEPT] = kept;
	machine->next = machine->count = 0;
}

/* The next instruction, or NULL at the end. */
FRAME_INLINE const struct frame_instruction *frame_machine_fetch(
	struct frame_machine *machine, const struct frame_program *program)
{
	uint64_t at = machine->next++;
	return at < FRAME_PROGRAM_MAX ? &program->instructions[at] : 0;
}

/* Whether the caller must read memory for the instruction, and where. */
FRAME_INLINE bool frame_machine_loads(const struct frame_machine *machine,
				      const struct frame_instruction *instruction,
				      uint64_t *address)
{
	*address = machine->registers[instruction->b % FRAME_REGISTER_COUNT] + instruction->value;
	return instruction->operation == FRAME_LOAD || instruction->operation == FRAME_EMIT_LOAD;
}

/* Returns whether the run goes on. */
FRAME_INLINE bool frame_machine_execute(struct frame_machine *machine,
					const struct frame_instruction *instruction,
					uint64_t loaded)
{
	uint64_t *a = &machine->registers[instruction->a % FRAME_REGISTER_COUNT];
	uint64_t b = machine->registers[instruction->b % FRAME_REGISTER_COUNT];
	uint64_t count = machine->count;
	switch (instruction->operation) {
	case FRAME_ADD:
		*a = b + instruction->value;
		return true;
	case FRAME_AND:
		*a = b & instruction->value;
		return true;
	case FRAME_SUBTRACT:
		*a -= b;
		return true;
	case FRAME_LOAD:
		*a = loaded;
		return true;
	case FRAME_EMIT:
	case FRAME_EMIT_LOAD:
		if (count >= FRAME_WORDS_MAX)
			return false;
		machine->words[count] = instruction->operation == FRAME_EMIT ? *a : loaded;
		machine->count = count + 1;
		return true;
	case FRAME_JUMP_IF_EQUAL:
	case FRAME_JUMP_IF_BELOW:
		if (instruction->operation == FRAME_JUMP_IF_EQUAL ? *a == b : *a < b)
			machine->next = instruction->value;
		return true;
	default:
		return false;
	}
}

#endif
