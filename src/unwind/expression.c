/* The operations are those of DWARF 5, section 2.5.1. */
#include "unwind/expression.h"

#include <dwarf.h>

#define MAX_DEPTH 32
#define MAX_OPERATIONS 512 /* branches can loop */

struct evaluation {
	struct walk *walk;
	struct cursor code; /* its failure stands for every malformed operation */
	uint64_t stack[MAX_DEPTH];
	size_t depth;
	enum stack_end missing; /* STEP_TAKEN, until a register or a word is not there */
};

static void push(struct evaluation *e, uint64_t value)
{
	if (e->depth < MAX_DEPTH)
		e->stack[e->depth++] = value & e->walk->word_mask;
	else
		e->code.failed = true;
}

static uint64_t peek(struct evaluation *e, size_t index)
{
	if (index < e->depth)
		return e->stack[e->depth - 1 - index];
	e->code.failed = true;
	return 0;
}

static uint64_t pop(struct evaluation *e)
{
	uint64_t value = peek(e, 0);
	e->depth -= e->depth > 0;
	return value;
}

static int64_t as_signed(const struct evaluation *e, uint64_t value)
{
	return sign_extend(value, 8 * e->walk->word_size);
}

static void push_register(struct evaluation *e, uint64_t number)
{
	const struct walk *walk = e->walk;
	int64_t offset = cursor_sleb(&e->code);
	/* On x86 the column of the return address is the pc, which the rule for a PLT reads. */
	if (walk->info->link_register == REGISTER_NONE && number == walk->abi.return_register)
		push(e, walk->registers.pc + offset);
	else if (number < REGISTER_COUNT && registers_has(&walk->registers, number))
		push(e, walk->registers.values[number] + offset);
	else
		e->missing = STACK_NO_REGISTER;
}

static void dereference(struct evaluation *e, unsigned int size)
{
	uint64_t value;
	if (!walk_read_word(e->walk, pop(e), &value))
		e->missing = STACK_OUT_OF_BYTES;
	else
		push(e, size < 8 ? value & ((UINT64_C(1) << 8 * size) - 1) : value);
}

static void branch(struct evaluation *e, bool taken)
{
	int16_t distance = (int16_t)cursor_u16(&e->code);
	if (taken)
		cursor_seek(&e->code, (uint64_t)e->code.pos + distance);
}

static uint64_t divide(struct evaluation *e, uint8_t opcode, uint64_t a, uint64_t b)
{
	if (!b) {
		e->code.failed = true;
		return 0;
	}
	if (opcode == DW_OP_mod)
		return a % b;
	return as_signed(e, b) == -1 ? -a : (uint64_t)(as_signed(e, a) / as_signed(e, b));
}

static uint64_t combine(struct evaluation *e, uint8_t opcode, uint64_t a, uint64_t b)
{
	switch (opcode) {
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_div:
	case DW_OP_mod:
		return divide(e, opcode, a, b);
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return as_signed(e, a) >> MIN(b, 63);
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_ge:
		return as_signed(e, a) >= as_signed(e, b);
	case DW_OP_gt:
		return as_signed(e, a) > as_signed(e, b);
	case DW_OP_le:
		return as_signed(e, a) <= as_signed(e, b);
	case DW_OP_lt:
		return as_signed(e, a) < as_signed(e, b);
	default:
		e->code.failed = true;
		return 0;
	}
}

static uint64_t read_constant(struct cursor *c, uint8_t opcode)
{
	switch (opcode) {
	case DW_OP_const1u:
		return cursor_u8(c);
	case DW_OP_const1s:
		return sign_extend(cursor_u8(c), 8);
	case DW_OP_const2u:
		return cursor_u16(c);
	case DW_OP_const2s:
		return sign_extend(cursor_u16(c), 16);
	case DW_OP_const4u:
		return cursor_u32(c);
	case DW_OP_const4s:
		return sign_extend(cursor_u32(c), 32);
	case DW_OP_constu:
		return cursor_uleb(c);
	case DW_OP_consts:
		return cursor_sleb(c);
	default:
		return cursor_u64(c);
	}
}

/* Sinks the top entry under the `count - 1` below it. */
static void rotate(struct evaluation *e, size_t count)
{
	peek(e, count - 1);
	if (e->code.failed)
		return;
	uint64_t top = peek(e, 0), *first = e->stack + e->depth - count;
	memmove(first + 1, first, (count - 1) * sizeof(*first));
	*first = top;
}

static void operate(struct evaluation *e, uint8_t opcode)
{
	struct cursor *c = &e->code;
	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(e, opcode - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(e, read_constant(c, opcode));
	case DW_OP_addr:
		return push(e, cursor_word(c, e->walk->word_size) + e->walk->code.bias);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(e, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return push_register(e, cursor_uleb(c));
	case DW_OP_deref:
		return dereference(e, 8);
	case DW_OP_deref_size:
		return dereference(e, cursor_u8(c));
	case DW_OP_dup:
		return push(e, peek(e, 0));
	case DW_OP_over:
		return push(e, peek(e, 1));
	case DW_OP_pick:
		return push(e, peek(e, cursor_u8(c)));
	case DW_OP_drop:
		return (void)pop(e);
	case DW_OP_swap:
		return rotate(e, 2);
	case DW_OP_rot:
		return rotate(e, 3);
	case DW_OP_abs:
		return as_signed(e, peek(e, 0)) < 0 ? push(e, -pop(e)) : (void)0;
	case DW_OP_neg:
		return push(e, -pop(e));
	case DW_OP_not:
		return push(e, ~pop(e));
	case DW_OP_plus_uconst:
		return push(e, pop(e) + cursor_uleb(c));
	case DW_OP_skip:
		return branch(e, true);
	case DW_OP_bra:
		return branch(e, pop(e) != 0);
	case DW_OP_nop:
		return;
	default: {
		uint64_t b = pop(e), a = pop(e);
		return push(e, combine(e, opcode, a, b));
	}
	}
}

enum stack_end expression_evaluate(struct walk *walk, const struct place *place,
				   const uint64_t *cfa, uint64_t *out)
{
	struct evaluation e = { .walk = walk,
				.code = cursor_over(place->expression, place->offset) };
	if (cfa)
		push(&e, *cfa);
	for (int budget = MAX_OPERATIONS; cursor_left(&e.code); budget--) {
		if (!budget)
			return STACK_BAD_RULE;
		operate(&e, cursor_u8(&e.code));
		if (e.missing && !e.code.failed)
			return e.missing;
	}
	*out = pop(&e);
	return e.code.failed ? STACK_BAD_RULE : STEP_TAKEN;
}
