/* ARM and Thumb instructions. The encodings are those of the ARMv7-A manual, parts A5 and A6. */
#include "unwind/code.h"
#include "unwind/machine.h"

enum { FP = 11, IP = 12, SP = 13, LR = 14, PC = 15 };

/* ldr pc, [lr, #8]!, with which GNU ld's first PLT entry ends, having pushed lr */
#define ENTER_RESOLVER 0xe5bef008

static bool is_stack_base(unsigned int base)
{
	return base == SP || base == FP || base == THUMB_FP;
}

/* Whatever is written to the pc is the return address, unless it comes from a table. */
static enum flow assign(struct machine *m, unsigned int to, struct value value)
{
	if (to == PC)
		return machine_return(m, value);
	m->registers[to] = value;
	return FLOW_NEXT;
}

static enum flow clobber(struct machine *m, unsigned int to)
{
	machine_clobber(m, to);
	return to == PC ? FLOW_STOP : FLOW_NEXT;
}

static enum flow add(struct machine *m, unsigned int to, unsigned int from, int64_t offset)
{
	if (to == PC || from == PC)
		return clobber(m, to);
	machine_add(m, to, from, offset);
	return FLOW_NEXT;
}

/* PLTs and veneers jump through ip, and leave lr for the function that they reach. */
static enum flow jump_to_register(struct machine *m, unsigned int number)
{
	struct value value = m->registers[number];
	bool popped = value.kind == VALUE_LOADED && value.base == SP;
	return number == IP && !popped ? machine_tail_call(m, m->registers[LR]) :
					 machine_return(m, value);
}

/* The addressing bits that loads and stores share. */
struct access {
	unsigned int base;
	bool load, before, up, write_back;
};

static struct access access_of(uint32_t word)
{
	return (struct access){ word >> 16 & 15, word >> 20 & 1, word >> 24 & 1, word >> 23 & 1,
				word >> 21 & 1 };
}

/* Moves the registers of `mask`, lowest first, at `start` from the base. */
static enum flow transfer(struct machine *m, struct access access, uint32_t mask, int64_t start,
			  int64_t change)
{
	struct value loaded[16];
	int64_t at = start;
	for (uint32_t left = mask; left; left &= left - 1, at += 4) {
		unsigned int number = __builtin_ctz(left);
		loaded[number] = access.base == PC ? (struct value){ VALUE_UNKNOWN } :
						     machine_load(m, access.base, at);
		if (!access.load && is_stack_base(access.base))
			machine_store(m, access.base, at, m->registers[number]);
	}
	if (access.write_back)
		machine_add(m, access.base, access.base, change);
	enum flow flow = FLOW_NEXT;
	for (uint32_t left = access.load ? mask : 0; left; left &= left - 1)
		flow = assign(m, __builtin_ctz(left), loaded[__builtin_ctz(left)]);
	return flow;
}

static enum flow transfer_multiple(struct machine *m, struct access access, uint32_t mask)
{
	int64_t size = 4 * __builtin_popcount(mask);
	int64_t start = access.up ? 4 * access.before : 4 * !access.before - size;
	return transfer(m, access, mask, start, access.up ? size : -size);
}

static enum flow transfer_indexed(struct machine *m, struct access access, uint32_t mask,
				  int64_t distance)
{
	if (access.load && mask == 1U << PC && (access.base == IP || access.base == PC))
		return machine_tail_call(m, m->registers[LR]);
	int64_t offset = access.up ? distance : -distance;
	return transfer(m, access, mask, access.before ? offset : 0, offset);
}

/* vpush, vpop and their like: the same in both instruction sets. */
static enum flow run_coprocessor_transfer(struct machine *m, uint32_t word)
{
	struct access access = access_of(word);
	return transfer_indexed(m, access, 0, 4 * (word & 0xff));
}

static enum flow stack_multiple(struct machine *m, bool pop, uint32_t mask)
{
	return transfer_multiple(m, (struct access){ SP, pop, !pop, pop, true }, mask);
}

static uint32_t rotate_right(uint32_t value, unsigned int count)
{
	return value >> count | value << (-count & 31);
}

static enum flow run_arm_data_processing(struct machine *m, uint32_t word)
{
	enum { SUB = 2, ADD = 4, MOV = 13 };
	unsigned int operation = word >> 21 & 15, to = word >> 12 & 15, from = word >> 16 & 15;
	if (operation >> 2 == 2) /* comparisons, hints, movw and movt */
		return FLOW_NEXT;
	if (word >> 25 & 1 && (operation == ADD || operation == SUB)) {
		int64_t amount = rotate_right(word & 0xff, 2 * (word >> 8 & 15));
		return add(m, to, from, operation == ADD ? amount : -amount);
	}
	if (operation == MOV && !(word & 0x02000ff0))
		return assign(m, to, m->registers[word & 15]);
	/* add pc, pc, r enters the unrolled code after it, whose entries share one frame. */
	m->computed = operation == ADD && to == PC && from == PC;
	return m->computed ? FLOW_NEXT : clobber(m, to);
}

static enum flow run_arm(struct machine *m, uint32_t word)
{
	struct access access = access_of(word);
	unsigned int number = word >> 12 & 15;
	if (word == ENTER_RESOLVER)
		return machine_tail_call(m, machine_pop(m));
	if ((word & 0x0fffffd0) == 0x012fff10) /* bx, blx */
		return word & 0x20 ? FLOW_CALL : jump_to_register(m, word & 15);
	if ((word & 0x0e5000d0) == 0x004000d0) { /* ldrd, strd */
		access.load = !(word & 0x20);
		access.write_back |= !access.before;
		return transfer_indexed(m, access, (3U << number) & 0x7fff,
					(word >> 4 & 0xf0) | (word & 15));
	}
	if ((word & 0x0e000090) == 0x00000090) /* multiplications, halfwords */
		return FLOW_NEXT;
	switch (word >> 25 & 7) {
	case 0:
	case 1:
		return run_arm_data_processing(m, word);
	case 2: /* ldr, str, ldrb, strb */
		access.write_back |= !access.before;
		return transfer_indexed(m, access, word >> 22 & 1 ? 0 : 1U << number, word & 0xfff);
	case 3: /* udf, media instructions, and transfers with a register offset */
		if ((word & 0x0ff000f0) == 0x07f000f0)
			return FLOW_TRAP;
		return access.load && !(word & 0x10) ? clobber(m, number) : FLOW_NEXT;
	case 4:
		return transfer_multiple(m, access, word & 0xffff);
	case 5:
		if (word >> 24 & 1)
			return FLOW_CALL;
		return machine_go(m, FLOW_JUMP, m->pc + 8 + 4 * sign_extend(word, 24));
	case 6:
		return run_coprocessor_transfer(m, word);
	default:
		return FLOW_NEXT;
	}
}

enum verdict { VERDICT_RUN, VERDICT_SKIP, VERDICT_UNDECIDED };

/* A path keeps its assumption through a run of conditional instructions. */
static enum verdict judge_condition(struct machine *m, unsigned int condition)
{
	if (condition >= CONDITION_ALWAYS) {
		m->assumed = CONDITION_ALWAYS;
		return VERDICT_RUN;
	}
	if (condition >> 1 == m->assumed >> 1U)
		return condition == m->assumed ? VERDICT_RUN : VERDICT_SKIP;
	m->target = condition;
	return VERDICT_UNDECIDED;
}

enum flow machine_step_arm(struct machine *m, struct cursor *c)
{
	uint32_t word = cursor_u32(c);
	enum verdict verdict = judge_condition(m, word >> 28);
	if (verdict != VERDICT_RUN)
		return verdict == VERDICT_SKIP ? FLOW_NEXT : FLOW_UNDECIDED;
	if (word >> 28 == 15)
		return word >> 25 == 0x7d ? FLOW_CALL : FLOW_NEXT;
	return run_arm(m, word);
}

/*
 * How libgcc's division enters the unrolled code that follows, whose entries all have the same
 * frame: add.w r, _, _, lsl #n; another wide instruction; and mov pc, r, which `c` has just read.
 */
static bool jumps_by_index(struct cursor c, unsigned int number)
{
	cursor_seek(&c, (uint64_t)c.pos - 10);
	return (cursor_u32(&c) & 0x8f30fff0) == (0xeb00 | number << 24);
}

static enum flow run_thumb_high_registers(struct machine *m, uint16_t half, const struct cursor *c)
{
	unsigned int to = (half >> 4 & 8) | (half & 7), from = half >> 3 & 15;
	switch (half >> 8 & 3) {
	case 0: /* add */
		return clobber(m, to);
	case 1: /* cmp */
		return FLOW_NEXT;
	case 2: /* mov */
		m->computed = to == PC && jumps_by_index(*c, from);
		return m->computed ? FLOW_NEXT : assign(m, to, m->registers[from]);
	default:
		if (half & 0x80)
			return FLOW_CALL;
		/* With bx pc, Thumb code enters a PLT. */
		return from == PC ? machine_go(m, FLOW_JUMP, (m->pc + 4) & ~3U) :
				    jump_to_register(m, from);
	}
}

static enum flow run_thumb_16(struct machine *m, uint16_t half, const struct cursor *c)
{
	unsigned int high = half >> 8 & 7, byte = half & 0xff;
	uint64_t ahead = m->pc + 4;
	switch (half >> 8) {
	case 0x1c ... 0x1f: /* adds, subs */
		return add(m, half & 7, half >> 3 & 7, (half & 0x200 ? -1 : 1) * (half >> 6 & 7));
	case 0x30 ... 0x3f:
		return add(m, high, high, (half & 0x800 ? -1 : 1) * (int)byte);
	case 0x44 ... 0x47:
		return run_thumb_high_registers(m, half, c);
	case 0x90 ... 0x9f: /* ldr and str at sp */
		return transfer(m, (struct access){ SP, half & 0x800 }, 1U << high, 4 * byte, 0);
	case 0xa8 ... 0xaf:
		return add(m, high, SP, 4 * byte);
	case 0xb0:
		return add(m, SP, SP, (half & 0x80 ? -4 : 4) * (half & 0x7f));
	case 0xb1: /* cbz, cbnz */
	case 0xb3:
	case 0xb9:
	case 0xbb:
		return machine_go(m, FLOW_BRANCH, ahead + (half >> 3 & 0x40) + (half >> 2 & 0x3e));
	case 0xb4 ... 0xb5:
		return stack_multiple(m, false, byte | (half & 0x100) << 6);
	case 0xbc ... 0xbd:
		return stack_multiple(m, true, byte | (half & 0x100) << 7);
	case 0xbf:
		if (half & 15)
			m->it_state = byte;
		return FLOW_NEXT;
	case 0xd0 ... 0xdd:
		return machine_go(m, FLOW_BRANCH, ahead + 2 * sign_extend(byte, 8));
	case 0xbe: /* bkpt, udf */
	case 0xde:
		return FLOW_TRAP;
	case 0xe0 ... 0xe7:
		return machine_go(m, FLOW_JUMP, ahead + 2 * sign_extend(half, 11));
	default:
		return FLOW_NEXT;
	}
}

static enum flow run_thumb_branch(struct machine *m, uint32_t word)
{
	if (word & 0x4000)
		return FLOW_CALL;
	if (word & 0x1000)
		return machine_go(m, FLOW_JUMP,
				  code_thumb_branch_target(m->pc + 3, word >> 16, word));
	if ((word >> 23 & 7) == 7) /* hints, barriers, and udf */
		return (word & 0x07f02000) == 0x07f02000 ? FLOW_TRAP : FLOW_NEXT;
	uint32_t distance = (word >> 26 & 1) << 19 | (word >> 11 & 1) << 18 |
			    (word >> 13 & 1) << 17 | (word >> 16 & 0x3f) << 11 | (word & 0x7ff);
	return machine_go(m, FLOW_BRANCH, m->pc + 4 + 2 * sign_extend(distance, 20));
}

static enum flow run_thumb_immediate(struct machine *m, uint32_t word)
{
	unsigned int to = word >> 8 & 15, from = word >> 16 & 15;
	uint32_t amount = (word >> 26 & 1) << 11 | (word >> 12 & 7) << 8 | (word & 0xff);
	bool modified = !(word >> 25 & 1);
	if (to == PC) /* a comparison */
		return FLOW_NEXT;
	if (modified && amount >> 10)
		amount = rotate_right(0x80 | (amount & 0x7f), amount >> 7);
	else if (modified && amount >> 8) /* a repeated byte */
		return clobber(m, to);
	unsigned int operation = word >> 21 & 15;
	if (operation == (modified ? 8 : 0))
		return add(m, to, from, amount);
	return operation == (modified ? 13 : 5) ? add(m, to, from, -(int64_t)amount) :
						  clobber(m, to);
}

static enum flow run_thumb_word_transfer(struct machine *m, uint32_t word)
{
	struct access access = { word >> 16 & 15, word >> 20 & 1, true, true };
	unsigned int number = word >> 12 & 15;
	if (word >> 23 & 1 || access.base == PC)
		return transfer_indexed(m, access, 1U << number, word & 0xfff);
	if (!(word & 0x800)) /* a register offset */
		return access.load ? clobber(m, number) : FLOW_NEXT;
	access.before = word >> 10 & 1;
	access.up = word >> 9 & 1;
	access.write_back = word >> 8 & 1;
	return transfer_indexed(m, access, 1U << number, word & 0xff);
}

/* Of the cases in a tbb or tbh table, the first will do. The table follows the instruction. */
static enum flow run_table_branch(struct machine *m, uint32_t word, struct cursor table)
{
	if ((word >> 16 & 15) != PC)
		return FLOW_STOP;
	m->computed = true;
	return machine_go(m, FLOW_JUMP,
			  m->pc + 4 + 2 * (word & 0x10 ? cursor_u16(&table) : cursor_u8(&table)));
}

static enum flow run_thumb_32(struct machine *m, uint32_t word, const struct cursor *c)
{
	struct access access = access_of(word);
	unsigned int to = word >> 8 & 15;
	if ((word & 0xf8000000) == 0xf0000000)
		return word & 0x8000 ? run_thumb_branch(m, word) : run_thumb_immediate(m, word);
	if ((word & 0xfe400000) == 0xe8000000)
		return transfer_multiple(m, access, word & 0xffff);
	if ((word & 0xfff0ffe0) == 0xe8d0f000)
		return run_table_branch(m, word, *c);
	if ((word & 0xfe400000) == 0xe8400000 && (access.before || access.write_back)) {
		/* ldrd and strd, in the ascending order in which prologues use them */
		uint32_t mask = 1U << (word >> 12 & 15) | 1U << to;
		return transfer_indexed(m, access, mask & 0x7fff, 4 * (word & 0xff));
	}
	if ((word & 0xffeff0f0) == 0xea4f0000) /* mov.w */
		return assign(m, to, m->registers[word & 15]);
	if ((word & 0xfe000000) == 0xea000000)
		return to == PC ? FLOW_NEXT : clobber(m, to);
	if ((word & 0xfe000000) == 0xec000000)
		return run_coprocessor_transfer(m, word);
	if ((word & 0xff600000) == 0xf8400000)
		return run_thumb_word_transfer(m, word);
	return FLOW_NEXT;
}

enum flow machine_step_thumb(struct machine *m, struct cursor *c)
{
	uint32_t word = cursor_u16(c);
	bool wide = word >= 0xe800;
	if (wide)
		word = word << 16 | cursor_u16(c);
	uint8_t state = m->it_state;
	enum verdict verdict = judge_condition(m, state ? state >> 4 : CONDITION_ALWAYS);
	if (verdict == VERDICT_UNDECIDED)
		return FLOW_UNDECIDED;
	m->it_state = state & 7 ? (state & 0xe0) | (state << 1 & 0x1f) : 0;
	if (verdict == VERDICT_SKIP)
		return FLOW_NEXT;
	return wide ? run_thumb_32(m, word, c) : run_thumb_16(m, word, c);
}
