/* From perf's register order (arch/ARCH/include/uapi/asm/perf_regs.h) to DWARF's numbers. */
#include "capture/perf/decode.h"

#define PC 0xfe
#define NO REGISTER_NONE

#define X86_GENERAL 0x1ff /* ax, bx, cx, dx, si, di, bp, sp, ip */
#define X86_R8_TO_R15 0xff0000
#define ARM_PC 15
#define ARM64_PC 32

uint64_t perf_register_mask(enum arch kernel)
{
	switch (kernel) {
	case ARCH_X86_64:
		return X86_GENERAL | X86_R8_TO_R15;
	case ARCH_X86:
		return X86_GENERAL;
	case ARCH_ARM64:
		return (UINT64_C(2) << ARM64_PC) - 1;
	case ARCH_ARM:
		return (UINT64_C(2) << ARM_PC) - 1;
	default:
		return 0;
	}
}

static unsigned int dwarf_number(enum arch arch, unsigned int index)
{
	static const uint8_t x86_64[] = { 0,  3,  2,  1,  4, 5, 6,  7,	PC, NO, NO, NO,
					  NO, NO, NO, NO, 8, 9, 10, 11, 12, 13, 14, 15 };
	static const uint8_t x86[] = { 0, 3, 1, 2, 6, 7, 5, 4, PC };
	switch (arch) {
	case ARCH_X86_64:
		return index < ARRAY_SIZE(x86_64) ? x86_64[index] : NO;
	case ARCH_X86:
		return index < ARRAY_SIZE(x86) ? x86[index] : NO;
	case ARCH_ARM64:
		return index < ARM64_PC ? index : index == ARM64_PC ? PC : NO;
	case ARCH_ARM:
		/* An arm64 kernel gives a 32-bit task's pc in both places. */
		return index < ARM_PC ? index : index == ARM_PC || index == ARM64_PC ? PC : NO;
	default:
		return NO;
	}
}

void perf_decode_registers(struct cursor *values, enum arch kernel, uint64_t abi, uint64_t mask,
			   struct registers *out)
{
	out->arch = ARCH_UNKNOWN;
	out->known = 0;
	out->pc = 0;
	if (abi == PERF_SAMPLE_REGS_ABI_NONE)
		return;
	out->arch = abi == PERF_SAMPLE_REGS_ABI_32 ? arch_info(kernel)->compat : kernel;
	uint64_t width = arch_info(out->arch)->word_size == 4 ? UINT32_MAX : UINT64_MAX;
	for (; mask; mask &= mask - 1) {
		uint64_t value = cursor_u64(values) & width;
		unsigned int number = dwarf_number(out->arch, (unsigned int)__builtin_ctzll(mask));
		if (number == PC)
			out->pc = value;
		else if (number != NO)
			registers_set(out, number, value);
	}
}
