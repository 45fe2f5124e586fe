#include "tests/unit.h"

TEST(numbers_have_three_digits)
{
	assert_string_equal(format_duration(840).text, "840 ns");
	assert_string_equal(format_duration(12549).text, "12.5 us");
	assert_string_equal(format_duration(999600000).text, "1.00 s");
	assert_string_equal(format_size(41200).text, "41.2 kB");
	assert_string_equal(format_count(1234567).text, "1,234,567");
}

TEST(hostile_names_become_plain_text)
{
	AUTO(vector_deinit) struct buffer out = { 0 };
	text_append_printable(&out, "a\033[2J\n\xc2\x9b\xff\xc3\xa9\xed\xa0\x80");
	assert_string_equal(buffer_text(&out), "a_[2J__\uFFFD\u00E9\uFFFD\uFFFD\uFFFD");
}

TEST(shell_words_are_quoted_only_where_needed)
{
	AUTO(vector_deinit) struct buffer out = { 0 };
	text_append_shell_word(&out, "-O2");
	text_append_shell_word(&out, "it's $x");
	text_append_shell_word(&out, "");
	assert_string_equal(buffer_text(&out), "-O2'it'\\''s $x'''");
}

TEST(distance_counts_edits)
{
	assert_int_equal(text_distance("cycles", "CYCLES"), 0);
	assert_int_equal(text_distance("kitten", "sitting"), 3);
}

TEST(trimming_leaves_the_inside)
{
	assert_string_equal(text_trim((char[]){ BYTE_ORDER_MARK "\t x y \r\n" }), "x y");
	assert_string_equal(text_trim((char[]){ " \n" }), "");
}

RUN_TESTS(cmocka_unit_test(numbers_have_three_digits),
	  cmocka_unit_test(hostile_names_become_plain_text),
	  cmocka_unit_test(shell_words_are_quoted_only_where_needed),
	  cmocka_unit_test(distance_counts_edits), cmocka_unit_test(trimming_leaves_the_inside))
