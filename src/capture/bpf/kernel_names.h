/*
 * Asks the running kernel for the names of its addresses, one at a time. That takes microseconds,
 * where /proc/kallsyms takes longer to read than many a program takes to run.
 */
#ifndef CAPTURE_BPF_KERNEL_NAMES_H
#define CAPTURE_BPF_KERNEL_NAMES_H

#include <stdint.h>

struct kernel_names;

/* NULL where BPF is not allowed, and where the kernel hides its addresses from us. */
struct kernel_names *kernel_names_create(void);
void kernel_names_destroy(struct kernel_names *names);

/* The text that printk() gives for "%pS", valid until the next call; or NULL. */
const char *kernel_names_describe(struct kernel_names *names, uint64_t address);

#endif
