/* An invented process: one binary with tables built by hand, some JIT code, and a stack. */
#ifndef TESTS_UNWIND_WORLD_H
#define TESTS_UNWIND_WORLD_H

#include "../unit.h"
#include "unwind/unwind.h"

/* Link-time addresses. The binary runs at BIAS above them. */
#define TEXT 0x1000
#define TEXT_SIZE 0x1000
#define ROOT 0x1f00 /* a function whose table says that it is the first frame */
#define ROOT_RETURN (ROOT + 8)
#define EH_FRAME 0x4000
#define EXIDX 0x5000
#define BIAS 0x400000
/* Run-time addresses. */
#define JIT 0x600000
#define UNREADABLE 0x700000
#define STACK 0x7f0000
#define OTHER_STACK 0x100000
#define STACK_SIZE 1024

struct world {
	struct unwind_sections sections;
	uint8_t text[TEXT_SIZE];
	uint8_t stack[STACK_SIZE], other_stack[STACK_SIZE];
	size_t stack_size, capacity;
	struct buffer eh_frame, exidx, gopclntab;
	struct registers registers;
	bool precise;
	struct unwind_table *table;
	struct unwind_frame frames[64];
	size_t count;
};

/* Its text is all traps, but for ROOT and the call that returns to ROOT_RETURN. */
void world_init(struct world *world, enum arch arch);
void world_deinit(struct world *world);

#define WORLD(arch)                        \
	AUTO(world_deinit) struct world w; \
	world_init(&w, arch)

#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1

/*
 * A function of 0x100 bytes. Its CIE has alignments of 1 and minus a word, and the state at entry.
 */
void add_fde(struct world *world, uint64_t start, const uint8_t *instructions, size_t size);
void add_exidx(struct world *world, uint64_t start, uint32_t word);
void put_code(struct world *world, uint64_t address, const uint8_t *bytes, size_t size);
/* Instructions of `width` bytes each, up to a 0. */
void put_words(struct world *world, uint64_t address, unsigned int width, const uint32_t *words);
/* A call that returns to `address`. A `target` of 0 makes it indirect. */
void put_call(struct world *world, uint64_t address, uint64_t target);
/* Sets word `index` of the stack. */
void put_stack(struct world *world, size_t index, uint64_t value);
void set_register(struct world *world, unsigned int number, uint64_t value);

/* From a run-time pc, with the stack pointer at STACK. */
enum stack_end world_walk(struct world *world, uint64_t pc);

/* That a walk from the first of these run-time addresses gives them all, and ends so. */
#define assert_walk(world, end, ...)                                        \
	do {                                                                \
		const uint64_t pcs_[] = { __VA_ARGS__ };                    \
		assert_int_equal(world_walk(world, pcs_[0]), end);          \
		assert_int_equal((world)->count, ARRAY_SIZE(pcs_));         \
		for (size_t i_ = 1; i_ < ARRAY_SIZE(pcs_); i_++)            \
			assert_int_equal((world)->frames[i_].pc, pcs_[i_]); \
	} while (0)

#define AT(address) (BIAS + (address))
#define TOP AT(ROOT_RETURN)

#endif
