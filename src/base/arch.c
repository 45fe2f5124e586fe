#include "base/arch.h"

#include <elf.h>

#include "base/text.h"

const struct arch_info *arch_info(enum arch arch)
{
	static const struct arch_info table[ARCH_COUNT] = {
		[ARCH_UNKNOWN] = { "unknown", 8, REGISTER_NONE, REGISTER_NONE, REGISTER_NONE,
				   REGISTER_NONE, ARCH_UNKNOWN },
		[ARCH_X86_64] = { "x86_64", 8, 7, 6, REGISTER_NONE, 5, ARCH_X86 },
		[ARCH_X86] = { "i686", 4, 4, 5, REGISTER_NONE, 3, ARCH_X86 },
		[ARCH_ARM64] = { "aarch64", 8, 31, 29, 30, 0, ARCH_ARM },
		[ARCH_ARM] = { "armv7l", 4, 13, 11, 14, 0, ARCH_ARM },
	};
	return &table[arch < ARCH_COUNT ? arch : ARCH_UNKNOWN];
}

enum arch arch_from_elf_machine(unsigned int machine)
{
	switch (machine) {
	case EM_X86_64:
		return ARCH_X86_64;
	case EM_386:
		return ARCH_X86;
	case EM_AARCH64:
		return ARCH_ARM64;
	case EM_ARM:
		return ARCH_ARM;
	default:
		return ARCH_UNKNOWN;
	}
}

enum arch arch_from_name(const char *name)
{
	if (text_equal(name, "x86_64") || text_equal(name, "amd64"))
		return ARCH_X86_64;
	if (name[0] == 'i' && text_ends_with(name, "86"))
		return ARCH_X86;
	if (text_starts_with(name, "aarch64") || text_equal(name, "arm64"))
		return ARCH_ARM64;
	return text_starts_with(name, "arm") ? ARCH_ARM : ARCH_UNKNOWN;
}
