/* Kernel frames get the module, and the identity, that the kernel's own symbols give. */
#include "symbol/kallsyms.h"
#include "tests/record/stream.h"

#define MODULES UINT64_C(0xffffffffc0000000)

static struct error *load_kallsyms(void *context, struct kallsyms **out)
{
	static const char text[] = "ffffffffc0000000 t first_read\t[first]\n"
				   "ffffffffc0001000 t show\t[second]\n"
				   "ffffffffc0001040 t show\t[second]\n"
				   "ffffffffc0001100 t second_end\t[second]\n"
				   "ffffffffc0002000 t bpf_prog_filter\t[bpf]\n"
				   "ffffffffc0020000 t late_read\t[late]\n";
	*out = kallsyms_parse(text, strlen(text), "kallsyms", NULL);
	return NULL;
}

static void send_module(struct stream *stream, const char *name, uint64_t start)
{
	/* The size counts the module's data too, which lie elsewhere. */
	recorder_handle(stream->recorder, &(struct raw_event){ RAW_MAP, RAW_KERNEL_PID,
							       .map = { start, 0x8000, 0, name } });
}

TEST(modules_whose_ranges_overlap)
{
	static const struct {
		uint64_t offset;
		const char *dso, *name;
	} expected[] = {
		{ 0x10, "[first]", "first_read" },
		{ 0x1010, "[second]", "show (64 bytes)" },
		{ 0x1050, "[second]", "show (192 bytes)" },
		{ 0x2010, "[bpf]", "bpf_prog_filter" },
		{ 0x20010, "[late]", "late_read" },
	};
	AUTO(stream_deinit) struct stream stream;
	stream_init(&stream, (struct raw_source){ 0 });
	stream.host.load_kallsyms = load_kallsyms;
	send_module(&stream, "[second]", MODULES + 0x1000);
	send_module(&stream, "[first]", MODULES);
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		uint64_t address = MODULES + expected[i].offset;
		stream_send(
			&stream, 1, (i + 1) * MS,
			(struct raw_event){ RAW_SAMPLE,
					    .sample = { .period = MS, .stack = { &address, 1 } } });
	}
	stream_finish(&stream, 10 * MS);

	size_t found = 0;
	for (uint32_t frame = 1; frame < stream.profile->frames.count; frame++) {
		const struct function *function = frame_function(&stream.query->functions, frame);
		for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
			if (stream.profile->frames.items[frame].offset !=
			    MODULES + expected[i].offset)
				continue;
			assert_string_equal(function->dso, expected[i].dso);
			assert_string_equal(function->name, expected[i].name);
			found++;
		}
	}
	assert_int_equal(found, ARRAY_SIZE(expected));
}

RUN_TESTS(cmocka_unit_test(modules_whose_ranges_overlap))
