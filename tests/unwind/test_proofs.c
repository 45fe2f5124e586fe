/*
 * Where no rule gives a caller, it is proven from the code, or the stack ends. Litter never counts.
 */
#include "world.h"

enum { RBP = 6, X30 = 30, F = 0x1100, G = 0x1200, H = 0x1300, I = 0x1400 };

#define WORDS(...) ((const uint32_t[]){ __VA_ARGS__, 0 })
#define CFA_FROM_RBP "\x0c\x06\x10\x86\x02"
#define PUSH_RBP_AND_SET_IT "\x55\x48\x89\xe5"
#define SYSCALL "\x0f\x05"

/* A function with a frame pointer, which ends in a system call. Returns the pc after that. */
static uint64_t put_blocked_function(struct world *w, const uint8_t *body, size_t size)
{
	put_code(w, F, BYTES(PUSH_RBP_AND_SET_IT));
	put_code(w, F + 4, body, size);
	put_code(w, F + 4 + size, BYTES(SYSCALL));
	add_fde(w, F, BYTES("\x04\x04\0\0\0" CFA_FROM_RBP));
	return AT(F + 6 + size);
}

/* A function without a frame that calls `target`, and returns the address after that call. */
static uint64_t put_caller(struct world *w, uint64_t start, uint64_t target)
{
	add_fde(w, start, BYTES(""));
	put_code(w, start, BYTES("\x90\x90\x90"));
	put_call(w, start + 5, target);
	return AT(start + 5);
}

TEST(the_code_gives_the_size_of_a_frame_whose_pointer_is_missing)
{
	WORLD(ARCH_X86_64);
	/* sub $16, %rsp; je 1f; 1: push %rbx; push %rbx */
	uint64_t pc = put_blocked_function(&w, BYTES("\x48\x83\xec\x10\x74\x00\x53\x53"));
	uint64_t caller = put_caller(&w, G, F);
	put_stack(&w, 1, caller);
	put_stack(&w, 2, TOP);
	assert_walk(&w, STACK_NO_REGISTER, pc);
	put_stack(&w, 5, caller);
	put_stack(&w, 6, caller);
	put_stack(&w, 7, TOP);
	assert_walk(&w, STACK_WHOLE, pc, caller, caller, TOP);
}

TEST(a_case_of_a_switch_has_the_frame_of_the_jump)
{
	WORLD(ARCH_X86_64);
	/* sub $16, %rsp; jmp *%rax */
	uint64_t pc = put_blocked_function(&w, BYTES("\x48\x83\xec\x10\xff\xe0"));
	put_stack(&w, 1, TOP);
	put_stack(&w, 3, TOP);
	assert_walk(&w, STACK_WHOLE, pc, TOP);
}

TEST(a_loop_that_probes_the_stack_ends_at_its_mark)
{
	WORLD(ARCH_X86_64);
	/* lea -64(%rsp), %r11; 1: sub $16, %rsp; cmp %r11, %rsp; jne 1b */
	uint64_t pc = put_blocked_function(
		&w, BYTES("\x4c\x8d\x5c\x24\xc0\x48\x83\xec\x10\x4c\x39\xdc\x75\xf7"));
	put_stack(&w, 3, TOP);
	put_stack(&w, 9, TOP);
	assert_walk(&w, STACK_WHOLE, pc, TOP);
}

TEST(a_realigned_frame_ends_within_its_alignment)
{
	WORLD(ARCH_X86_64);
	uint64_t pc = put_blocked_function(&w, BYTES("\x48\x83\xe4\xe0")); /* and $-32, %rsp */
	put_stack(&w, 3, TOP);
	put_stack(&w, 9, TOP);
	assert_walk(&w, STACK_WHOLE, pc, TOP);
	put_stack(&w, 1, TOP);
	assert_walk(&w, STACK_NO_REGISTER, pc);
}

TEST(old_frames_in_what_alloca_took_are_ruled_out)
{
	WORLD(ARCH_X86_64);
	uint64_t pc = put_blocked_function(&w, BYTES("\x48\x29\xc4")); /* sub %rax, %rsp */
	uint64_t caller = put_caller(&w, G, F), old = put_caller(&w, H, 0);
	put_stack(&w, 5, old);
	put_stack(&w, 6, caller);
	put_stack(&w, 7, TOP);
	assert_walk(&w, STACK_WHOLE, pc, caller, TOP);

	/* Once there is a pointer to it, the root may as well have called it. */
	const uint64_t pointer = F;
	w.sections.data[0] = (struct unwind_bytes){ (const uint8_t *)&pointer, sizeof(pointer) };
	assert_walk(&w, STACK_NO_REGISTER, pc);
	w.sections.data[0].size = 0;
	put_code(&w, I, BYTES("\x48\x8d\x05\xf9\xfc\xff\xff")); /* lea F(%rip), %rax */
	assert_walk(&w, STACK_NO_REGISTER, pc);
}

TEST(a_missing_link_register_is_told_by_the_call_above)
{
	WORLD(ARCH_ARM64);
	add_fde(&w, F, BYTES(""));
	/* stp x29, x30, [sp, #-32]!; bl F; ret */
	put_words(&w, G, 4, WORDS(0xa9be7bfd, 0x97ffffbf, 0xd4200000));
	add_fde(&w, H, BYTES("\x0e\x10\x9d\x02\x9e\x01"));
	put_call(&w, H + 0x10, G);
	put_stack(&w, 1, AT(H + 0x10));
	put_stack(&w, 5, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F), AT(G + 8), AT(H + 0x10), TOP);

	/* A function that never calls the leaf is not its caller. */
	put_call(&w, G + 8, I);
	assert_walk(&w, STACK_NO_REGISTER, AT(F));

	put_call(&w, H + 0x10, 0);
	put_stack(&w, 0, STACK + 32);
	assert_walk(&w, STACK_WHOLE, AT(F), 0, AT(H + 0x10), TOP);
}

TEST(a_large_frame_on_arm64)
{
	WORLD(ARCH_ARM64);
	/* mov x12, #512; sub sp, sp, x12; stp x29, x30, [sp]; 1: blr x1; b 1b */
	put_words(&w, F, 4, WORDS(0xd280400c, 0xcb2c63ff, 0xa9007bfd, 0xd63f0020, 0x17ffffff));
	add_fde(&w, G, BYTES("\x0e\x10\x9d\x02\x9e\x01"));
	put_call(&w, G + 0x10, F);
	put_stack(&w, 1, AT(G + 0x10));
	put_stack(&w, 65, TOP);
	set_register(&w, X30, AT(F + 16));
	assert_walk(&w, STACK_WHOLE, AT(F + 12), AT(G + 0x10), TOP);
}

TEST(x86_code_that_never_returns_is_unwound_from_its_prologue)
{
	WORLD(ARCH_X86_64);
	/* push %rbx; sub $16, %rsp; jmp 1f; 1: call *%rax; jmp 1b */
	put_code(&w, F, BYTES("\x53\x48\x83\xec\x10\xeb\x00\xff\xd0\xeb\xfc"));
	put_stack(&w, 0, TOP);
	put_stack(&w, 3, put_caller(&w, G, 0));
	put_stack(&w, 4, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F + 7), AT(G + 5), TOP);
}

TEST(code_behind_a_computed_jump_does_not_borrow_a_frame_pointer)
{
	WORLD(ARCH_X86_64);
	put_code(&w, F,
		 BYTES("\x53\xff\xe0\xff\xd1\xeb\xfc")); /* push; jmp *%rax; 1: call; jmp 1b */
	add_fde(&w, H, BYTES(""));
	add_fde(&w, G, BYTES(CFA_FROM_RBP));
	put_call(&w, G + 0x10, F);
	put_stack(&w, 0, AT(F + 5));
	put_stack(&w, 2, AT(G + 0x10));
	put_stack(&w, 4, TOP);
	set_register(&w, RBP, STACK + 24);
	assert_walk(&w, STACK_WHOLE, AT(H), AT(F + 5), 0, TOP);
}

TEST(generated_code_without_a_frame_leaves_a_gap)
{
	WORLD(ARCH_X86_64);
	set_register(&w, RBP, STACK + 16);
	put_stack(&w, 3, TOP);
	assert_walk(&w, STACK_WHOLE, JIT, TOP);
	put_stack(&w, 0, put_caller(&w, G, 0));
	assert_walk(&w, STACK_WHOLE, JIT, 0, TOP);
}

TEST(a_retpoline_is_a_jump)
{
	WORLD(ARCH_X86_64);
	put_code(&w, F, BYTES("\x4c\x89\x1c\x24\xc3")); /* mov %r11, (%rsp); ret */
	put_call(&w, G + 5, F);
	put_stack(&w, 0, TOP);
	assert_walk(&w, STACK_WHOLE, AT(G), TOP);
	put_stack(&w, 0, AT(G + 5));
	put_stack(&w, 1, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F), TOP);
	assert_walk(&w, STACK_WHOLE, AT(F + 4), TOP);
}

TEST(callers_on_another_stack_are_marked_as_read_late)
{
	WORLD(ARCH_X86_64);
	uint64_t pc = put_blocked_function(&w, BYTES("\x48\x89\xfc")); /* mov %rdi, %rsp */
	set_register(&w, RBP, OTHER_STACK);
	assert_walk(&w, STACK_OUT_OF_BYTES, pc);
	put_stack(&w, 1, put_caller(&w, G, F));
	put_stack(&w, 2, TOP);
	memcpy(w.other_stack, w.stack, STACK_SIZE);
	assert_walk(&w, STACK_WHOLE, pc, AT(G + 5), TOP);
	assert_true(!w.frames[0].read_late && w.frames[1].read_late);
	/* By now that stack is in another call. */
	put_call(&w, G + 5, H);
	assert_walk(&w, STACK_OUT_OF_BYTES, pc);
}

TEST(a_precise_sample_may_have_the_registers_from_after_its_instruction)
{
	WORLD(ARCH_X86_64);
	/* sub $16, %rsp; call *%rax */
	put_code(&w, F, BYTES("\x48\x83\xec\x10\xff\xd0"));
	add_fde(&w, F, BYTES("\x44\x0e\x18"));
	uint64_t caller = put_caller(&w, G, F);
	put_stack(&w, 0, AT(F + 6));
	put_stack(&w, 3, caller);
	put_stack(&w, 4, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F + 4), caller, TOP);

	w.precise = true;
	put_stack(&w, 0, TOP);
	put_stack(&w, 2, caller);
	put_stack(&w, 3, TOP);
	assert_walk(&w, STACK_WHOLE, AT(F), caller, TOP);
	assert_int_equal(w.frames[0].pc, AT(F));
	put_stack(&w, 2, 0);
	assert_walk(&w, STACK_WHOLE, AT(F), TOP);
}

TEST(a_return_address_that_is_signed_with_the_pc)
{
	WORLD(ARCH_ARM64);
	add_fde(&w, F, BYTES("\x2c\x2b\x02\x7c\x0e\x10\x9d\x02\x9e\x01"));
	put_stack(&w, 1, TOP | UINT64_C(0x5a) << 48);
	assert_walk(&w, STACK_WHOLE, AT(F + 8), TOP);
}

TEST(a_page_of_zeros_is_no_first_frame)
{
	WORLD(ARCH_X86_64);
	memset(w.stack, 0, STACK_SIZE);
	uint64_t caller = put_caller(&w, G, F);
	add_fde(&w, F, BYTES("\x09\x10\x06")); /* its return address is in rbp */
	set_register(&w, RBP, caller);
	assert_walk(&w, STACK_NO_MAPPING, AT(F + 8), caller);
	put_stack(&w, 0, 1);
	assert_walk(&w, STACK_WHOLE, AT(F + 8), caller);
}

RUN_TESTS(cmocka_unit_test(the_code_gives_the_size_of_a_frame_whose_pointer_is_missing),
	  cmocka_unit_test(a_case_of_a_switch_has_the_frame_of_the_jump),
	  cmocka_unit_test(a_loop_that_probes_the_stack_ends_at_its_mark),
	  cmocka_unit_test(a_realigned_frame_ends_within_its_alignment),
	  cmocka_unit_test(old_frames_in_what_alloca_took_are_ruled_out),
	  cmocka_unit_test(a_missing_link_register_is_told_by_the_call_above),
	  cmocka_unit_test(a_large_frame_on_arm64),
	  cmocka_unit_test(x86_code_that_never_returns_is_unwound_from_its_prologue),
	  cmocka_unit_test(code_behind_a_computed_jump_does_not_borrow_a_frame_pointer),
	  cmocka_unit_test(generated_code_without_a_frame_leaves_a_gap),
	  cmocka_unit_test(a_retpoline_is_a_jump),
	  cmocka_unit_test(callers_on_another_stack_are_marked_as_read_late),
	  cmocka_unit_test(a_precise_sample_may_have_the_registers_from_after_its_instruction),
	  cmocka_unit_test(a_return_address_that_is_signed_with_the_pc),
	  cmocka_unit_test(a_page_of_zeros_is_no_first_frame))
