/* A64 instructions. The encodings are those of the Arm Architecture Reference Manual, part C4. */
#include "unwind/machine.h"

enum { X12 = 12, IP0 = 16, IP1 = 17, FP = 29, LR = 30, SP = 31, ZERO = 31 };

/* stp x16, x30, [sp, #-16]!, with which a PLT's first entry begins */
#define SAVE_FOR_RESOLVER 0xa9bf7bf0

static void transfer(struct machine *m, bool load, unsigned int number, unsigned int base,
		     int64_t offset)
{
	if (number == ZERO)
		return;
	if (load)
		m->registers[number] = machine_load(m, base, offset);
	else if (base == SP || base == FP)
		machine_store(m, base, offset, m->registers[number]);
}

static enum flow run_pair(struct machine *m, uint32_t word)
{
	unsigned int first = word & 31, second = word >> 10 & 31, base = word >> 5 & 31;
	unsigned int size_code = word >> 30, indexing = word >> 23 & 3;
	bool vector = word >> 26 & 1, load = word >> 22 & 1;
	int64_t offset = sign_extend(word >> 15, 7) * (4 << (vector ? size_code : size_code >> 1));
	int64_t at = indexing == 1 ? 0 : offset;
	if (!vector && size_code == 2) {
		/* If it loads its own base, that comes last. */
		transfer(m, load, first == base ? second : first, base,
			 at + (first == base ? 8 : 0));
		transfer(m, load, first == base ? first : second, base,
			 at + (first == base ? 0 : 8));
	}
	if (indexing & 1)
		machine_add(m, base, base, offset);
	return FLOW_NEXT;
}

static enum flow run_single(struct machine *m, uint32_t word)
{
	unsigned int base = word >> 5 & 31, indexing = word >> 10 & 3;
	bool scaled = word >> 24 & 1;
	if (!scaled && (word >> 21 & 1))
		return FLOW_NEXT; /* a register offset, or an atomic */
	int64_t offset = scaled ? (word >> 10 & 0xfff) * 8 : sign_extend(word >> 12, 9);
	if ((word & 0xc4800000) == 0xc0000000)
		transfer(m, word >> 22 & 1, word & 31, base, !scaled && indexing == 1 ? 0 : offset);
	if (!scaled && (indexing & 1))
		machine_add(m, base, base, offset);
	return FLOW_NEXT;
}

static enum flow run_register_branch(struct machine *m, uint32_t word, const struct cursor *c)
{
	unsigned int operation = word >> 21 & 7, number = word >> 5 & 31;
	if (operation == 1)
		return FLOW_CALL;
	if (operation == 2) /* ret; the authenticating ones have no register field */
		return machine_return(m, m->registers[number == 31 ? LR : number]);
	/* The ABI reserves these two for PLTs, veneers and indirect tail calls. */
	if (operation != 0 || (number != IP0 && number != IP1))
		return FLOW_STOP;
	struct cursor before = *c;
	cursor_seek(&before, (uint64_t)c->pos - 20);
	if (cursor_u32(&before) == SAVE_FOR_RESOLVER)
		machine_add(m, SP, SP, 16);
	return machine_tail_call(m, m->registers[LR]);
}

/* gcc puts the size of a frame of over 4 KiB in one of x12 to x17, with movz and then movk. */
static void move_wide(struct machine *m, uint32_t word)
{
	unsigned int to = word & 31, shift = 16 * (word >> 21 & 3);
	bool keeps = word >> 29 & 1;
	struct value old = m->registers[to];
	uint64_t number = (uint64_t)(word >> 5 & 0xffff) << shift;
	number |= keeps ? (uint32_t)old.offset & ~(UINT64_C(0xffff) << shift) : 0;
	if (to >= X12 && to <= IP1 && number <= INT32_MAX && (!keeps || old.kind == VALUE_CONSTANT))
		m->registers[to] = (struct value){ VALUE_CONSTANT, .offset = (int32_t)number };
	else if (to != ZERO)
		machine_clobber(m, to);
}

/* add and sub of a register, addvl, and masks. To the others, register 31 is zero. */
static bool can_write_stack_pointer(uint32_t word)
{
	return (word & 0x3fe00000) == 0x0b200000 || (word & 0xffe0f800) == 0x04205000 ||
	       ((word & 0x1f800000) == 0x12000000 && (word >> 29 & 3) != 3);
}

static bool works_on_integers(uint32_t word)
{
	return (word >> 26 & 7) == 4 || (word >> 25 & 7) == 5 || can_write_stack_pointer(word);
}

static enum flow run_data_processing(struct machine *m, uint32_t word)
{
	unsigned int to = word & 31, from = word >> 5 & 31;
	struct value operand = m->registers[word >> 16 & 31];
	if ((word & 0xbf800000) == 0x91000000) { /* add, sub */
		int64_t amount = (int64_t)(word >> 10 & 0xfff) << (word >> 22 & 1 ? 12 : 0);
		machine_add(m, to, from, word >> 30 & 1 ? -amount : amount);
	} else if ((word & 0xffe0ffe0) == 0xaa0003e0 && to != ZERO) { /* mov */
		m->registers[to] = (word >> 16 & 31) == ZERO ? (struct value){ 0 } : operand;
	} else if ((word & 0x5f800000) == 0x52800000) {
		move_wide(m, word);
	} else if ((word & 0xbfe0fc00) == 0x8b206000 && operand.kind == VALUE_CONSTANT) {
		machine_add(m, to, from, word >> 30 & 1 ? -operand.offset : operand.offset);
	} else if (to == SP ? can_write_stack_pointer(word) : works_on_integers(word)) {
		machine_clobber(m, to);
	}
	return FLOW_NEXT;
}

enum flow machine_step_arm64(struct machine *m, struct cursor *c)
{
	uint32_t word = cursor_u32(c);
	if (word >> 16 == 0 || (word & 0xffe00000) == 0xd4200000) /* udf, brk */
		return FLOW_TRAP;
	if (word >> 26 == 0x25)
		return FLOW_CALL;
	if (word >> 26 == 0x05)
		return machine_go(m, FLOW_JUMP, m->pc + 4 * sign_extend(word, 26));
	if (word >> 24 == 0x54 || (word >> 25 & 0x3f) == 0x1a) /* b.cond, cbz, cbnz */
		return machine_go(m, FLOW_BRANCH, m->pc + 4 * sign_extend(word >> 5, 19));
	if ((word >> 25 & 0x3f) == 0x1b) /* tbz, tbnz */
		return machine_go(m, FLOW_BRANCH, m->pc + 4 * sign_extend(word >> 5, 14));
	if (word >> 25 == 0x6b)
		return run_register_branch(m, word, c);
	if ((word & 0x3a000000) == 0x28000000)
		return run_pair(m, word);
	if ((word & 0x3a000000) == 0x38000000)
		return run_single(m, word);
	return run_data_processing(m, word);
}
