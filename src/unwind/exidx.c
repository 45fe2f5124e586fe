/* The format is that of the "Exception Handling ABI for the Arm Architecture". */
#include "unwind/exidx.h"

#include "base/search.h"

#define ENTRY_SIZE 8
#define CANNOT_UNWIND 1
#define COMPACT_MODEL 0x80000000U
#define FINISH 0xb0
#define MAX_OPCODES 64
#define MAX_FRAME_SIZE (1 << 28)

enum { ARM_SP = 13, ARM_LR = 14, ARM_PC = 15 };

static uint32_t place_relative(uint64_t place, uint32_t word)
{
	return place + sign_extend(word, 31);
}

static uint32_t entry_word(const struct unwind_bytes *index, uint64_t address)
{
	struct cursor c = cursor_at(index, address);
	return cursor_u32(&c);
}

static uint32_t function_of(const struct unwind_bytes *index, uint64_t entry)
{
	return place_relative(entry, entry_word(index, entry)) & ~1U;
}

/* Leaves the address of the entry in `out`. */
static bool find_entry(const struct unwind_bytes *index, uint64_t address, uint64_t *out)
{
	size_t after =
		COUNT_LEADING(i, index->size / ENTRY_SIZE,
			      function_of(index, index->address + i * ENTRY_SIZE) <= address);
	*out = index->address + (after - 1) * ENTRY_SIZE;
	return after && entry_word(index, *out + 4) != CANNOT_UNWIND;
}

bool exidx_extent(const struct unwind_sections *sections, uint64_t address, struct extent *out)
{
	const struct unwind_bytes *index = &sections->arm_exidx;
	uint64_t entry;
	if (!find_entry(index, address, &entry) ||
	    entry - index->address + 2 * ENTRY_SIZE > index->size)
		return false;
	*out = (struct extent){ function_of(index, entry), function_of(index, entry + ENTRY_SIZE) };
	return true;
}

struct opcodes {
	uint8_t bytes[MAX_OPCODES];
	size_t count;
};

static void add_opcodes(struct opcodes *opcodes, uint32_t word, unsigned int count)
{
	while (count-- && opcodes->count < MAX_OPCODES)
		opcodes->bytes[opcodes->count++] = word >> 8 * count;
}

static bool read_opcodes(const struct unwind_sections *sections, uint64_t entry,
			 struct opcodes *out)
{
	struct cursor c = cursor_at(&sections->arm_exidx, entry + 4);
	uint32_t word = cursor_u32(&c);
	if (!(word & COMPACT_MODEL)) {
		c = cursor_at(&sections->arm_extab, place_relative(entry + 4, word));
		word = cursor_u32(&c);
	}
	unsigned int more_words = 0;
	if (!(word & COMPACT_MODEL)) {
		/* A personality routine. Those of gcc and clang keep their opcodes like this. */
		word = cursor_u32(&c);
		more_words = word >> 24;
		add_opcodes(out, word, 3);
	} else if (word >> 24 == 0x80) {
		add_opcodes(out, word, 3);
	} else if (word >> 24 <= 0x82) {
		more_words = word >> 16 & 0xff;
		add_opcodes(out, word, 2);
	} else {
		return false;
	}
	while (more_words--)
		add_opcodes(out, cursor_u32(&c), 4);
	return !c.failed && out->count < MAX_OPCODES;
}

/* The CFA stands for the virtual stack pointer; until the end, places count from its base. */
static void pop_registers(struct row *row, uint32_t mask)
{
	for (; mask; mask &= mask - 1) {
		row->registers[__builtin_ctz(mask)] =
			(struct place){ PLACE_AT_CFA, row->cfa.base, row->cfa.offset };
		row->cfa.offset += 4;
	}
}

/* The bytes that an opcode takes off the stack without restoring a core register, or -1. */
static int64_t bytes_skipped(uint8_t opcode, struct cursor *c)
{
	switch (opcode) {
	case 0x00 ... 0x3f:
		return 4 * opcode + 4;
	case 0xb2:
		return 0x204 + 4 * (cursor_uleb(c) & UINT32_MAX);
	case 0xb3:
		return 8 * (cursor_u8(c) & 0xf) + 12;
	case 0xb8 ... 0xbf:
		return 8 * (opcode & 7) + 12;
	case 0xc6:
	case 0xc8:
	case 0xc9:
		return 8 * (cursor_u8(c) & 0xf) + 8;
	case 0xc7:
		return 4 * __builtin_popcount(cursor_u8(c));
	case 0xc0 ... 0xc5:
	case 0xd0 ... 0xd7:
		return 8 * (opcode & 7) + 8;
	default:
		return -1;
	}
}

static enum rule_kind run_opcode(uint8_t opcode, struct cursor *c, struct row *row)
{
	switch (opcode) {
	case 0x40 ... 0x7f:
		row->cfa.offset -= 4 * (opcode & 0x3f) + 4;
		return RULE_ROW;
	case 0x80 ... 0x8f: {
		uint32_t mask = ((opcode & 0xfU) << 8 | cursor_u8(c)) << 4;
		pop_registers(row, mask);
		return mask ? RULE_ROW : RULE_NONE;
	}
	case 0x90 ... 0x9f:
		row->cfa = (struct place){ PLACE_IS_REGISTER, opcode & 0xf };
		return RULE_ROW;
	case 0xa0 ... 0xaf:
		pop_registers(row,
			      ((2U << (opcode & 7)) - 1) << 4 | (opcode & 8 ? 1 << ARM_LR : 0));
		return RULE_ROW;
	case 0xb1:
		pop_registers(row, cursor_u8(c) & 0xf);
		return RULE_ROW;
	default: {
		int64_t size = bytes_skipped(opcode, c);
		if (size < 0 || size + row->cfa.offset > MAX_FRAME_SIZE)
			return RULE_DAMAGED;
		row->cfa.offset += (int32_t)size;
		return RULE_ROW;
	}
	}
}

static enum rule_kind finish_row(struct row *row)
{
	for (size_t number = 0; number <= ARM_PC; number++) {
		struct place *place = &row->registers[number];
		if (place->kind != PLACE_AT_CFA)
			continue;
		if (place->base != row->cfa.base)
			return RULE_NONE; /* it changed stacks halfway, which a row cannot say */
		place->offset -= row->cfa.offset;
	}
	if (row->registers[ARM_PC].kind == PLACE_AT_CFA) {
		row->return_register = ARM_PC;
		row->interrupted = true;
	}
	return RULE_ROW;
}

enum rule_kind exidx_row(const struct unwind_sections *sections, uint64_t address, struct row *out)
{
	uint64_t entry;
	if (!find_entry(&sections->arm_exidx, address, &entry))
		return RULE_NONE;
	struct opcodes opcodes = { .count = 0 };
	if (!read_opcodes(sections, entry, &opcodes))
		return RULE_DAMAGED;

	*out = row_from_stack_pointer(ARCH_ARM, 0);
	struct cursor c = cursor_over(opcodes.bytes, opcodes.count);
	while (cursor_left(&c)) {
		uint8_t opcode = cursor_u8(&c);
		if (opcode == FINISH)
			break;
		enum rule_kind kind = run_opcode(opcode, &c, out);
		if (kind != RULE_ROW)
			return kind;
	}
	return c.failed ? RULE_DAMAGED : finish_row(out);
}
