#include "runtime/assembler.h"

#include <assert.h>

#include "base/memory.h"

void assemble(struct assembler *assembler, enum frame_operation operation, uint8_t a, uint8_t b,
	      uint64_t value, uint8_t size)
{
	assert(assembler->count < FRAME_PROGRAM_MAX);
	assembler->program.instructions[assembler->count++] =
		(struct frame_instruction){ operation, a, b, size, value };
}

void assemble_label(struct assembler *assembler, unsigned int label)
{
	assembler->labels[label] = (uint8_t)assembler->count;
}

struct frame_program *assembler_finish(const struct assembler *assembler)
{
	struct frame_program *program = mem_copy(&assembler->program, sizeof(*program));
	for (unsigned int i = 0; i < assembler->count; i++) {
		struct frame_instruction *instruction = &program->instructions[i];
		if (instruction->operation == FRAME_JUMP_IF_EQUAL ||
		    instruction->operation == FRAME_JUMP_IF_BELOW)
			instruction->value = assembler->labels[instruction->value];
	}
	return program;
}
