/* A program that QEMU's user-mode emulator runs one instruction at a time. Any failure is fatal. */
#ifndef TESTS_UNWIND_EMULATOR_H
#define TESTS_UNWIND_EMULATOR_H

#include <stdio.h>
#include <sys/types.h>

#include "base/arch.h"

struct emulator {
	pid_t pid;
	uint64_t base; /* the program's address 0, in the emulator's memory */
	FILE *replies;
	struct registers registers;
	unsigned int signal; /* in GDB's numbers: the next step delivers it */
};

/* `command` is the program, whose libraries lie under `root`, and its arguments. */
void emulator_start(struct emulator *emulator, enum arch arch, const char *root, char **command);
/* False once the program has exited. */
bool emulator_step(struct emulator *emulator);
size_t emulator_read(const struct emulator *emulator, uint64_t address, size_t size, void *out);

#endif
