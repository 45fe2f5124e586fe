/* Walks through what no table describes: stubs, signal frames, JIT code. */
#include "world.h"

enum { RAX = 0, RBP = 6, F = 0x1100, G = 0x1200, H = 0x1300 };

TEST(a_lazy_plt_on_x86)
{
	WORLD(ARCH_X86_64);
	/* push GOT+8; jmp *GOT+16; and at 0x10: jmp *slot; push $0; jmp first */
	put_code(&w, F,
		 BYTES("\xff\x35\0\0\0\0\xff\x25\0\0\0\0\x0f\x1f\x40\0"
		       "\xff\x25\0\0\0\0\x68\0\0\0\0\xe9\xe0\xff\xff\xff"));
	static const uint8_t pushed[][2] = {
		{ 0x10, 0 }, { 0x16, 0 }, { 0x1b, 1 }, { 0, 1 }, { 6, 2 }
	};
	for (size_t i = 0; i < ARRAY_SIZE(pushed); i++) {
		put_stack(&w, pushed[i][1], TOP);
		assert_walk(&w, STACK_WHOLE, AT(F + pushed[i][0]), TOP);
		put_stack(&w, pushed[i][1], 0);
	}
}

TEST(a_lazy_plt_on_arm64)
{
	WORLD(ARCH_ARM64);
	put_words(&w, F, 4,
		  (const uint32_t[]){ 0xa9bf7bf0, 0x90000010, 0xf9400211, 0x91000210, 0xd61f0220,
				      0 });
	add_fde(&w, G, BYTES("\x0e\x10\x9e\x01"));
	put_call(&w, G + 8, F);
	set_register(&w, 30, AT(G + 8));
	put_stack(&w, 1, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F), AT(G + 8), TOP);
	put_stack(&w, 1, 0);
	put_stack(&w, 3, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F + 16), AT(G + 8), TOP);
}

TEST(conditional_returns_on_arm)
{
	WORLD(ARCH_ARM);
	/* subs r0, #1; addeq sp, #8; popeq {r4, pc}; b start */
	put_words(&w, F, 4,
		  (const uint32_t[]){ 0xe2500001, 0x028dd008, 0x08bd8010, 0xeafffffb, 0 });
	set_register(&w, 14, 0);
	put_stack(&w, 3, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F), TOP);
}

TEST(a_jump_into_unrolled_code_on_arm)
{
	WORLD(ARCH_ARM);
	put_stack(&w, 1, TOP);
	/* add pc, pc, r3; pop {r4, pc} */
	put_words(&w, F, 4, (const uint32_t[]){ 0xe08ff003, 0xe8bd8010, 0 });
	assert_walk(&w, STACK_WHOLE, AT(F), TOP);
	/* add.w r3, r2, r3, lsl #4; mov.w r2, #0; mov pc, r3; pop {r4, pc} */
	put_words(&w, G, 2,
		  (const uint32_t[]){ 0xeb02, 0x1303, 0xf04f, 0x0200, 0x469f, 0xbd10, 0 });
	assert_walk(&w, STACK_WHOLE, AT(G + 1), TOP);
	/* Without the index it is a return, and what follows is another function. */
	put_words(&w, G, 2, (const uint32_t[]){ 0xbf00, 0xbf00, 0 });
	set_register(&w, 7, 0);
	assert_walk(&w, STACK_NO_TABLE, AT(G + 1));
}

TEST(a_wrong_table_in_thumb_code_that_is_not_known_to_be_thumb)
{
	WORLD(ARCH_ARM);
	put_words(&w, F, 2, (const uint32_t[]){ 0xbf00, 0xbd10, 0 }); /* nop; pop {r4, pc} */
	add_fde(&w, F, BYTES("\x0e\x10\x8e\x01"));
	put_stack(&w, 1, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F + 2), TOP);
}

TEST(a_run_of_conditional_instructions_is_not_taken_for_thumb)
{
	WORLD(ARCH_ARM);
	memset(w.text + F - TEXT, 0, 0x100);
	/* subs r2, #8; twelve of an eorcs whose first half reads as bx lr; pop {r4, pc} */
	uint32_t words[15] = { 0xe2522008, [13] = 0xe8bd8010 };
	for (size_t i = 1; i < 13; i++)
		words[i] = 0x22204770;
	put_words(&w, F + 0x40, 4, words);
	add_fde(&w, G, BYTES("\x0e\x08\x8e\x01"));
	put_call(&w, G + 8, 0);
	set_register(&w, 14, AT(G + 8));
	put_stack(&w, 1, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F + 0x68), TOP);
}

TEST(code_that_was_taken_for_thumb_is_read_again_as_arm)
{
	WORLD(ARCH_ARM);
	/* The same eorcs, with no sign of ARM before it */
	put_words(&w, F, 4, (const uint32_t[]){ 0x22204770, 0xe8bd8010, 0 });
	put_call(&w, G + 8, 0);
	set_register(&w, 14, AT(G + 8));
	put_stack(&w, 1, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F), TOP);
}

TEST(assembly_is_followed_to_its_return)
{
	WORLD(ARCH_X86_64);
	/* push %rbx; sub $0x10,%rsp; 1: vpxor; dec %rdi; jne 1b; add $0x10,%rsp; pop %rbx; ret */
	put_code(&w, F,
		 BYTES("\x53\x48\x83\xec\x10\xc5\xfd\xef\xc0\x48\xff\xcf\x75\xf7"
		       "\x48\x83\xc4\x10\x5b\xc3"));
	put_stack(&w, 3, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F + 5), TOP);
	add_fde(&w, F, BYTES("")); /* and so it is when its table is wrong */
	assert_walk(&w, STACK_WHOLE, AT(F + 5), TOP);
}

TEST(a_leaf_does_not_borrow_its_callers_frame_pointer)
{
	WORLD(ARCH_X86_64);
	put_code(&w, F, BYTES("\xeb\xfe")); /* it never returns */
	add_fde(&w, G, BYTES("\x0c\x06\x10\x86\x02"));
	put_call(&w, G + 0x10, F);
	put_stack(&w, 0, AT(G + 0x10));
	put_stack(&w, 3, TOP);
	set_register(&w, RBP, STACK + 16);
	assert_walk(&w, STACK_WHOLE, AT(F), AT(G + 0x10), TOP);
	put_call(&w, G + 0x10, 0); /* and now nothing says where it begins */
	w.text[G + 0x10 - 5 - TEXT] = 0x90;
	assert_walk(&w, STACK_WHOLE, AT(F), 0, TOP);
	put_stack(&w, 0, 0);
	assert_walk(&w, STACK_WHOLE, AT(F), TOP);
}

TEST(a_frame_record_of_a_function_further_out_leaves_a_gap)
{
	WORLD(ARCH_X86_64);
	put_code(&w, F, BYTES("\xeb\xfe"));
	add_fde(&w, G, BYTES(""));
	add_fde(&w, H, BYTES(""));
	set_register(&w, RBP, STACK);
	put_stack(&w, 1, AT(G + 0x10));
	put_stack(&w, 2, TOP);
	put_call(&w, G + 0x10, F);
	assert_walk(&w, STACK_WHOLE, AT(F), AT(G + 0x10), TOP);
	memset(w.text + H - TEXT, 0x90, 0x100); /* nop */
	put_call(&w, G + 0x10, H);
	assert_walk(&w, STACK_WHOLE, AT(F), 0, AT(G + 0x10), TOP);
	/* A function that may have jumped here is another matter. */
	add_fde(&w, H + 0x100, BYTES(""));
	put_code(&w, H + 0x100, BYTES("\xff\xe0")); /* jmp *%rax */
	put_call(&w, G + 0x10, H + 0x100);
	assert_walk(&w, STACK_WHOLE, AT(F), AT(G + 0x10), TOP);
}

TEST(the_entry_point_is_a_root_and_its_neighbour_is_not)
{
	WORLD(ARCH_X86_64);
	w.sections.entry = F;
	put_code(&w, F, BYTES("\x48\x89\xe7\xe8\0\x01\0\0\x41\xff\xe4\xeb\xfe"));
	add_fde(&w, G, BYTES(""));
	put_stack(&w, 0, AT(F + 8));
	set_register(&w, RBP, 0);
	assert_walk(&w, STACK_WHOLE, AT(G), AT(F + 8));
	assert_walk(&w, STACK_NO_TABLE, AT(F + 11));
}

TEST(both_sides_of_clone)
{
	WORLD(ARCH_X86_64);
	put_code(&w, ROOT - 10, BYTES("\x0f\x05\x48\x85\xc0\x7c\x10\x74\x01\xc3"));
	put_stack(&w, 0, TOP);
	set_register(&w, RAX, 1234);
	assert_walk(&w, STACK_WHOLE, AT(ROOT - 8), TOP);
	set_register(&w, RAX, 0);
	assert_walk(&w, STACK_WHOLE, AT(ROOT - 8));
}

TEST(through_jit_code_and_back)
{
	WORLD(ARCH_ARM64);
	add_fde(&w, G, BYTES("\x0e\x30\x9d\x06\x9e\x05"));
	put_call(&w, G + 8, 0);
	set_register(&w, 29, STACK + 16);
	put_stack(&w, 2, STACK + 48);
	put_stack(&w, 3, JIT + 0x80);
	put_stack(&w, 6, STACK + 128); /* the JIT's frame goes on above its record */
	put_stack(&w, 7, AT(G + 8));
	put_stack(&w, 17, TOP);
	assert_walk(&w, STACK_WHOLE, JIT, JIT + 0x80, AT(G + 8), TOP);
	put_stack(&w, 7, AT(G + 0x20)); /* no call leads there */
	assert_walk(&w, STACK_NO_TABLE, JIT, JIT + 0x80);
}

static void check_signal_frame(enum arch arch, const uint8_t *code, size_t size, size_t sp_word,
			       size_t pc_word)
{
	WORLD(arch);
	const struct arch_info *info = arch_info(arch);
	put_code(&w, H, code, size);
	add_fde(&w, F, BYTES(""));
	add_fde(&w, G,
		(const uint8_t[]){ 0x0e, info->word_size, 0x80 | (info->link_register & 31), 1 },
		info->link_register == REGISTER_NONE ? 2 : 4);
	size_t base = info->link_register == REGISTER_NONE;
	if (base)
		put_stack(&w, 0, AT(H));
	else
		set_register(&w, info->link_register, AT(H));
	put_stack(&w, base + pc_word, AT(G));
	put_stack(&w, base + pc_word + 1, 0);
	put_stack(&w, base + sp_word, STACK + 100 * info->word_size);
	put_stack(&w, 100, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F), AT(H), AT(G), TOP);
	assert_false(w.frames[1].is_return || w.frames[2].is_return);

	/* From an alternate stack, frames count only if the other one still leads to a root. */
	put_stack(&w, base + sp_word, OTHER_STACK + 100 * info->word_size);
	assert_walk(&w, STACK_OUT_OF_BYTES, AT(F), AT(H), AT(G));
	memcpy(w.other_stack, w.stack, STACK_SIZE);
	assert_walk(&w, STACK_WHOLE, AT(F), AT(H), AT(G), TOP);
}

TEST(signal_frames)
{
	check_signal_frame(ARCH_X86_64, BYTES("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"), 20, 21);
	check_signal_frame(ARCH_X86, BYTES("\x58\xb8\x77\0\0\0\xcd\x80"), 8, 15);
	check_signal_frame(ARCH_X86, BYTES("\xb8\xad\0\0\0\xcd\x80"), 47, 54);
	check_signal_frame(ARCH_ARM64, BYTES("\x68\x11\x80\xd2\x01\0\0\xd4"), 70, 71);
	check_signal_frame(ARCH_ARM, BYTES("\xad\x70\xa0\xe3\0\0\0\xef"), 53, 55);
}

RUN_TESTS(cmocka_unit_test(a_lazy_plt_on_x86), cmocka_unit_test(a_lazy_plt_on_arm64),
	  cmocka_unit_test(conditional_returns_on_arm),
	  cmocka_unit_test(a_jump_into_unrolled_code_on_arm),
	  cmocka_unit_test(a_wrong_table_in_thumb_code_that_is_not_known_to_be_thumb),
	  cmocka_unit_test(a_run_of_conditional_instructions_is_not_taken_for_thumb),
	  cmocka_unit_test(code_that_was_taken_for_thumb_is_read_again_as_arm),
	  cmocka_unit_test(assembly_is_followed_to_its_return),
	  cmocka_unit_test(a_leaf_does_not_borrow_its_callers_frame_pointer),
	  cmocka_unit_test(a_frame_record_of_a_function_further_out_leaves_a_gap),
	  cmocka_unit_test(the_entry_point_is_a_root_and_its_neighbour_is_not),
	  cmocka_unit_test(both_sides_of_clone), cmocka_unit_test(through_jit_code_and_back),
	  cmocka_unit_test(signal_frames))
