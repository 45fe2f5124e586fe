/* The instructions are those of DWARF 5, section 6.4.2. */
#include "unwind/cfi.h"

#include <dwarf.h>

#define MAX_REMEMBERED 8
/* From the DWARF supplement of Arm's ABI. Older headers lack them. */
#define CFA_AARCH64_SET_RA_STATE 0x2b
#define CFA_AARCH64_NEGATE_RA_STATE_WITH_PC 0x2c

struct program {
	const struct fde *fde;
	struct cursor code;
	uint64_t location;
	struct row *row;
	struct row initial;
	struct row remembered[MAX_REMEMBERED];
	size_t remembered_count;
};

static int32_t checked_offset(struct program *p, uint64_t offset)
{
	if ((int64_t)offset != (int32_t)offset)
		p->code.failed = true;
	return (int32_t)offset;
}

static struct place factored(struct program *p, enum place_kind kind, uint64_t factor)
{
	return (struct place){ kind, 0, checked_offset(p, factor * p->fde->data_alignment) };
}

static struct place read_expression(struct program *p, enum place_kind kind)
{
	uint64_t size = cursor_uleb(&p->code);
	return (struct place){ kind, 0, checked_offset(p, size), cursor_take(&p->code, size) };
}

static uint8_t read_register(struct program *p)
{
	uint64_t number = cursor_uleb(&p->code);
	return number < REGISTER_COUNT ? number : REGISTER_NONE;
}

/* Vector and floating-point registers never lead to a caller, and are dropped. */
static void set_place(struct program *p, unsigned int number, struct place place)
{
	if (number < REGISTER_COUNT)
		p->row->registers[number] = place;
}

static void restore_place(struct program *p, unsigned int number)
{
	if (number < REGISTER_COUNT)
		p->row->registers[number] = p->initial.registers[number];
}

/* The instructions whose first operand is the register that they describe. */
static void run_register_instruction(struct program *p, uint8_t opcode)
{
	struct cursor *c = &p->code;
	uint8_t number = read_register(p);
	switch (opcode) {
	case DW_CFA_offset_extended:
		return set_place(p, number, factored(p, PLACE_AT_CFA, cursor_uleb(c)));
	case DW_CFA_offset_extended_sf:
		return set_place(p, number, factored(p, PLACE_AT_CFA, cursor_sleb(c)));
	case DW_CFA_GNU_negative_offset_extended:
		return set_place(p, number, factored(p, PLACE_AT_CFA, -cursor_uleb(c)));
	case DW_CFA_val_offset:
		return set_place(p, number, factored(p, PLACE_IS_CFA, cursor_uleb(c)));
	case DW_CFA_val_offset_sf:
		return set_place(p, number, factored(p, PLACE_IS_CFA, cursor_sleb(c)));
	case DW_CFA_restore_extended:
		return restore_place(p, number);
	case DW_CFA_undefined:
		return set_place(p, number, (struct place){ PLACE_UNDEFINED });
	case DW_CFA_same_value:
		return set_place(p, number, (struct place){ PLACE_SAME });
	case DW_CFA_register:
		return set_place(p, number, (struct place){ PLACE_IS_REGISTER, read_register(p) });
	case DW_CFA_expression:
		return set_place(p, number, read_expression(p, PLACE_AT_EXPRESSION));
	case DW_CFA_val_expression:
		return set_place(p, number, read_expression(p, PLACE_IS_EXPRESSION));
	default:
		c->failed = true;
	}
}

static bool run_cfa_instruction(struct program *p, uint8_t opcode)
{
	struct place *cfa = &p->row->cfa;
	if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_sf ||
	    opcode == DW_CFA_def_cfa_register) {
		cfa->kind = PLACE_IS_REGISTER;
		cfa->base = read_register(p);
	}
	switch (opcode) {
	case DW_CFA_def_cfa_register:
		return true;
	case DW_CFA_def_cfa:
	case DW_CFA_def_cfa_offset:
		cfa->offset = checked_offset(p, cursor_uleb(&p->code));
		break;
	case DW_CFA_def_cfa_sf:
	case DW_CFA_def_cfa_offset_sf:
		cfa->offset = factored(p, PLACE_IS_REGISTER, cursor_sleb(&p->code)).offset;
		break;
	case DW_CFA_def_cfa_expression:
		*cfa = read_expression(p, PLACE_IS_EXPRESSION);
		return true;
	default:
		return false;
	}
	/* An offset makes no sense for an expression, whose size it would overwrite. */
	if (cfa->kind != PLACE_IS_REGISTER)
		cfa->kind = PLACE_UNDEFINED;
	return true;
}

static void advance(struct program *p, uint64_t delta)
{
	p->location += delta * p->fde->code_alignment;
}

static void run_extended_instruction(struct program *p, uint8_t opcode)
{
	struct cursor *c = &p->code;
	switch (opcode) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* every return address is stripped anyway */
	case CFA_AARCH64_NEGATE_RA_STATE_WITH_PC:
		break;
	case CFA_AARCH64_SET_RA_STATE:
		cursor_uleb(c);
		cursor_sleb(c);
		break;
	case DW_CFA_GNU_args_size:
		cursor_uleb(c);
		break;
	case DW_CFA_set_loc:
		p->location = fde_read_address(p->fde, c);
		break;
	case DW_CFA_advance_loc1:
		return advance(p, cursor_u8(c));
	case DW_CFA_advance_loc2:
		return advance(p, cursor_u16(c));
	case DW_CFA_advance_loc4:
		return advance(p, cursor_u32(c));
	case DW_CFA_remember_state:
		if (p->remembered_count < MAX_REMEMBERED)
			p->remembered[p->remembered_count++] = *p->row;
		else
			c->failed = true;
		break;
	case DW_CFA_restore_state:
		if (p->remembered_count)
			*p->row = p->remembered[--p->remembered_count];
		else
			c->failed = true;
		break;
	default:
		if (!run_cfa_instruction(p, opcode))
			run_register_instruction(p, opcode);
	}
}

static bool run(struct program *p, struct cursor code, uint64_t address)
{
	p->code = code;
	while (cursor_left(&p->code) && p->location <= address) {
		uint8_t opcode = cursor_u8(&p->code), operand = opcode & 0x3f;
		if ((opcode & 0xc0) == DW_CFA_advance_loc)
			advance(p, operand);
		else if ((opcode & 0xc0) == DW_CFA_offset)
			set_place(p, operand, factored(p, PLACE_AT_CFA, cursor_uleb(&p->code)));
		else if ((opcode & 0xc0) == DW_CFA_restore)
			restore_place(p, operand);
		else
			run_extended_instruction(p, opcode);
	}
	return !p->code.failed;
}

bool cfi_row(const struct fde *fde, uint64_t address, struct row *out)
{
	if (fde->return_register >= REGISTER_COUNT)
		return false;
	*out = (struct row){
		.return_register = fde->return_register,
		.interrupted = fde->signal_frame,
	};
	struct program p; /* not zeroed as a whole: `remembered` is large */
	p.fde = fde;
	p.location = fde->extent.start;
	p.row = out;
	p.initial = *out;
	p.remembered_count = 0;
	if (!run(&p, fde->initial_instructions, address))
		return false;
	p.initial = *out;
	return run(&p, fde->instructions, address) &&
	       (out->cfa.kind == PLACE_IS_REGISTER || out->cfa.kind == PLACE_IS_EXPRESSION);
}
