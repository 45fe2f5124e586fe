/* A program that is attached to nothing. User space runs it to have the kernel name an address. */
#include "capture/bpf/kernel/helpers.h"

uint64_t address;
char description[KERNEL_NAME_SIZE];

SEC("raw_tp")
int describe(void *ctx)
{
	static const char format[] = "%pS";
	uint64_t argument = address;
	return bpf_snprintf(description, sizeof(description), format, (void *)&argument,
			    sizeof(argument)) < 0;
}
