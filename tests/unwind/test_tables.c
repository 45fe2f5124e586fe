/* Walks that follow tables: DWARF, .ARM.exidx and Go's. */
#include "world.h"

enum { RBX = 3, RBP = 6, F = 0x1100, G = 0x1200, H = 0x1300 };

/* push %rbp at 0, mov %rsp,%rbp at 1, and the frame is left at 0x20 */
#define FRAMED "\x41\x0e\x10\x86\x02\x43\x0d\x06\x5d\x0c\x07\x08"

TEST(every_stage_of_a_frame)
{
	WORLD(ARCH_X86_64);
	add_fde(&w, F, BYTES(FRAMED));
	put_stack(&w, 0, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F), TOP);
	assert_false(w.frames[0].is_return);
	assert_true(w.frames[1].is_return);
	assert_true(w.frames[1].stack_pointer > w.frames[0].stack_pointer);
	put_stack(&w, 0, 0x11);
	put_stack(&w, 1, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F + 1), TOP);
	put_stack(&w, 1, 0x11);
	put_stack(&w, 9, TOP);
	set_register(&w, RBP, STACK + 64);
	assert_walk(&w, STACK_WHOLE, AT(F + 0x10), TOP);
}

TEST(a_popped_register_keeps_its_value)
{
	WORLD(ARCH_X86_64);
	add_fde(&w, F, BYTES(FRAMED));
	add_fde(&w, G, BYTES(FRAMED));
	put_stack(&w, 0, AT(G + 0x10));
	put_stack(&w, 5, TOP);
	set_register(&w, RBP, STACK + 32);
	assert_walk(&w, STACK_WHOLE, AT(F + 0x21), AT(G + 0x10), TOP);
}

TEST(any_saved_register_may_hold_the_cfa)
{
	WORLD(ARCH_X86_64);
	add_fde(&w, F, BYTES("\x0e\x10\x83\x02"));
	add_fde(&w, G,
		BYTES("\x0a\x0e\x20\x41\x0b\x0c\x03\x10")); /* remembered and restored first */
	put_stack(&w, 0, STACK + 80);
	put_stack(&w, 1, AT(G + 0x10));
	put_stack(&w, 11, TOP);
	set_register(&w, RBX, 1);
	assert_walk(&w, STACK_WHOLE, AT(F), AT(G + 0x10), TOP);
}

TEST(a_call_that_ends_its_function)
{
	WORLD(ARCH_X86_64);
	add_fde(&w, F, BYTES("\x0e\x18"));
	add_fde(&w, G, BYTES(""));
	put_call(&w, G, G);
	put_stack(&w, 0, AT(G));
	put_stack(&w, 3, TOP);
	assert_walk(&w, STACK_WHOLE, AT(G), AT(G), TOP);
	assert_true(w.frames[1].is_return);
}

TEST(a_return_that_starts_a_function)
{
	WORLD(ARCH_X86_64);
	add_fde(&w, F, BYTES("\x0e\x18"));
	add_fde(&w, G, BYTES(""));
	put_stack(&w, 0, AT(G));
	put_stack(&w, 1, TOP);
	assert_walk(&w, STACK_WHOLE, AT(G + 0x20), AT(G), TOP);
	assert_false(w.frames[1].is_return);
}

TEST(the_expression_of_a_plt)
{
	WORLD(ARCH_X86_64);
	add_fde(&w, F, BYTES("\x0f\x0b\x77\x08\x80\0\x3f\x1a\x3b\x2a\x33\x24\x22"));
	put_stack(&w, 0, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F + 6), TOP);
	put_stack(&w, 0, 7);
	put_stack(&w, 1, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F + 11), TOP);
}

TEST(a_realigned_frame)
{
	WORLD(ARCH_X86_64);
	add_fde(&w, F, BYTES("\x10\x06\x02\x76\0\x0f\x03\x76\x78\x06"));
	add_fde(&w, G, BYTES(FRAMED));
	set_register(&w, RBP, STACK + 16);
	put_stack(&w, 1, STACK + 64);
	put_stack(&w, 2, STACK + 96);
	put_stack(&w, 7, AT(G + 0x10));
	put_stack(&w, 13, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F), AT(G + 0x10), TOP);
}

TEST(each_early_end_has_its_reason)
{
	WORLD(ARCH_X86_64);
	add_fde(&w, F, BYTES(""));
	add_fde(&w, G, BYTES("\x0c\x03\x10"));
	add_fde(&w, H, BYTES("\x0f\x03\x2f\xfd\xff")); /* an expression that loops */
	add_fde(&w, 0x1400, BYTES("\x0e\0"));
	set_register(&w, RBP, 0);
	assert_walk(&w, STACK_NO_MAPPING, AT(F));
	assert_walk(&w, STACK_NO_MAPPING, 0x10);
	assert_walk(&w, STACK_NO_REGISTER, AT(G));
	assert_walk(&w, STACK_BAD_RULE, AT(H));
	assert_walk(&w, STACK_NO_TABLE, AT(0x1800));
	put_stack(&w, 0, UNREADABLE + 1);
	assert_walk(&w, STACK_NO_BINARY, AT(F), UNREADABLE + 1);
	put_stack(&w, 0, AT(0x1401));
	assert_walk(&w, STACK_BAD_RULE, AT(F), AT(0x1401));
	for (size_t i = 0; i < 4; i++)
		put_stack(&w, i, AT(F + 1));
	w.stack_size = 15;
	assert_walk(&w, STACK_OUT_OF_BYTES, AT(F), AT(F + 1));
	w.stack_size = STACK_SIZE;
	w.capacity = 3;
	assert_walk(&w, STACK_TOO_DEEP, AT(F), AT(F + 1), AT(F + 1));
}

TEST(link_registers_and_authenticated_pointers)
{
	WORLD(ARCH_ARM64);
	add_fde(&w, F, BYTES(""));
	add_fde(&w, G, BYTES("\x2d\x0e\x20\x9d\x04\x9e\x03"));
	set_register(&w, 30, AT(G + 0x10) | UINT64_C(0x5a) << 48);
	put_stack(&w, 1, TOP | UINT64_C(0x1ff) << 39);
	assert_walk(&w, STACK_WHOLE, AT(F), AT(G + 0x10), TOP);
	/* Only a leaf has its return address in the register. */
	set_register(&w, 30, AT(F + 8));
	assert_walk(&w, STACK_NO_REGISTER, AT(F), AT(F + 8));
}

TEST(the_loaders_resolver_on_arm64)
{
	WORLD(ARCH_ARM64);
	/* As in glibc: only after a landing pad, and above the CFA, is what the PLT pushed. */
	put_words(&w, F, 4, (const uint32_t[]){ 0xd503245f, 0 });
	add_fde(&w, F, BYTES("\x44\x11\x1e\x7f\x44\x0e\x20"));
	add_fde(&w, G, BYTES("\x0e\x10\x9e\x01"));
	set_register(&w, 30, AT(G + 8));
	put_stack(&w, 1, AT(G + 8));
	put_stack(&w, 3, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F), AT(G + 8), TOP);
	put_stack(&w, 5, AT(G + 8));
	put_stack(&w, 7, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F + 8), AT(G + 8), TOP);
}

TEST(exidx_in_a_body_and_its_code_at_either_end)
{
	WORLD(ARCH_ARM);
	add_exidx(&w, F, 0x8001a8b0); /* vsp += 8; pop {r4, lr} */
	add_exidx(&w, G, 0x80978408); /* vsp = r7; pop {r7, lr} */
	add_exidx(&w, H, 1);
	/* push {r4, lr}; sub sp, #8; blx r3; add sp, #8; pop {r4, pc} */
	put_words(&w, F, 2, (const uint32_t[]){ 0xb510, 0xb082, 0x4798, 0xb002, 0xbd10, 0 });
	put_call(&w, G + 0x10, 0);
	set_register(&w, 7, STACK + 40);
	put_stack(&w, 11, TOP);
	static const int return_slots[] = { -1, 1, 3, 3, 1 };
	for (size_t i = 0; i < ARRAY_SIZE(return_slots); i++) {
		set_register(&w, 14, i ? 0 : AT(G + 0x10));
		put_stack(&w, 1, return_slots[i] == 1 ? AT(G + 0x10) : 0);
		put_stack(&w, 3, return_slots[i] == 3 ? AT(G + 0x10) : 0);
		assert_walk(&w, STACK_WHOLE, AT(F + 2 * i + 1), AT(G + 0x10), TOP);
		assert_int_equal(w.frames[0].pc, AT(F + 2 * i));
	}
}

/* Go 1.20: main.f at F, with a frame of 24 bytes from 4 on, and runtime.goexit at G. */
static void add_go_table(struct world *w)
{
	struct buffer *table = &w->gopclntab;
	buffer_append(table, BYTES("\xf1\xff\xff\xff\0\0\x01\x08"));
	static const uint64_t header[] = { 2, 0, TEXT, 72, 0, 0, 94, 102 };
	for (size_t i = 0; i < ARRAY_SIZE(header); i++)
		buffer_append_le(table, header[i], 8);
	buffer_append(table, BYTES("main.f\0runtime.goexit\0"));
	buffer_append(table, BYTES("\0\x02\x04\x30\xfc\x01\0\0"));
	static const uint32_t functions[] = {
		F - TEXT,	 20, G - TEXT, 64,	H - TEXT, [5] = F - TEXT, [9] = 1,
		[16] = G - TEXT, 7,  [20] = 1, [26] = 0
	};
	for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
		buffer_append_le(table, functions[i], 4);
}

TEST(go_without_dwarf)
{
	WORLD(ARCH_X86_64);
	add_go_table(&w);
	put_stack(&w, 0, AT(F + 0x40));
	put_stack(&w, 4, AT(G + 1));
	assert_walk(&w, STACK_WHOLE, AT(F + 2), AT(F + 0x40), AT(G + 1));
}

/* With any byte changed, and cut at any length, a walk ends and has its leaf. */
static void damage(struct world *w, struct buffer *table, uint64_t pc)
{
	size_t size = table->count, whole = 0;
	for (size_t at = 0; at < size; at++) {
		static const uint8_t flips[] = { 0x01, 0x0f, 0x80, 0xff };
		for (size_t i = 0; i < ARRAY_SIZE(flips); i++) {
			table->items[at] ^= flips[i];
			whole += world_walk(w, pc) == STACK_WHOLE;
			assert_int_equal(w->frames[0].pc, pc);
			table->items[at] ^= flips[i];
		}
		table->count = at;
		world_walk(w, pc);
		assert_in_range(w->count, 1, w->capacity);
		table->count = size;
	}
	assert_in_range(whole, 1, 4 * size - 1);
}

TEST(damaged_dwarf_and_go_tables)
{
	WORLD(ARCH_X86_64);
	add_fde(&w, H, BYTES("\x0a\x0b\x0f\x0b\x77\x08\x80\0\x3f\x1a\x3b\x2a\x33\x24\x22"));
	add_go_table(&w);
	put_stack(&w, 0, AT(F + 0x40));
	put_stack(&w, 4, TOP);
	damage(&w, &w.eh_frame, AT(H));
	damage(&w, &w.gopclntab, AT(H));
}

TEST(damaged_exidx)
{
	WORLD(ARCH_ARM);
	add_exidx(&w, F, 0x8001a8b0);
	add_exidx(&w, G, 1);
	put_stack(&w, 3, TOP);
	damage(&w, &w.exidx, AT(F + 0x10));
}

RUN_TESTS(cmocka_unit_test(every_stage_of_a_frame),
	  cmocka_unit_test(a_popped_register_keeps_its_value),
	  cmocka_unit_test(any_saved_register_may_hold_the_cfa),
	  cmocka_unit_test(a_call_that_ends_its_function),
	  cmocka_unit_test(a_return_that_starts_a_function),
	  cmocka_unit_test(the_expression_of_a_plt), cmocka_unit_test(a_realigned_frame),
	  cmocka_unit_test(each_early_end_has_its_reason),
	  cmocka_unit_test(link_registers_and_authenticated_pointers),
	  cmocka_unit_test(the_loaders_resolver_on_arm64),
	  cmocka_unit_test(exidx_in_a_body_and_its_code_at_either_end),
	  cmocka_unit_test(go_without_dwarf), cmocka_unit_test(damaged_dwarf_and_go_tables),
	  cmocka_unit_test(damaged_exidx))
