/* Walks out of ARM code that has no table, and from which no return can be reached. */
#include "world.h"

enum { F = 0x1100, G = 0x1200, X29 = 29, X30 = 30, R7 = 7, LR = 14 };

#define WORDS(...) ((const uint32_t[]){ __VA_ARGS__, 0 })
#define BLR_X1 0xd63f0020
#define BLX_R1 0x4788

TEST(a_frame_without_a_record_on_arm64)
{
	WORLD(ARCH_ARM64);
	/* mov x1, x0; sub sp, sp, #32; mov x2, #0; stp x19, x30, [sp, #16]; 1: blr x1; b 1b */
	put_words(&w, F, 4,
		  WORDS(0xaa0003e1, 0xd10083ff, 0xd2800002, 0xa9017bf3, BLR_X1, 0x17ffffff));
	add_fde(&w, G, BYTES(""));
	set_register(&w, X30, AT(F + 20));
	put_stack(&w, 3, TOP);
	assert_walk(&w, STACK_WHOLE, AT(G), AT(F + 20), TOP);
	assert_walk(&w, STACK_WHOLE, AT(F + 16), TOP);

	put_stack(&w, 3, 0);
	set_register(&w, X30, TOP);
	for (uint64_t into = 0; into <= 12; into += 4)
		assert_walk(&w, STACK_WHOLE, AT(F + into), TOP);
}

TEST(a_frame_pointer_outlasts_alloca)
{
	WORLD(ARCH_ARM64);
	/* stp x29, x30, [sp, #-16]!; mov x29, sp; cbz x0, 1f; sub sp, sp, x0; 1: blr x1 */
	put_words(&w, F, 4, WORDS(0xa9bf7bfd, 0x910003fd, 0xb4000040, 0xcb2063ff, BLR_X1));
	add_fde(&w, G, BYTES(""));
	put_call(&w, G + 8, 0);
	put_stack(&w, 1, AT(G + 8));
	put_stack(&w, 9, TOP);
	set_register(&w, X29, STACK + 64);
	assert_walk(&w, STACK_WHOLE, AT(F + 16), TOP);
}

TEST(variable_arguments_lie_above_the_link_register)
{
	WORLD(ARCH_ARM);
	/* Data that reads as sub sp, #400; push {r2, r3}; push {r4, lr}; blx r1; udf */
	put_words(&w, F, 2, WORDS(0xb0e4, 0xb40c, 0xb510, BLX_R1, 0xde00));
	add_fde(&w, G, BYTES("\x0e\x04\x8e\x01"));
	put_call(&w, G + 8, 0);
	put_stack(&w, 1, AT(G + 8));
	put_stack(&w, 4, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F + 7), AT(G + 8), TOP);
}

TEST(data_after_a_last_call_may_read_as_a_return)
{
	WORLD(ARCH_ARM);
	/* push {r3, lr}; blx r1; and what reads as pop {r4, r5, r6, pc} */
	put_words(&w, F, 2, WORDS(0xb508, BLX_R1, 0xbd70));
	put_stack(&w, 1, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F + 3), TOP);
}

TEST(a_path_without_calls_comes_first)
{
	WORLD(ARCH_ARM64);
	/* cbz x0, 1f; stp x29, x30, [sp, #-16]!; blr x1; 1: cbz x2, 2f; nop; 2: ret */
	put_words(&w, F, 4,
		  WORDS(0xb4000060, 0xa9bf7bfd, BLR_X1, 0xb4000042, 0xd503201f, 0xd65f03c0));
	set_register(&w, X30, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F), TOP);
}

TEST(an_endless_leaf_does_not_borrow_the_prologue_before_it)
{
	WORLD(ARCH_ARM);
	/* push {r3, lr}; blx r1; and the next function, 1: adds r0, #1; b 1b */
	put_words(&w, F, 2, WORDS(0xb508, BLX_R1, 0x3001, 0xe7fd));
	put_stack(&w, 1, TOP);
	set_register(&w, R7, 0);
	set_register(&w, LR, 0);
	assert_walk(&w, STACK_NO_TABLE, AT(F + 5));
}

RUN_TESTS(cmocka_unit_test(a_frame_without_a_record_on_arm64),
	  cmocka_unit_test(a_frame_pointer_outlasts_alloca),
	  cmocka_unit_test(variable_arguments_lie_above_the_link_register),
	  cmocka_unit_test(data_after_a_last_call_may_read_as_a_return),
	  cmocka_unit_test(a_path_without_calls_comes_first),
	  cmocka_unit_test(an_endless_leaf_does_not_borrow_the_prologue_before_it))
