#include "capture/perf/ring.h"
#include "unit.h"

#define BASIC (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)

/* What was delivered, with copies of what it pointed to. */
struct seen {
	VECTOR(struct raw_event) events;
	uint64_t kernel[4], user[4];
	struct registers registers;
	char text[64];
};

static void see(void *context, const struct raw_event *event)
{
	struct seen *seen = context;
	vector_push(&seen->events, *event);
	const struct raw_stack *stack = &event->sample.stack;
	if (event->kind == RAW_MAP)
		snprintf(seen->text, sizeof(seen->text), "%s", event->map.path);
	if (event->kind != RAW_SAMPLE)
		return;
	for (size_t i = 0; i < MIN(stack->kernel_depth, 4); i++)
		seen->kernel[i] = stack->kernel_chain[i];
	for (size_t i = 0; i < MIN(stack->user_depth, 4); i++)
		seen->user[i] = stack->user_chain[i];
	if (stack->registers)
		seen->registers = *stack->registers;
}

struct fixture {
	struct perf_decoder decoder;
	struct buffer record;
	bool big_endian;
	struct seen seen;
};

static void fixture_deinit(struct fixture *f)
{
	perf_decoder_deinit(&f->decoder);
	vector_deinit(&f->record);
	vector_deinit(&f->seen.events);
}

static void put(struct fixture *f, uint64_t value, unsigned int size)
{
	buffer_append_le(&f->record,
			 f->big_endian ? __builtin_bswap64(value) >> (64 - 8 * size) : value, size);
}

#define WORDS(f, ...)                                              \
	do {                                                       \
		const uint64_t words_[] = { __VA_ARGS__ };         \
		for (size_t i_ = 0; i_ < ARRAY_SIZE(words_); i_++) \
			put(f, words_[i_], 8);                     \
	} while (0)

static void pair(struct fixture *f, uint32_t first, uint32_t second)
{
	put(f, first, 4);
	put(f, second, 4);
}

static void begin(struct fixture *f, uint32_t type, uint16_t misc)
{
	f->record.count = 0;
	put(f, type, 4);
	put(f, misc, 2);
	put(f, 0, 2);
}

static struct cursor bytes_of(const struct fixture *f, size_t size)
{
	struct cursor record = cursor_over(f->record.items, size);
	record.big_endian = f->big_endian;
	return record;
}

static enum perf_decoded decode_first(struct fixture *f, size_t size)
{
	struct cursor record = bytes_of(f, size);
	return perf_decode(&f->decoder, &record, 9, &(struct raw_sink){ see, &f->seen });
}

static const struct raw_event *decode(struct fixture *f)
{
	assert_int_equal(decode_first(f, f->record.count), PERF_DECODED);
	return vector_last(&f->seen.events);
}

static void write_full_sample(struct fixture *f)
{
	f->decoder.arch = ARCH_X86_64;
	perf_decoder_add_layout(
		&f->decoder,
		(struct perf_layout){ .sample_type = PERF_SAMPLE_IDENTIFIER | BASIC |
						     PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
						     PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU |
						     PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ |
						     PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_RAW |
						     PERF_SAMPLE_BRANCH_STACK |
						     PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
				      .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED,
				      .branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX,
				      .user_register_mask = 0x1c2, /* bx, bp, sp, ip */
				      .event = 3 });
	begin(f, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
	WORDS(f, 77, 0xffff1);
	pair(f, 10, 11);
	WORDS(f, 5000, 0xadd, 77, 78);
	pair(f, 2, 0);
	WORDS(f, 999, 1, 2);
	WORDS(f, 5, (uint64_t)PERF_CONTEXT_KERNEL, 0xffff1, 0xffff2, (uint64_t)PERF_CONTEXT_USER,
	      0x401);
	pair(f, 4, 0);
	WORDS(f, 1, 0, 1, 2, 3);
	WORDS(f, PERF_SAMPLE_REGS_ABI_64, 0xb, 0xbb, 0x7000, 0x401);
	WORDS(f, 16, 1, 2, 8);
}

TEST(a_sample_with_every_field_in_either_byte_order)
{
	for (int big_endian = 0; big_endian < 2; big_endian++) {
		AUTO(fixture_deinit) struct fixture f = { .big_endian = big_endian };
		write_full_sample(&f);
		const struct raw_event *event = decode(&f);
		struct cursor record = bytes_of(&f, f.record.count);
		assert_int_equal(perf_record_time(&f.decoder, &record), 5000);
		assert_true(event->pid == 10 && event->tid == 11 && event->cpu == 2);
		assert_true(event->sample.period == 999 && event->sample.event == 3);
		const struct raw_stack *stack = &event->sample.stack;
		assert_true(stack->kernel_depth == 2 && f.seen.kernel[1] == 0xffff2);
		assert_true(stack->user_depth == 1 && f.seen.user[0] == 0x401);
		assert_true(stack->size == 8 && stack->size_wanted == 16);
		assert_int_equal(f.seen.registers.known, 1 << 3 | 1 << 6 | 1 << 7);
		assert_true(f.seen.registers.pc == 0x401 && f.seen.registers.values[7] == 0x7000);
	}
}

TEST(a_sample_cut_anywhere_delivers_nothing)
{
	AUTO(fixture_deinit) struct fixture f = { 0 };
	write_full_sample(&f);
	for (size_t size = 0; size < f.record.count; size++)
		assert_int_equal(decode_first(&f, size), PERF_DAMAGED);
	assert_int_equal(f.seen.events.count, 0);
}

TEST(a_group_read_gives_each_member_what_it_counted_since)
{
	AUTO(fixture_deinit) struct fixture f = { 0 };
	for (uint32_t i = 0; i < 2; i++) {
		struct perf_layout layout = { .sample_type = PERF_SAMPLE_ID | PERF_SAMPLE_READ,
					      .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
					      .event = i };
		perf_decoder_add_id(&f.decoder, 50 + i,
				    perf_decoder_add_layout(&f.decoder, layout));
	}
	for (uint64_t round = 1; round <= 2; round++) {
		begin(&f, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER);
		WORDS(&f, 50, 2, 100 * round, 50, 7 * round, 51);
		const struct raw_event *last = decode(&f);
		assert_true(last[-1].sample.event == 0 && last[-1].sample.period == 100);
		assert_true(last->sample.event == 1 && last->sample.period == 7);
	}
}

TEST(side_band_records_take_their_time_from_the_trailer)
{
	AUTO(fixture_deinit) struct fixture f = { 0 };
	perf_decoder_add_layout(
		&f.decoder,
		(struct perf_layout){ PERF_SAMPLE_TID | PERF_SAMPLE_TIME, .sample_id_all = true });
	begin(&f, PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID);
	pair(&f, 10, 11);
	WORDS(&f, 0x1000, 0x2000, 0x3000, 0xbeef00000002, 0, 0, 5);
	buffer_append(&f.record, "/bin/x\0", 8);
	pair(&f, 10, 11);
	WORDS(&f, 42);
	const struct raw_event *event = decode(&f);
	assert_true(event->kind == RAW_MAP && event->time_ns == 42 &&
		    event->map.file_offset == 0x3000);
	assert_string_equal(f.seen.text, "/bin/x");
	assert_string_equal(build_id_format(&event->map.build_id).text, "efbe");

	begin(&f, PERF_RECORD_SWITCH,
	      PERF_RECORD_MISC_SWITCH_OUT | PERF_RECORD_MISC_SWITCH_OUT_PREEMPT);
	pair(&f, 10, 12);
	WORDS(&f, 43);
	event = decode(&f);
	assert_true(event->tid == 12 && event->cpu == 9 && event->context_switch.preempted);

	begin(&f, PERF_RECORD_LOST, 0);
	WORDS(&f, 1, 300, 0, 44);
	event = decode(&f);
	assert_true(event->lost.records == 300 && event->lost.samples == 0);
}

static struct registers registers_of(enum arch kernel, uint64_t abi)
{
	AUTO(fixture_deinit) struct fixture f = { 0 };
	for (uint64_t index = 0; index < 64; index++)
		if (perf_register_mask(kernel) >> index & 1)
			put(&f, 0xf00000000 | index, 8);
	struct cursor values = bytes_of(&f, f.record.count);
	struct registers registers;
	perf_decode_registers(&values, kernel, abi, perf_register_mask(kernel), &registers);
	assert_true(!values.failed && !cursor_left(&values));
	return registers;
}

TEST(registers_get_their_dwarf_numbers)
{
	/* The positions in perf's order. */
	static const struct {
		enum arch kernel, arch;
		uint64_t abi, pc, stack_pointer, frame_pointer, first_argument;
	} cases[] = {
		{ ARCH_X86_64, ARCH_X86_64, PERF_SAMPLE_REGS_ABI_64, 8, 7, 6, 5 },
		{ ARCH_X86_64, ARCH_X86, PERF_SAMPLE_REGS_ABI_32, 8, 7, 6, 1 },
		{ ARCH_X86, ARCH_X86, PERF_SAMPLE_REGS_ABI_32, 8, 7, 6, 1 },
		{ ARCH_ARM64, ARCH_ARM64, PERF_SAMPLE_REGS_ABI_64, 32, 31, 29, 0 },
		{ ARCH_ARM64, ARCH_ARM, PERF_SAMPLE_REGS_ABI_32, 32, 13, 11, 0 },
		{ ARCH_ARM, ARCH_ARM, PERF_SAMPLE_REGS_ABI_32, 15, 13, 11, 0 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct registers got = registers_of(cases[i].kernel, cases[i].abi);
		const struct arch_info *info = arch_info(cases[i].arch);
		uint64_t high = info->word_size == 8 ? 0xf00000000 : 0;
		assert_int_equal(got.arch, cases[i].arch);
		assert_int_equal(got.pc, high | cases[i].pc);
		assert_int_equal(got.values[info->stack_pointer], high | cases[i].stack_pointer);
		assert_int_equal(got.values[info->frame_pointer], high | cases[i].frame_pointer);
		assert_int_equal(got.values[info->syscall_argument],
				 high | cases[i].first_argument);
	}
}

/* Counts from its first time, in steps. */
struct counter {
	struct stream stream;
	uint64_t next, step;
	uint64_t *delivered;
};

static uint64_t counter_peek(struct stream *stream)
{
	return CONTAINER_OF(stream, struct counter, stream)->next;
}

static void counter_pop(struct stream *stream)
{
	struct counter *counter = CONTAINER_OF(stream, struct counter, stream);
	assert_int_equal(counter->next, (*counter->delivered)++);
	counter->next += counter->step;
}

TEST(streams_merge_in_order_and_no_further_than_asked)
{
	uint64_t delivered = 0;
	struct counter counters[8];
	AUTO(vector_deinit) struct stream_list streams = { 0 };
	for (uint64_t i = 0; i < ARRAY_SIZE(counters); i++) {
		counters[i] = (struct counter){ { counter_peek, counter_pop },
						i < 7 ? i * 3 % 7 : STREAM_EMPTY,
						7,
						&delivered };
		vector_push(&streams, &counters[i].stream);
	}
	for (uint64_t until = 2; until < 100; until += 10) {
		streams_merge(&streams, until);
		assert_int_equal(delivered, until + 1);
	}
}

RUN_TESTS(cmocka_unit_test(a_sample_with_every_field_in_either_byte_order),
	  cmocka_unit_test(a_sample_cut_anywhere_delivers_nothing),
	  cmocka_unit_test(a_group_read_gives_each_member_what_it_counted_since),
	  cmocka_unit_test(side_band_records_take_their_time_from_the_trailer),
	  cmocka_unit_test(registers_get_their_dwarf_numbers),
	  cmocka_unit_test(streams_merge_in_order_and_no_further_than_asked))
