#include "../unit.h"
#include "unwind/exits.h"

#define BASE 0x1000

/* Two functions, of which the second begins at `split`. */
struct code {
	struct unwind_sections sections;
	uint64_t split;
};

static bool find_function(void *context, uint64_t address, struct extent *out)
{
	const struct code *code = context;
	*out = address < code->split ?
		       (struct extent){ BASE, code->split } :
		       (struct extent){ code->split, BASE + code->sections.code[0].size };
	return address >= out->start && address < out->end;
}

#define CODE(machine, first, second)                                                  \
	(&(struct code){ { machine, .code = { { (const uint8_t *)(first second),      \
						sizeof(first second) - 1, BASE } } }, \
			 BASE + sizeof(first) - 1 })

/* Keeps only the number of returns. */
static struct function_exits exits_of(struct code *code, bool is_go)
{
	struct function_exits exits;
	function_exits_find(&(struct exit_search){ &code->sections, is_go, find_function, code },
			    (struct extent){ BASE, code->split }, &exits);
	free(TAKE(exits.returns.items));
	return exits;
}

TEST(a_tail_call_is_followed_unless_it_is_indirect)
{
	/* test; jne second; ret | ret */
	struct function_exits exits =
		exits_of(CODE(ARCH_X86_64, "\x85\xff\x75\x01\xc3", "\xc3"), false);
	assert_true(exits.is_complete);
	assert_int_equal(exits.returns.count, 2);
	/* jmp *%rax; then the same after add %rdx, %rax, as in a switch */
	assert_false(exits_of(CODE(ARCH_X86_64, "\xff\xe0\xc3", ""), false).is_complete);
	assert_true(exits_of(CODE(ARCH_X86_64, "\x48\x01\xd0\xff\xe0\xc3", ""), false).is_complete);
	/* cbz w0, second; ret | br x16 */
	exits = exits_of(CODE(ARCH_ARM64, "\x40\x00\x00\x34\xc0\x03\x5f\xd6", "\x00\x02\x1f\xd6"),
			 false);
	assert_false(exits.is_complete);
	assert_int_equal(exits.returns.count, 1);
}

TEST(an_instruction_that_is_not_understood_leaves_the_exits_unknown)
{
	assert_false(exits_of(CODE(ARCH_X86_64, "\x06\xc3", ""), false).is_complete);
}

TEST(the_entry_runs_once_for_a_call)
{
	/* dec %edi; jne back; ret */
	assert_true(exits_of(CODE(ARCH_X86_64, "\xff\xcf\x75\xfc\xc3", ""), false).loops_to_entry);
	/* vzeroupper; ret */
	assert_int_equal(exits_of(CODE(ARCH_X86_64, "\xc5\xf8\x77\xc3", ""), false).entry,
			 BASE + 3);
	/* cmp 16(%r14), %rsp; jbe grow; ret; grow: call second; jmp back | ret */
	struct function_exits exits =
		exits_of(CODE(ARCH_X86_64,
			      "\x49\x3b\x66\x10\x76\x01\xc3\xe8\x02\x00\x00\x00\xeb\xf2", "\xc3"),
			 true);
	assert_int_equal(exits.entry, BASE + 6);
	assert_false(exits.loops_to_entry);
}

static struct landing landing_in(struct code *code)
{
	struct landing landing;
	assert_true(
		landing_find(&(struct exit_search){ &code->sections, false, find_function, code },
			     BASE + 5, &landing));
	return landing;
}

TEST(a_landing_moves_to_a_jump_only_if_no_other_path_joins_it)
{
	/* call second; pop %rbx; jmp start | ret */
	struct landing landing =
		landing_in(CODE(ARCH_X86_64, "\xe8\x03\x00\x00\x00\x5b\xeb\xf8", "\xc3"));
	assert_true(landing.is_emulated && landing.is_private && landing.is_direct);
	assert_int_equal(landing.address, BASE + 6);
	assert_int_equal(landing.stack_moved, 16);
	/* The same, but the jump leads back to the pop, as one from an exception's handler may. */
	landing = landing_in(CODE(ARCH_X86_64, "\xe8\x03\x00\x00\x00\x5b\xeb\xfd", "\xc3"));
	assert_false(landing.is_private);
	assert_int_equal(landing.address, BASE + 5);
}

RUN_TESTS(cmocka_unit_test(a_tail_call_is_followed_unless_it_is_indirect),
	  cmocka_unit_test(an_instruction_that_is_not_understood_leaves_the_exits_unknown),
	  cmocka_unit_test(the_entry_runs_once_for_a_call),
	  cmocka_unit_test(a_landing_moves_to_a_jump_only_if_no_other_path_joins_it))
