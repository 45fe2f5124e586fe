/* Puts a frame program (capture/frames/program.h) together. A zeroed assembler is ready. */
#ifndef RUNTIME_ASSEMBLER_H
#define RUNTIME_ASSEMBLER_H

#include "capture/frames/program.h"

#define ASSEMBLER_LABELS_MAX 16

struct assembler {
	struct frame_program program;
	unsigned int count;
	uint8_t labels[ASSEMBLER_LABELS_MAX];
};

/* A jump's `value` is a label here. `size` matters only to loads. */
void assemble(struct assembler *assembler, enum frame_operation operation, uint8_t a, uint8_t b,
	      uint64_t value, uint8_t size);
/* The label, a small number of the caller's, stands for the next instruction. */
void assemble_label(struct assembler *assembler, unsigned int label);
/* The caller frees it. */
struct frame_program *assembler_finish(const struct assembler *assembler);

#endif
