/* How to get from a frame to its caller. Every kind of table is translated into these. */
#ifndef UNWIND_RULE_H
#define UNWIND_RULE_H

#include "base/cursor.h"
#include "unwind/unwind.h"

/* Where one of the caller's registers is. The CFA is the caller's stack pointer. */
enum place_kind {
	PLACE_SAME,
	PLACE_UNDEFINED,
	PLACE_AT_CFA, /* in memory, at CFA + offset */
	PLACE_IS_CFA, /* its value is CFA + offset */
	PLACE_IS_REGISTER, /* its value is base + offset */
	PLACE_AT_EXPRESSION,
	PLACE_IS_EXPRESSION,
};

struct place {
	uint8_t kind;
	uint8_t base;
	int32_t offset; /* for an expression, its size */
	const uint8_t *expression;
};

/* A row of the call frame table: DWARF 5, section 6.4.1. */
struct row {
	struct place cfa; /* PLACE_IS_REGISTER or PLACE_IS_EXPRESSION */
	struct place registers[REGISTER_COUNT];
	uint8_t return_register;
	bool interrupted; /* the caller did not call: its pc is exact */
};

enum rule_kind {
	RULE_NONE, /* nothing covers the address */
	RULE_DAMAGED,
	RULE_ROOT,
	RULE_COMPACT,
	RULE_ROW,
	RULE_SIGNAL, /* a trampoline, with the kernel's signal frame on the stack */
};

enum rule_flag {
	RULE_INFERRED = 1 << 0, /* not from a table that is exact here: check the caller */
	RULE_MAY_BE_CHILD = 1 << 1, /* just after clone(2): a result of 0 marks a new thread */
	RULE_GO_SWITCH = 1 << 2, /* the function may have moved to another stack */
	RULE_AFTER_CALL = 1 << 3, /* of a return address: a call does precede it */
	RULE_AT_ENTRY = 1 << 4, /* of a return address: none does, and a function begins there */
	RULE_GO_CALLBACK = 1 << 5, /* the frame that Go forges where C code has called it back */
};

#define RULE_MAX_SAVED 12

/*
 * What is cached for an address. Nearly all rows are compact: the CFA is a register plus an offset,
 * and the saved registers lie in one block, which takes one bounds check.
 */
struct rule {
	uint8_t kind;
	uint8_t flags;
	uint8_t cfa_register;
	uint8_t block_words;
	union {
		int32_t cfa_offset;
		uint32_t row; /* RULE_ROW: see table_row() */
		uint32_t context_offset; /* RULE_SIGNAL: of the registers, from the stack pointer */
	};
	int32_t block_offset; /* from the CFA */
	uint32_t saved; /* a bit for each register in the block, but for the return address */
	uint8_t return_word;
	uint8_t saved_words[RULE_MAX_SAVED]; /* in the order of the registers' numbers */
};

/* What the calling conventions say, beyond struct arch_info. */
struct abi {
	uint8_t return_register; /* the column of the return address */
	uint32_t callee_saved;
};

static inline struct abi abi_of(enum arch arch)
{
	switch (arch) {
	case ARCH_X86_64:
		return (struct abi){ 16, 0xf048 }; /* rbx, rbp, r12 to r15 */
	case ARCH_X86:
		return (struct abi){ 8, 0xe8 }; /* ebx, ebp, esi, edi */
	case ARCH_ARM64:
		return (struct abi){ 30, 0x3ff80000 }; /* x19 to x29 */
	default:
		return (struct abi){ 14, 0xff0 }; /* r4 to r11 */
	}
}

#define THUMB_FP 7

/* Thumb code, which bit 0 of its address marks, has a frame pointer of its own. */
static inline unsigned int frame_pointer_at(enum arch arch, uint64_t pc)
{
	return arch == ARCH_ARM && pc & 1 ? THUMB_FP : arch_info(arch)->frame_pointer;
}

/* A row for a function that has saved nothing yet, but for the CFA's offset. */
static inline struct row row_from_stack_pointer(enum arch arch, int32_t cfa_offset)
{
	return (struct row){
		.cfa = { PLACE_IS_REGISTER, arch_info(arch)->stack_pointer, cfa_offset },
		.return_register = abi_of(arch).return_register,
	};
}

/* A cursor over `bytes` that stands at `address`; a failed one if that lies outside. */
static inline struct cursor cursor_at(const struct unwind_bytes *bytes, uint64_t address)
{
	struct cursor c = cursor_over(bytes->data, bytes->size);
	cursor_seek(&c, address - bytes->address);
	return c;
}

static inline int64_t sign_extend(uint64_t value, unsigned int bits)
{
	return (int64_t)(value << (64 - bits)) >> (64 - bits);
}

/* The addresses of a function. */
struct extent {
	uint64_t start, end;
};

#endif
