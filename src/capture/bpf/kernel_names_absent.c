/* For builds without BPF. */
#include "capture/bpf/kernel_names.h"

#include <stddef.h>

struct kernel_names *kernel_names_create(void)
{
	return NULL;
}

void kernel_names_destroy(struct kernel_names *names)
{
}

const char *kernel_names_describe(struct kernel_names *names, uint64_t address)
{
	return NULL;
}
