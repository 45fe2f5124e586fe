/* perf.data streams made by hand, for what no perf here can record. */
#include <linux/perf_event.h>
#include <zstd.h>

#include "../unit.h"
#include "base/file.h"
#include "capture/perfdata/format.h"
#include "capture/perfdata/perfdata.h"
#include "tests/memory_cap.h"

#define FIELDS (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME)
#define SAMPLE_ID_ALL 18
#define DEFER_CALLCHAIN 38
#define KERNEL_PC UINT64_C(0xffffffff81000010)

struct stream {
	struct buffer bytes;
	bool big_endian;
	size_t record; /* where the open one begins */
	struct buffer log; /* a word or two for each event and warning */
};

static void stream_deinit(struct stream *s)
{
	vector_deinit(&s->bytes);
	vector_deinit(&s->log);
}

static void put(struct stream *s, uint64_t value, unsigned int size)
{
	if (s->big_endian)
		value = __builtin_bswap64(value) >> (64 - 8 * size);
	buffer_append_le(&s->bytes, value, size);
}

#define put_words(s, ...)                                          \
	do {                                                       \
		const uint64_t words_[] = { __VA_ARGS__ };         \
		for (size_t i_ = 0; i_ < ARRAY_SIZE(words_); i_++) \
			put(s, words_[i_], 8);                     \
	} while (0)

static void begin(struct stream *s, uint32_t type, uint16_t misc)
{
	s->record = s->bytes.count;
	put(s, type, 4);
	put(s, misc, 2);
	put(s, 0, 2);
}

static void end(struct stream *s)
{
	size_t count = s->bytes.count;
	s->bytes.count = s->record + 6;
	put(s, count - s->record, 2);
	s->bytes.count = count;
}

static void put_feature_text(struct stream *s, enum perfdata_feature feature, const char *text)
{
	begin(s, RECORD_FEATURE, 0);
	put(s, feature, 8);
	if (feature == FEATURE_CMDLINE)
		put(s, 1, 4);
	put(s, strlen(text), 4);
	buffer_append_text(&s->bytes, text);
	end(s);
}

/* A pipe's header, and its one event. `flag` is one more bit of the attribute's, or 0. */
static void put_header(struct stream *s, uint32_t type, uint64_t fields, unsigned int flag)
{
	put_words(s, 0x32454c4946524550, PERFDATA_PIPE_HEADER_SIZE);
	begin(s, RECORD_ATTR, 0);
	put(s, type, 4);
	put(s, PERF_ATTR_SIZE_VER3, 4);
	uint64_t flags = 0;
	const unsigned int bits[] = { SAMPLE_ID_ALL, flag };
	for (size_t i = 0; i < ARRAY_SIZE(bits); i++)
		flags |= UINT64_C(1) << (s->big_endian ? 63 - bits[i] : bits[i]);
	put_words(s, 0, 1000, FIELDS | fields, 0, flags, 0, 0, 0, PERF_SAMPLE_BRANCH_CALL_STACK,
		  0xffff, 0);
	end(s);
}

static void begin_sample(struct stream *s, uint16_t mode, uint64_t pc, uint32_t tid,
			 uint64_t time_ns)
{
	begin(s, PERF_RECORD_SAMPLE, mode);
	put(s, pc, 8);
	put(s, 7, 4);
	put(s, tid, 4);
	put(s, time_ns, 8);
}

static void put_sample(struct stream *s, uint64_t time_ns)
{
	begin_sample(s, PERF_RECORD_MISC_USER, 0x1000, 8, time_ns);
	end(s);
}

static void put_empty(struct stream *s, uint32_t type)
{
	begin(s, type, 0);
	end(s);
}

static void log_stack(struct buffer *log, const struct raw_stack *stack)
{
	buffer_append_text(log, stack->kernel_depth ? ":kernel" : "");
	for (uint32_t i = 0; i < stack->user_depth; i++)
		if (stack->user_chain[i] != 0x1000)
			buffer_printf(log, ":%x", (unsigned int)stack->user_chain[i]);
	if (stack->registers)
		buffer_printf(log, ":%s,sp=%x,%u bytes", arch_info(stack->registers->arch)->name,
			      (unsigned int)stack->registers->values[13], stack->size);
}

static void log_event(void *context, const struct raw_event *event)
{
	struct buffer *log = context;
	if (event->kind == RAW_SAMPLE) {
		buffer_printf(log, " %u", (unsigned int)event->time_ns);
		log_stack(log, &event->sample.stack);
	} else if (event->kind == RAW_SWITCH) {
		const struct raw_switch *change = &event->context_switch;
		buffer_printf(log, " %u-%s", event->tid,
			      !change->out	? "in" :
			      change->preempted ? "preempted" :
						  "blocked");
	} else if (event->kind == RAW_NAME) {
		buffer_printf(log, " %s@%u", event->name.comm, (unsigned int)event->time_ns);
	}
}

static void log_warning(void *context, const char *text)
{
	buffer_printf(context, " [%s]", text);
}

/* What the first `size` bytes deliver, or the error. */
static const char *read_part(struct stream *s, size_t size)
{
	AUTO(fd_close) int fd = -1;
	assert_ok(file_create_anonymous(&fd));
	assert_ok(fd_write_all(fd, s->bytes.items, size));
	s->log.count = 0;
	struct notifier notifier = { log_warning, NULL, &s->log };
	AUTO(perfdata_release) struct perfdata *perfdata = NULL;
	AUTO(error_release) struct error *err = perfdata_open(fd, -1, "x", &notifier, &perfdata);
	if (err)
		buffer_append_text(&s->log, err->message);
	else
		perfdata_deliver(perfdata, &(struct raw_sink){ log_event, &s->log });
	return buffer_text(&s->log);
}

#define assert_delivers(s, text) assert_string_equal(read_part(s, (s)->bytes.count), text)

TEST(time_order_in_either_byte_order)
{
	for (int big = 0; big <= 1; big++) {
		AUTO(stream_deinit) struct stream s = { .big_endian = big };
		put_header(&s, PERF_TYPE_SOFTWARE, 0, 0);
		put_sample(&s, 10);
		put_sample(&s, 40);
		put_sample(&s, 20);
		put_empty(&s, RECORD_FINISHED_ROUND);
		put_empty(&s, 200); /* of a later perf */
		begin(&s, PERF_RECORD_COMM, 0);
		put(&s, 0, 8);
		buffer_append(&s.bytes, "name\0\0\0", 8);
		put_words(&s, 0, 15);
		end(&s);
		put_sample(&s, 50);
		put_sample(&s, 30);
		put_empty(&s, RECORD_FINISHED_ROUND);
		put_sample(&s, 45);
		assert_delivers(&s, " 10 name@15 20 30 40 45 50");
	}
}

TEST(a_file_in_either_byte_order)
{
	for (int big = 0; big <= 1; big++) {
		AUTO(stream_deinit) struct stream s = { .big_endian = big };
		put_words(&s, 0x32454c4946524550, 104, 80, 104, 80, 184, 32, 0, 0,
			  1 << FEATURE_HOSTNAME, 0, 0, 0);
		put_words(&s, 0, 0, 1000, FIELDS, 0, 0, 0, 0, 0, 0);
		put_sample(&s, 10);
		put_words(&s, 232, 8);
		put(&s, 4, 4);
		buffer_append_text(&s.bytes, "host");
		assert_delivers(&s, " 10");
		assert_non_null(strstr(read_part(&s, s.bytes.count - 1), "listed at byte 216"));
		for (size_t size = 0; size < 216; size++)
			assert_null(strstr(read_part(&s, size), " 10 "));
	}
}

TEST(records_split_between_compressed_ones)
{
	AUTO(stream_deinit) struct stream inner = { 0 };
	AUTO(stream_deinit) struct stream s = { 0 };
	AUTO(vector_deinit) struct buffer expected = { 0 };
	put_empty(&inner, 60); /* so that samples straddle the reader's blocks */
	for (unsigned int time_ns = 1; time_ns <= 40000; time_ns++) {
		put_sample(&inner, time_ns);
		buffer_printf(&expected, " %u", time_ns);
	}
	size_t bound = ZSTD_compressBound(inner.bytes.count);
	AUTO(mem_free) uint8_t *packed = mem_alloc(bound, 1);
	size_t size = ZSTD_compress(packed, bound, inner.bytes.items, inner.bytes.count, 1);
	put_header(&s, PERF_TYPE_SOFTWARE, 0, 0);
	s.bytes.items[16 + 8 + 42] = 0; /* sample_id_all, which the empty record would lack */
	for (size_t at = 0, turn = 0; at < size; at += 999, turn++) {
		size_t part = MIN(size - at, 999);
		begin(&s, turn % 2 ? RECORD_COMPRESSED : RECORD_COMPRESSED2, 0);
		if (turn % 2 == 0)
			put(&s, part, 8);
		buffer_append(&s.bytes, packed + at, part);
		if (turn % 2 == 0)
			put(&s, 0, 1);
		end(&s);
		put_empty(&s, RECORD_FINISHED_ROUND);
	}
	assert_delivers(&s, buffer_text(&expected));
}

/* A zstd frame in which four bytes repeat `byte` 128 KiB times, 16,000 times over. */
static void put_endless_records(struct stream *s, uint8_t byte)
{
	begin(s, RECORD_COMPRESSED, 0);
	put(s, ZSTD_MAGICNUMBER, 4);
	put(s, 0x3800, 2);
	for (int i = 0; i < 16000; i++)
		put(s, (uint64_t)byte << 24 | ZSTD_BLOCKSIZE_MAX << 3 | 1 << 1, 4);
	end(s);
}

TEST(records_that_unpack_too_far)
{
	AUTO(stream_deinit) struct stream s = { 0 };
	put_header(&s, PERF_TYPE_SOFTWARE, 0, 0);
	put_sample(&s, 10);
	put_endless_records(&s, 0x7f);
	cap_memory(32 * MIB);
	assert_delivers(&s,
			" [x: at byte 152 it unpacks to far more than a file of this size does; "
			"using what comes before] 10");
}

TEST(truncated_while_mapped)
{
	AUTO(stream_deinit) struct stream s = { 0 };
	put_header(&s, PERF_TYPE_SOFTWARE, 0, 0);
	put_sample(&s, 10);
	size_t kept = s.bytes.count;
	while (s.bytes.count < MIB)
		put_sample(&s, 20);
	AUTO(fd_close) int fd = -1;
	assert_ok(file_create_anonymous(&fd));
	assert_ok(fd_write_all(fd, s.bytes.items, s.bytes.count));
	struct notifier notifier = { log_warning, NULL, &s.log };
	AUTO(perfdata_release) struct perfdata *perfdata = NULL;
	assert_ok(perfdata_open(fd, -1, "x", &notifier, &perfdata));

	assert_int_equal(ftruncate(fd, (off_t)kept), 0);
	perfdata_deliver(perfdata, &(struct raw_sink){ log_event, &s.log });
	assert_string_equal(
		buffer_text(&s.log),
		" [x: at byte 152 there is no whole record; using what comes before] 10");
}

TEST(deferred_chains_join_their_samples)
{
	AUTO(stream_deinit) struct stream s = { 0 };
	put_header(&s, PERF_TYPE_SOFTWARE, PERF_SAMPLE_CALLCHAIN, DEFER_CALLCHAIN);
	for (uint64_t time_ns = 1; time_ns <= 3; time_ns++) {
		begin_sample(&s, PERF_RECORD_MISC_KERNEL, KERNEL_PC, 8, time_ns);
		put_words(&s, 4, PERF_CONTEXT_KERNEL, KERNEL_PC, -640, time_ns < 3 ? 77 : 78);
		end(&s);
		put_empty(&s, RECORD_FINISHED_ROUND);
	}
	begin(&s, RECORD_DEFERRED_CHAIN, PERF_RECORD_MISC_USER);
	put_words(&s, 77, 2, 0xa, 0xb, 0, 9);
	end(&s);
	assert_delivers(&s, " 1:kernel:a:b 2:kernel:a:b 3:kernel");
}

TEST(calls_that_the_processor_recorded)
{
	AUTO(stream_deinit) struct stream s = { 0 };
	put_header(&s, PERF_TYPE_HARDWARE, PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_BRANCH_STACK, 0);
	begin_sample(&s, PERF_RECORD_MISC_USER, 0x35, 8, 1);
	put_words(&s, 0, 2, 0x20, 0x30, 0, 0x10, 0x18, 0);
	end(&s);
	assert_delivers(&s, " 1:35:21:11");
}

TEST(a_stack_of_another_architecture_and_a_guest)
{
	AUTO(stream_deinit) struct stream s = { 0 };
	put_header(&s, PERF_TYPE_HARDWARE,
		   PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER | PERF_SAMPLE_WEIGHT, 0);
	put_feature_text(&s, FEATURE_ARCH, "armv7l");
	for (uint64_t time_ns = 1; time_ns <= 2; time_ns++) {
		begin_sample(&s,
			     time_ns == 1 ? PERF_RECORD_MISC_USER : PERF_RECORD_MISC_GUEST_KERNEL,
			     0x1000, 8, time_ns);
		put(&s, PERF_SAMPLE_REGS_ABI_32, 8);
		for (uint64_t number = 0; number < 16; number++)
			put(&s, 0x100 + number, 8);
		put_words(&s, 16, 0, 0, 12, 99);
		end(&s);
	}
	assert_delivers(&s, " 1:armv7l,sp=10d,12 bytes 2:kernel:10f:armv7l,sp=10d,12 bytes");
}

static void put_tracing_data(struct stream *s)
{
	static const char format[] = "name: sched_switch\nID: 0\nformat:\n"
				     "\tfield:int prev_pid;\toffset:0;\tsize:4;\tsigned:1;\n"
				     "\tfield:int prev_state;\toffset:4;\tsize:4;\tsigned:1;\n"
				     "\tfield:int next_pid;\toffset:8;\tsize:4;\tsigned:1;\n";
	begin(s, RECORD_FEATURE, 0);
	put(s, FEATURE_TRACING_DATA, 8);
	buffer_append(&s->bytes, "\x17\x08\x44tracing0.6\0\0\x08\0\x10\0", 20);
	for (int i = 0; i < 2; i++) {
		buffer_append(&s->bytes, "header", 7);
		put(s, 0, 8);
	}
	put(s, 0, 4);
	put(s, 1, 4);
	buffer_append(&s->bytes, "sched", 6);
	put(s, 1, 4);
	put(s, strlen(format), 8);
	buffer_append_text(&s->bytes, format);
	end(s);
}

static void put_sched_switches(struct stream *s)
{
	put_header(s, PERF_TYPE_TRACEPOINT, PERF_SAMPLE_CPU | PERF_SAMPLE_RAW, 0);
	put_tracing_data(s);
	static const uint32_t switches[][3] = { { 8, 1, 9 }, { 9, 256, 8 }, { 8, 0, 9 } };
	for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
		begin_sample(s, PERF_RECORD_MISC_USER, 0x1000, switches[i][0], i + 1);
		put(s, 0, 8);
		put(s, 12, 4);
		for (size_t field = 0; field < 3; field++)
			put(s, switches[i][field], 4);
		end(s);
	}
}

TEST(sched_switch_tells_of_waits_where_it_saw_every_task)
{
	AUTO(stream_deinit) struct stream s = { 0 };
	put_sched_switches(&s);
	assert_delivers(&s, " 1 2 3");
	put_feature_text(&s, FEATURE_CMDLINE, "-a");
	assert_delivers(&s, " 1 8-blocked 2 9-preempted 8-in 3 8-preempted 9-in");
}

TEST(damage_is_placed_and_costs_only_what_follows)
{
	AUTO(stream_deinit) struct stream s = { 0 };
	put_header(&s, PERF_TYPE_SOFTWARE, 0, 0);
	put_sample(&s, 1);
	put(&s, 0, 8);
	put_sample(&s, 2);
	assert_delivers(&s,
			" [x: at byte 152 there is no whole record; using what comes before] 1");
}

TEST(any_byte_may_be_wrong_or_the_last)
{
	AUTO(stream_deinit) struct stream s = { 0 };
	put_sched_switches(&s);
	put_feature_text(&s, FEATURE_CMDLINE, "-a");
	size_t complete = 0;
	for (size_t at = 0; at < s.bytes.count; at++) {
		assert_null(strstr(read_part(&s, at), "8-in"));
		s.bytes.items[at] ^= 0xff;
		complete += strstr(read_part(&s, s.bytes.count), " 3") != NULL;
		s.bytes.items[at] ^= 0xff;
	}
	assert_in_range(complete, s.bytes.count / 2, s.bytes.count - 1);
}

RUN_TESTS(cmocka_unit_test(time_order_in_either_byte_order),
	  cmocka_unit_test(a_file_in_either_byte_order),
	  cmocka_unit_test(records_split_between_compressed_ones),
	  CAPPED_TEST(records_that_unpack_too_far), cmocka_unit_test(truncated_while_mapped),
	  cmocka_unit_test(deferred_chains_join_their_samples),
	  cmocka_unit_test(calls_that_the_processor_recorded),
	  cmocka_unit_test(a_stack_of_another_architecture_and_a_guest),
	  cmocka_unit_test(sched_switch_tells_of_waits_where_it_saw_every_task),
	  cmocka_unit_test(damage_is_placed_and_costs_only_what_follows),
	  cmocka_unit_test(any_byte_may_be_wrong_or_the_last))
