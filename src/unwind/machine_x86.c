/* x86 and x86-64 instructions. The encodings are those of Intel's manual, volume 2, appendix A. */
#include "unwind/machine.h"

enum { SP = 4, BP = 5, NO_BASE = -1 };

/*
 * What follows each opcode:
 *
 *   .  nothing      m  ModRM           b  imm8             z  imm16 or imm32
 *   w  imm16        B  ModRM and imm8  Z  ModRM and z      x  not followed
 *   p  a prefix     a  an address
 */
static const char one_byte_forms[] = "mmmmbzxxmmmmbzxx"
				     "mmmmbzxxmmmmbzxx"
				     "mmmmbzpxmmmmbzpx"
				     "mmmmbzpxmmmmbzpx"
				     "................"
				     "................"
				     "xxxmppppzZbB...."
				     "bbbbbbbbbbbbbbbb"
				     "BZxBmmmmmmmmmmmm"
				     "..........x....."
				     "aaaa....bz......"
				     "bbbbbbbbzzzzzzzz"
				     "BBw.xxBZx.xxxbxx"
				     "mmmmxxx.mmmmmmmm"
				     "bbbbxxxxzzxbxxxx"
				     "pxppx.mm......mm";
static const char two_byte_forms[] = "mmmmx.xxxxxxxmxx"
				     "mmmmmmmmmmmmmmmm"
				     "xxxxxxxxmmmmmmmm"
				     "x.x..xxxxxxxxxxx"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "BBBBmmm.mmmmmmmm"
				     "zzzzzzzzzzzzzzzz"
				     "mmmmmmmmmmmmmmmm"
				     "xx.mBmxxxxxmBmmm"
				     "mmmmmmmmmxBmmmmm"
				     "mmBmBBBm........"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmm"
				     "mmmmmmmmmmmmmmmx";

enum opcode_map { MAP_ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A };

/* Registers have their encoded numbers here. */
struct instruction {
	uint8_t map, opcode, rex;
	bool narrow; /* the operand-size prefix */
	bool vector; /* VEX or EVEX */
	bool whole_word; /* its operands are as wide as an address */
	uint8_t reg, rm;
	bool direct; /* `rm` is a register */
	bool has_index;
	int base; /* else of the memory operand, or NO_BASE */
	int32_t displacement;
	int64_t immediate;
};

static void read_modrm(struct instruction *in, struct cursor *c)
{
	uint8_t modrm = cursor_u8(c), mode = modrm >> 6, base = modrm & 7;
	in->reg = (modrm >> 3 & 7) | (in->rex & 4) << 1;
	in->rm = base | (in->rex & 1) << 3;
	in->direct = mode == 3;
	if (in->direct)
		return;
	if (base == SP) {
		uint8_t sib = cursor_u8(c);
		base = sib & 7;
		in->has_index = (sib >> 3 & 7) != SP || (in->rex & 2);
	}
	in->base = mode == 0 && base == BP ? NO_BASE : base | (in->rex & 1) << 3;
	if (mode == 1)
		in->displacement = (int32_t)sign_extend(cursor_u8(c), 8);
	else if (mode == 2 || in->base == NO_BASE)
		in->displacement = (int32_t)cursor_u32(c);
}

static void read_opcode(struct instruction *in, struct cursor *c, bool is_64)
{
	uint8_t byte = cursor_u8(c);
	for (; one_byte_forms[byte] == 'p'; byte = cursor_u8(c))
		in->narrow |= byte == 0x66;
	if (is_64 && byte >> 4 == 4) {
		in->rex = byte;
		byte = cursor_u8(c);
	}
	in->whole_word = is_64 ? in->rex & 8 : !in->narrow;
	in->vector = byte == 0xc4 || byte == 0xc5 || byte == 0x62;
	if (in->vector) {
		uint8_t first = cursor_u8(c);
		in->map = byte == 0xc5 ? MAP_0F : first & 7;
		cursor_take(c, byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2);
		byte = cursor_u8(c);
	} else if (byte == 0x0f) {
		byte = cursor_u8(c);
		in->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
		if (in->map != MAP_0F)
			byte = cursor_u8(c);
	}
	in->opcode = byte;
}

static char form_of(const struct instruction *in)
{
	if (in->map == MAP_ONE_BYTE)
		return in->vector ? 'x' : one_byte_forms[in->opcode];
	if (in->map == MAP_0F)
		return two_byte_forms[in->opcode];
	return in->map == MAP_0F3A ? 'B' : 'm';
}

static bool decode(struct instruction *in, struct cursor *c, unsigned int word_size)
{
	read_opcode(in, c, word_size == 8);
	char form = form_of(in);
	bool plain = in->map == MAP_ONE_BYTE;
	if (form == 'm' || form == 'B' || form == 'Z')
		read_modrm(in, c);
	if (plain && (in->opcode & 0xfe) == 0xf6 && (in->reg & 7) < 2) /* test */
		form = in->opcode & 1 ? 'z' : 'b';

	if (form == 'b' || form == 'B')
		in->immediate = sign_extend(cursor_u8(c), 8);
	else if (form == 'a' || (plain && in->opcode >> 3 == 0xb8 >> 3 && (in->rex & 8)))
		cursor_take(c, word_size);
	else if (form == 'w' || ((form == 'z' || form == 'Z') && in->narrow && !(in->rex & 8)))
		in->immediate = cursor_u16(c);
	else if (form == 'z' || form == 'Z')
		in->immediate = (int32_t)cursor_u32(c);
	return form != 'x' && form != 'p';
}

static unsigned int dwarf_number(const struct machine *m, unsigned int encoded)
{
	static const uint8_t numbers[8] = { 0, 2, 1, 3, 7, 6, 4, 5 };
	return m->word_size == 8 && encoded < 8 ? numbers[encoded] : encoded;
}

static struct value *slot(struct machine *m, unsigned int encoded)
{
	return &m->registers[dwarf_number(m, encoded)];
}

static enum flow clobber(struct machine *m, unsigned int encoded)
{
	machine_clobber(m, dwarf_number(m, encoded));
	return FLOW_NEXT;
}

static enum flow clobber_rm(struct machine *m, const struct instruction *in)
{
	return in->direct ? clobber(m, in->rm) : FLOW_NEXT;
}

static enum flow run_move(struct machine *m, const struct instruction *in)
{
	bool to_rm = in->opcode == 0x89;
	if (!in->whole_word || (!in->direct && (in->base == NO_BASE || in->has_index)))
		return to_rm ? clobber_rm(m, in) : clobber(m, in->reg);
	unsigned int base = dwarf_number(m, in->direct ? in->rm : (unsigned int)in->base);
	if (in->opcode == 0x8d)
		machine_add(m, dwarf_number(m, in->reg), base, in->displacement);
	else if (in->direct)
		*slot(m, to_rm ? in->rm : in->reg) = *slot(m, to_rm ? in->reg : in->rm);
	else if (!to_rm)
		*slot(m, in->reg) = machine_load(m, base, in->displacement);
	else if (in->base == SP || in->base == BP)
		machine_store(m, base, in->displacement, *slot(m, in->reg));
	return FLOW_NEXT;
}

static enum flow run_arithmetic(struct machine *m, const struct instruction *in)
{
	enum { ADD = 0, AND = 4, SUB = 5, CMP = 7 };
	unsigned int operation = in->reg & 7, number = dwarf_number(m, in->rm);
	if (!in->direct || operation == CMP)
		return FLOW_NEXT;
	struct value *value = slot(m, in->rm);
	if (operation == AND && in->whole_word && machine_is_on_stack(m, *value) &&
	    in->immediate < 0 && in->immediate > -SLACK_UNBOUNDED) {
		value->kind = VALUE_BELOW;
		value->slack = ~in->immediate;
		return FLOW_NEXT;
	}
	if (!in->whole_word || (operation != ADD && operation != SUB))
		return clobber(m, in->rm);
	machine_add(m, number, number, operation == ADD ? in->immediate : -in->immediate);
	return FLOW_NEXT;
}

/* Whether `push` of a GOT slot ends where the instruction at `start` begins. */
static bool follows_push_of_link_map(const struct cursor *c, size_t start)
{
	return start >= 6 && c->data[start - 6] == 0xff &&
	       (c->data[start - 5] == 0x35 || c->data[start - 5] == 0xb3);
}

/* Boost.Context's ends with mov %rsi, %rdx; mov %rax, %rdi; jmp *%r8, which `c` has just read. */
static bool ends_jump_fcontext(const struct cursor *c)
{
	static const char end[] = "\x48\x89\xf2\x48\x89\xc7\x41\xff\xe0";
	size_t size = sizeof(end) - 1;
	return c->pos >= size && !memcmp(c->data + c->pos - size, end, size);
}

/* A jump through the GOT, which on i386 may be reached through ebx, is a call's last step. */
static enum flow run_indirect_jump(struct machine *m, const struct instruction *in,
				   const struct cursor *c, size_t start)
{
	/* A switch of contexts takes its return address off the stack, and jumps to that. */
	struct value top = m->registers[m->stack_pointer], to = *slot(m, in->rm);
	bool popped = to.kind == VALUE_LOADED && machine_is_on_stack(m, top) &&
		      to.base == top.base && (int64_t)to.offset + m->word_size == top.offset;
	if (in->direct && (popped || ends_jump_fcontext(c)))
		return machine_tail_call(m, to);
	if (in->direct || in->has_index ||
	    (in->base != NO_BASE && (m->word_size == 8 || in->base != 3)))
		return FLOW_STOP;
	/* The lazy resolver takes two words off the stack. */
	if (follows_push_of_link_map(c, start))
		machine_add(m, m->stack_pointer, m->stack_pointer, 2 * m->word_size);
	return machine_tail_call(m, machine_pop(m));
}

/*
 * A retpoline makes an indirect jump of a call and a return: between them, `mov %reg, (%rsp)`
 * replaces the return address. Whether that and the `ret` are at `position`.
 */
static bool is_retpoline(const struct cursor *c, uint64_t position)
{
	struct cursor at = *c;
	cursor_seek(&at, position);
	return (cursor_u32(&at) & 0xffc7fffb) == 0x24048948 && cursor_u8(&at) == 0xc3;
}

/* Whether i386's `mov (%esp), %reg; ret` is at `position`, and which register it loads. */
static bool is_pc_thunk(const struct cursor *c, uint64_t position, unsigned int *encoded)
{
	struct cursor at = *c;
	cursor_seek(&at, position);
	uint32_t word = cursor_u32(&at);
	*encoded = word >> 11 & 7;
	return (word & 0xffffc7ff) == 0xc324048b;
}

static enum flow run_direct_call(struct machine *m, const struct instruction *in,
				 const struct cursor *c, size_t start)
{
	uint64_t position = c->pos + in->immediate;
	unsigned int encoded;
	if (!in->immediate) { /* it only fetches the pc */
		machine_push(m, (struct value){ VALUE_UNKNOWN });
		return FLOW_NEXT;
	}
	if (m->word_size == 4)
		return is_pc_thunk(c, position, &encoded) ? clobber(m, encoded) : FLOW_CALL;
	if (!is_retpoline(c, position))
		return FLOW_CALL;
	/* In lld's first PLT entry, the load of the resolver's address lies in between. */
	if (start >= 7 && follows_push_of_link_map(c, start - 7))
		machine_add(m, m->stack_pointer, m->stack_pointer, 2 * m->word_size);
	return machine_tail_call(m, machine_pop(m));
}

static enum flow run_return(struct machine *m, const struct cursor *c, size_t start)
{
	/* Arguments that it pops are the caller's business: the CFA is below them. */
	struct value address = machine_pop(m);
	return is_retpoline(c, (uint64_t)start - 4) ? machine_tail_call(m, machine_pop(m)) :
						      machine_return(m, address);
}

static enum flow run_group_5(struct machine *m, const struct instruction *in,
			     const struct cursor *c, size_t start)
{
	switch (in->reg & 7) {
	case 0: /* inc, dec */
	case 1:
		return clobber_rm(m, in);
	case 2:
		return FLOW_CALL;
	case 4:
		return run_indirect_jump(m, in, c, start);
	case 6:
		machine_push(m, (struct value){ VALUE_UNKNOWN });
		return FLOW_NEXT;
	default:
		return FLOW_STOP;
	}
}

static enum flow run_stack_instruction(struct machine *m, const struct instruction *in)
{
	unsigned int encoded = (in->opcode & 7) | (in->rex & 1) << 3;
	switch (in->opcode) {
	case 0x50 ... 0x57:
		machine_push(m, *slot(m, encoded));
		break;
	case 0x58 ... 0x5f: {
		struct value value = machine_pop(m);
		*slot(m, encoded) = value;
		break;
	}
	case 0x68:
	case 0x6a:
	case 0x9c:
		machine_push(m, (struct value){ VALUE_UNKNOWN });
		break;
	case 0x8f:
	case 0x9d:
		machine_pop(m);
		break;
	case 0xc9: /* leave */
		*slot(m, SP) = *slot(m, BP);
		*slot(m, BP) = machine_pop(m);
		break;
	case 0xb8 ... 0xbf:
		return clobber(m, encoded);
	default:
		break;
	}
	return FLOW_NEXT;
}

static enum flow run_one_byte(struct machine *m, const struct instruction *in,
			      const struct cursor *c, size_t start)
{
	uint64_t target = m->pc + (c->pos - start) + in->immediate;
	switch (in->opcode) {
	case 0x00 ... 0x37: /* arithmetic on words; bit 1 says which way */
		if ((in->opcode & 5) != 1)
			return FLOW_NEXT;
		return in->opcode & 2 ? clobber(m, in->reg) : clobber_rm(m, in);
	case 0x39:
		/* The loop that probes a large frame ends when the stack pointer reaches a mark. */
		if (in->direct && in->rm == SP && machine_is_on_stack(m, *slot(m, in->reg)))
			*slot(m, SP) = *slot(m, in->reg);
		return FLOW_NEXT;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return machine_go(m, FLOW_BRANCH, target);
	case 0x81:
	case 0x83:
		return run_arithmetic(m, in);
	case 0x87: /* xchg */
		clobber(m, in->reg);
		return clobber_rm(m, in);
	case 0x89:
	case 0x8b:
	case 0x8d:
		return run_move(m, in);
	case 0xc2:
	case 0xc3:
		return run_return(m, c, start);
	case 0xe8:
		return run_direct_call(m, in, c, start);
	case 0xe9:
	case 0xeb:
		return machine_go(m, FLOW_JUMP, target);
	case 0xff:
		return run_group_5(m, in, c, start);
	default:
		return run_stack_instruction(m, in);
	}
}

/* int3, hlt and ud2 */
static bool is_trap(const struct instruction *in)
{
	if (in->map == MAP_ONE_BYTE)
		return in->opcode == 0xcc || in->opcode == 0xf4;
	return in->map == MAP_0F && !in->vector && in->opcode == 0x0b;
}

enum flow machine_step_x86(struct machine *m, struct cursor *c)
{
	size_t start = c->pos;
	struct instruction in = { 0 };
	if (!decode(&in, c, m->word_size) || c->failed)
		return is_trap(&in) ? FLOW_TRAP : FLOW_STOP;
	if (in.map == MAP_ONE_BYTE)
		return run_one_byte(m, &in, c, start);
	if (in.map == MAP_0F && !in.vector && in.opcode >> 4 == 8)
		return machine_go(m, FLOW_BRANCH, m->pc + (c->pos - start) + in.immediate);
	return FLOW_NEXT;
}
