/*
 * Helps the thread that drains the rings to get a CPU when the target keeps them all busy. Nothing
 * that the thread starts inherits it.
 */
#ifndef CAPTURE_PRIORITY_H
#define CAPTURE_PRIORITY_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct priority {
	pid_t tid; /* 0: nothing was changed */
	int nice;
};

/* Does what this user may, and nothing where a policy or a nice value was chosen for us. */
void priority_raise(struct priority *before);
void priority_restore(struct priority *before);

/* Keeps the calling thread on one CPU, if it may run there. */
bool priority_pin_to(uint32_t cpu);

#endif
