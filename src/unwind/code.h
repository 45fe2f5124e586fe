/* Recognising machine code. On ARM, bit 0 of an address says that the code is Thumb. */
#ifndef UNWIND_CODE_H
#define UNWIND_CODE_H

#include "unwind/rule.h"

static inline uint64_t code_address(enum arch arch, uint64_t address)
{
	return arch == ARCH_ARM ? address & ~(uint64_t)1 : address;
}

/* The executable segment that holds `address` or ends at it; else an empty one. */
const struct unwind_bytes *code_segment(const struct unwind_sections *sections, uint64_t address);

/* Whether the code at `address` is these bytes, of which '?' stands for any. */
bool code_matches(const struct unwind_bytes *code, uint64_t address, const char *pattern,
		  size_t size);

/* Whether a call ends at `address`. `target` is left 0 for an indirect one. */
bool code_follows_call(enum arch arch, const struct unwind_bytes *code, uint64_t address,
		       uint64_t *target);
/* Whether a system call ends at `address`. */
bool code_follows_system_call(enum arch arch, const struct unwind_bytes *code, uint64_t address);

/*
 * False if the binary refers to the function at `address` by direct calls alone: it is not
 * exported, jumped to, or in any pointer. That can be told only on x86-64.
 */
bool code_may_take_address(const struct unwind_sections *sections, uint64_t address);
/* For a PLT entry, the address of the word that it jumps through; else 0. */
uint64_t code_plt_slot(const struct unwind_sections *sections, uint64_t address);
/*
 * Whether a call of i386's `mov (%esp), %reg; ret` ends at `address`. Code learns its own address
 * so, even before it has a frame, and the machine does not count that as a call.
 */
bool code_follows_pc_thunk(const struct unwind_sections *sections, uint64_t address);
/* Whether it is one of the no-ops with which assemblers align x86 and arm64 code. */
bool code_is_padding(const struct unwind_sections *sections, uint64_t address);

/* Whether it is arm64's `bti c`, or the nop that stands in for that. */
bool code_is_landing_pad(const struct unwind_sections *sections, uint64_t address);

/*
 * Code that the kernel and the C libraries are known to place under a stack: the trampolines that
 * signal handlers return to, and the ends of threads and contexts. Sets the rule if it is that.
 */
bool code_recognize(enum arch arch, const struct unwind_bytes *code, uint64_t address,
		    bool is_return, struct rule *out);

/* For the even address of an instruction on ARM. It may be wrong where the two sets meet. */
bool code_looks_like_thumb(const struct unwind_bytes *code, uint64_t address);

/* Where a Thumb `bl`, `blx` or `b.w` that ends at `next` goes. */
uint64_t code_thumb_branch_target(uint64_t next, uint16_t first, uint16_t second);

#endif
