/*
 * The machine that traces run on. It knows values only in terms of the registers at the start.
 *
 * A decoder need not report every write. The calling convention promises that by the time of a
 * return each callee-saved register is restored, so what counts is moving, saving and loading
 * them, and anything at all that changes the stack pointer.
 */
#ifndef UNWIND_MACHINE_H
#define UNWIND_MACHINE_H

#include "unwind/rule.h"

enum value_kind {
	VALUE_UNKNOWN,
	VALUE_SUM, /* base + offset */
	VALUE_LOADED, /* the word at base + offset */
	VALUE_BELOW, /* base + offset, or lower by up to `slack` */
	VALUE_CONSTANT, /* the offset itself */
};

#define SLACK_UNBOUNDED UINT16_MAX

struct value {
	uint8_t kind;
	uint8_t base;
	uint16_t slack;
	int32_t offset;
};

#define MACHINE_MAX_STORES 32
/* ARM's condition codes. A condition and its opposite differ in bit 0. */
#define CONDITION_ALWAYS 14

struct machine {
	enum arch arch;
	uint8_t stack_pointer, word_size;
	uint64_t pc;
	struct value registers[REGISTER_COUNT];
	struct {
		struct value address, value;
	} stores[MACHINE_MAX_STORES];
	uint8_t store_count;
	uint8_t assumed; /* the condition that this path takes to hold */
	uint8_t it_state; /* Thumb's ITSTATE */
	bool computed; /* the last instruction jumped, and may have gone elsewhere than it says */
	uint64_t target; /* of FLOW_JUMP and FLOW_BRANCH */
	struct value return_address; /* of FLOW_RETURN */
};

/* Where an instruction leads. */
enum flow {
	FLOW_NEXT,
	FLOW_CALL,
	FLOW_JUMP,
	FLOW_BRANCH, /* to the target, or to the next instruction */
	FLOW_RETURN, /* or a jump out of a PLT, after which another function returns for this one */
	FLOW_UNDECIDED, /* nothing was done: it depends on `target`, a condition not yet assumed */
	FLOW_TRAP, /* nothing runs after it */
	FLOW_STOP, /* an indirect jump, or an instruction that is not understood */
};

struct machine machine_at(enum arch arch, uint64_t pc);
/* Runs one instruction, and leaves the pc at the one that follows it in memory. */
enum flow machine_step(struct machine *m, const struct unwind_sections *sections);

/* Each runs the instruction under the cursor, whose address is `pc`, and moves past it. */
enum flow machine_step_x86(struct machine *m, struct cursor *c);
enum flow machine_step_arm64(struct machine *m, struct cursor *c);
enum flow machine_step_arm(struct machine *m, struct cursor *c);
enum flow machine_step_thumb(struct machine *m, struct cursor *c);

/* Runs the instruction at the pc as straight-line code, in which no condition holds. */
enum flow machine_step_straight(struct machine *m, const struct unwind_sections *sections);

/* Whether the value is what the register held at the start. */
static inline bool value_is_original(struct value value, unsigned int number)
{
	return value.kind == VALUE_SUM && value.base == number && !value.offset;
}

/* Whether the value is the stack pointer of the start, plus its offset. */
static inline bool machine_is_on_stack(const struct machine *m, struct value value)
{
	return value.kind == VALUE_SUM && value.base == m->stack_pointer;
}

static inline void machine_clobber(struct machine *m, unsigned int number)
{
	m->registers[number] = (struct value){ VALUE_UNKNOWN };
}

/* to = from + offset */
void machine_add(struct machine *m, unsigned int to, unsigned int from, int64_t offset);
struct value machine_load(const struct machine *m, unsigned int base, int64_t offset);
void machine_store(struct machine *m, unsigned int base, int64_t offset, struct value value);
/* Where on the stack the value is that a register had at the start, or NULL. */
const struct value *machine_saved_at(const struct machine *m, unsigned int number);
void machine_push(struct machine *m, struct value value);
struct value machine_pop(struct machine *m);

static inline enum flow machine_return(struct machine *m, struct value address)
{
	m->return_address = address;
	return FLOW_RETURN;
}

/* A jump to another function, which will return to `address`. */
static inline enum flow machine_tail_call(struct machine *m, struct value address)
{
	m->computed = true;
	return machine_return(m, address);
}

static inline enum flow machine_go(struct machine *m, enum flow flow, uint64_t target)
{
	m->target = m->word_size == 4 ? (uint32_t)target : target;
	return flow;
}

#endif
