/* Demangling, and the kernel's symbols. */
#include "fixture.h"
#include "symbol/demangle.h"
#include "symbol/kallsyms.h"

TEST(demangling)
{
	static const char *const pairs[][2] = {
		{ "read@@GLIBC_2.2.5", "read" },
		{ "parse.constprop.100", "parse" },
		{ "parse.part.0.isra.0.cold", "parse" },
		{ "parse._omp_fn.0", "parse._omp_fn.0" },
		{ "main.init.0", "main.init.0" },
		{ "_ZN4shop4CartIiE3addERKi", "shop::Cart<int>::add" },
		{ "_ZN4shop3payEil.constprop.100", "shop::pay" },
		{ "_ZZ4mainENKUlvE_clEv", "main::{lambda()#1}::operator()" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write" },
		{ "_ZN4core3fmt5write17h0123456789abcdefE.llvm.123456", "core::fmt::write" },
		{ "_ZN44_$LT$a..Cart$u20$as$u20$core..fmt..Debug$GT$3fmt17h0123456789abcdefE",
		  "<a::Cart as core::fmt::Debug>::fmt" },
		{ "_RNvNtCs1234_4shop4cart3add", "shop::cart::add" },
		{ "_RNvNtCs1234_4shop4cart3add.llvm.99", "shop::cart::add" },
		{ "_Znonsense", "_Znonsense" },
		{ "_Reset", "_Reset" },
		{ "", "" },
	};
	AUTO(string_table_deinit) struct string_table strings = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
		assert_string_equal(demangle_intern(&strings, pairs[i][0]), pairs[i][1]);
}

/* Each level of template arguments repeats the one before twice. */
TEST(demangling_is_bounded)
{
	AUTO(vector_deinit) struct buffer name = { 0 };
	AUTO(vector_deinit) struct buffer out = { 0 };
	buffer_append_text(&name, "_Z1fI1AIiiE");
	for (const char *level = "123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"; *level; level++)
		buffer_printf(&name, "S0_IS%c_S%c_E", *level, *level);
	buffer_append_text(&name, "Evv");
	demangle_append(&out, buffer_text(&name));
	assert_in_range(out.count, 10000, 20000);
}

static const char *kernel_name(const struct kallsyms *kallsyms, uint64_t address)
{
	struct kernel_symbol symbol;
	return kallsyms_resolve(kallsyms, address, &symbol) ? symbol.name : "";
}

TEST(kallsyms_however_written)
{
	static const char *const texts[] = {
		"0000000000000000 A percpu\nffffffff81000000 T _stext\nffffffff81000000 T startup\n"
		"ffffffff81000100 t switch.isra.0\nffffffff81000200 D big_lock\n"
		"ffffffff81000240 b other\nffffffffc0001000 t probe\t[snd_pcm]\n",
		"\xef\xbb\xbf"
		"0xFFFFFFFFC0001000 t probe [snd_pcm]\r\n\r\n  \r\n"
		"0XFFFFFFFF81000000  T startup \r\nFFFFFFFF81000000 T _stext\r\n"
		"FFFFFFFF81000100\tt\tswitch.isra.0\r\nFFFFFFFF81000240 b other\r\n"
		"FFFFFFFF81000200 D big_lock\r\nFFFFFFFF8100",
		"ffffffff81000000 T startup\rffffffff81000100 t switch.isra.0\r"
		"ffffffff81000200 D big_lock\rffffffff81000240 b other\r"
		"ffffffffc0001000 t probe\t[snd_pcm]\r",
	};
	struct fixture *fixture = *state;
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		AUTO(kallsyms_release) struct kallsyms *kallsyms =
			kallsyms_parse(texts[i], strlen(texts[i]), "k", &fixture->notifier);
		assert_false(kallsyms_hidden(kallsyms));
		assert_string_equal(kernel_name(kallsyms, 0xffffffff810000ff), "startup");
		assert_string_equal(kernel_name(kallsyms, 0xffffffff81000100), "switch.isra.0");
		assert_string_equal(kernel_name(kallsyms, 0xffffffff81000200), "");
		assert_string_equal(kernel_name(kallsyms, 0xffffffffc0100000), "");
		assert_string_equal(kernel_name(kallsyms, 0x1000), "");

		struct kernel_symbol symbol;
		assert_true(kallsyms_resolve(kallsyms, 0xffffffffc0001010, &symbol));
		assert_string_equal(symbol.module, "snd_pcm");
		assert_true(kallsyms_resolve_data(kallsyms, 0xffffffff81000208, &symbol));
		assert_string_equal(symbol.name, "big_lock");
		assert_int_equal(symbol.size, 0x40);
	}
	assert_int_equal(fixture->warnings.count, 0);
}

TEST(kallsyms_hidden_or_damaged)
{
	struct fixture *fixture = *state;
	const char text[] = "0000000000000000 T _stext\nnonsense\n0000000000000000 t schedule\n";
	AUTO(kallsyms_release) struct kallsyms *kallsyms =
		kallsyms_parse(text, strlen(text), "saved", &fixture->notifier);
	assert_true(kallsyms_hidden(kallsyms));
	assert_warned(fixture, "saved: the line at byte 26 ");
}

TEST(the_kernels_own_description)
{
	AUTO(string_table_deinit) struct string_table strings = { 0 };
	struct kernel_symbol symbol;
	assert_true(kernel_symbol_parse("loop_read.isra.0+0x1f/0x80 [loop]", 0x101f, &strings,
					&symbol));
	assert_string_equal(symbol.name, "loop_read.isra.0");
	assert_string_equal(symbol.module, "loop");
	assert_int_equal(symbol.address, 0x1000);
	assert_int_equal(symbol.size, 0x80);
	assert_true(kernel_symbol_parse("schedule+0x0/0x10", 0x2000, &strings, &symbol));
	assert_string_equal(symbol.module, "");
	assert_false(kernel_symbol_parse("0xffff888000001000", 0x1000, &strings, &symbol));
}

TEST(relocation_under_kaslr)
{
	struct fixture *fixture = *state;
	write_program();
	shell("gcc -Dmain=_stext -nostartfiles -Wl,-e,_stext -o vmlinux app.c");
	fixture_open(fixture, "vmlinux", NULL);
	const char text[] = "90000000 T _stext\n";
	AUTO(kallsyms_release) struct kallsyms *kallsyms =
		kallsyms_parse(text, strlen(text), "k", NULL);
	uint64_t slide;
	assert_true(kallsyms_relocation(kallsyms, fixture->symbolizer, &slide));
	assert_int_equal(0x90000000 - slide, fixture->binary->entry_address);
}

RUN_TESTS(cmocka_unit_test(demangling), cmocka_unit_test(demangling_is_bounded),
	  FIXTURE_TEST(kallsyms_however_written), FIXTURE_TEST(kallsyms_hidden_or_damaged),
	  cmocka_unit_test(the_kernels_own_description), FIXTURE_TEST(relocation_under_kaslr))
