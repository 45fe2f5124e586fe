#include "event/tracepoint.h"

#include "tests/unit.h"

static const char format_text[] =
	"name: sample\n"
	"ID: 42\n"
	"format:\n"
	"\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n"
	"\n"
	"\tfield:char comm[4];\toffset:2;\tsize:4;\tsigned:1;\n"
	"\tfield:short delta;\toffset:6;\tsize:2;\tsigned:1;\n"
	"\tfield:__data_loc char[] path;\toffset:8;\tsize:4;\tsigned:1;\n"
	"\tfield:__rel_loc char[] note;\toffset:12;\tsize:4;\tsigned:1;\n"
	"\tfield:const void * owner;\toffset:16;\tsize:4;\tsigned:0;\n"
	"\tfield:u16 ports[2];\toffset:20;\tsize:4;\tsigned:0;\n"
	"\tfield:u8 flags;\toffset:24;\tsize:1;\tsigned:0;\n"
	"\tfield:u8 depth;\toffset:25;\tsize:1;\tsigned:0;\n"
	"\n"
	"print fmt: \"%s, 100%% %02x %u\", pick(REC->comm, \",\"), (int)REC->flags, REC->depth\n";

static const uint8_t payload[] = {
	42,   0,    'f', 'u', 'l', 'l', 0xfe, 0xff, 26, 0,  4,	 0,    14,  0, 2,   0,
	0x34, 0x12, 0,	 0,   1,   0,	2,    0,    16, 16, 'a', '\t', 'b', 0, 'n', 0,
};

#define FORMAT AUTO(tracepoint_format_release) struct tracepoint_format *

static const char *decoded(const struct tracepoint_format *format, const void *bytes, size_t size,
			   struct buffer *out)
{
	AUTO(vector_deinit) struct buffer texts = { 0 };
	AUTO(vector_deinit) struct label_list labels = { 0 };
	tracepoint_decode(format, bytes, size, &texts, &labels);
	out->count = 0;
	vector_for_each(label, &labels)
		buffer_printf(out, "%s%s=%s", out->count ? "\t" : "", label->field_name,
			      label->text);
	return buffer_text(out);
}

TEST(every_kind_of_field_is_decoded)
{
	FORMAT format = NULL;
	assert_ok(tracepoint_format_parse(format_text, strlen(format_text), false, &format));
	assert_string_equal(tracepoint_format_name(format), "sample");
	assert_int_equal(tracepoint_format_id(format), 42);
	AUTO(vector_deinit) struct buffer out = { 0 };
	assert_string_equal(decoded(format, payload, sizeof(payload), &out),
			    "comm=full\tdelta=-2\tpath=a b\tnote=n\towner=0x1234\tports=[0x1,0x2]\t"
			    "flags=0x10\tdepth=16");
	assert_string_equal(decoded(format, payload, 12, &out), "comm=full\tdelta=-2");
}

TEST(another_byte_order)
{
	FORMAT format = NULL;
	assert_ok(tracepoint_format_parse(format_text, strlen(format_text), true, &format));
	AUTO(vector_deinit) struct buffer out = { 0 };
	assert_string_equal(decoded(format, payload, 8, &out), "comm=full\tdelta=-257");
}

TEST(formats_and_payloads_may_be_cut_anywhere)
{
	AUTO(vector_deinit) struct buffer out = { 0 };
	size_t parsed = 0;
	for (size_t length = 0; length < sizeof(format_text); length++) {
		AUTO(mem_free) char *text = mem_copy(format_text, length);
		FORMAT format = NULL;
		if (error_discard(tracepoint_format_parse(text, length, false, &format)))
			continue;
		parsed++;
		for (size_t size = 0; size <= sizeof(payload); size++) {
			AUTO(mem_free) void *bytes = mem_copy(payload, size);
			assert_null(strstr(decoded(format, bytes, size, &out), "common_"));
		}
	}
	assert_in_range(parsed, 100, sizeof(format_text) - 100);
}

RUN_TESTS(cmocka_unit_test(every_kind_of_field_is_decoded), cmocka_unit_test(another_byte_order),
	  cmocka_unit_test(formats_and_payloads_may_be_cut_anywhere))
