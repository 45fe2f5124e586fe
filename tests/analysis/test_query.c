#include "sketch.h"

static uint64_t passing_ms(struct sketch *sketch, struct query_filter filter)
{
	AUTO(vector_deinit) struct group_list groups;
	query_gather(sketch_query(sketch, filter), (struct grouping){ 0 }, &groups);
	return groups.weight / MS;
}

#define PASSING(...) passing_ms(&sketch, (struct query_filter){ __VA_ARGS__ })

TEST(filters_choose_samples)
{
	SKETCH(sketch);
	sketch_run(&sketch, "main;parse(char const*)+next", 1);
	sketch.next.labels = profile_label_set_add(
		sketch.writer, 0, &(struct label){ LABEL_REGION, "load/parse" }, 0);
	sketch_run(&sketch, "main;libc.so.6!memcpy", 2);
	sketch_thread(&sketch, "worker", 101, 0);
	sketch.next.cpu = 3;
	sketch_run(&sketch, "work", 4);
	sketch_wait(&sketch, "work;libc.so.6!read", 8, REASON_PIPE);
	sketch_thread(&sketch, "swapper", 0, THREAD_IDLE);
	sketch_run(&sketch, "k!do_idle", 16);

	assert_int_equal(PASSING(0), 23);
	assert_int_equal(PASSING(.no_idle = true), 7);
	assert_int_equal(PASSING(.view = VIEW_WAIT), 8);
	assert_int_equal(PASSING(.view = VIEW_WALL), 31);
	assert_int_equal(PASSING(.comms = TEXTS("worker", "absent")), 4);
	assert_int_equal(PASSING(.comms = TEXTS("absent")), 0);
	assert_int_equal(PASSING(.pids = { (uint32_t[]){ 100 }, 1 }), 7);
	assert_int_equal(PASSING(.tids = { (uint32_t[]){ 100 }, 1 }), 3);
	assert_int_equal(PASSING(.cpus = { (uint32_t[]){ 3 }, 1 }), 4);
	assert_int_equal(PASSING(.dsos = TEXTS("libc.so.6")), 2);
	assert_int_equal(PASSING(.symbols = TEXTS("parse")), 1);
	assert_int_equal(PASSING(.symbols = TEXTS("next")), 1);
	assert_int_equal(PASSING(.symbols = TEXTS("next"), .no_inline = true), 0);
	assert_int_equal(PASSING(.symbols = TEXTS("pars", "main")), 0);
	assert_int_equal(PASSING(.symbols = TEXTS("work"), .view = VIEW_WAIT), 8);
	assert_int_equal(PASSING(.labels[LABEL_REGION] = TEXTS("parse")), 2);
	assert_int_equal(PASSING(.labels[LABEL_REGION] = TEXTS("load/parse")), 2);
	assert_int_equal(PASSING(.labels[LABEL_REGION] = TEXTS("loa", "arse")), 0);
}

TEST(waits_are_clipped_to_the_time_range)
{
	SKETCH(sketch);
	sketch_run(&sketch, "main", 10);
	sketch.next.weight = 200 * MS; /* it stands for two like it */
	sketch_wait(&sketch, "main", 100, REASON_SLEEP);

	assert_int_equal(PASSING(.time = { 2 * MS, 5 * MS }), 3);
	assert_int_equal(PASSING(.view = VIEW_WAIT, .time = { 20 * MS, 50 * MS }), 60);
	assert_int_equal(PASSING(.view = VIEW_WAIT, .time = { 100 * MS, 0 }), 20);
	assert_int_equal(PASSING(.view = VIEW_WAIT, .time = { 0, 10 * MS }), 0);
}

TEST(reasons_are_refined_by_names)
{
	static const struct {
		const char *stack;
		enum wait_reason recorded, refined;
	} cases[] = {
		{ "f;pthread_mutex_lock;?", REASON_FUTEX, REASON_MUTEX },
		{ "f+std::mutex::lock();?", REASON_FUTEX, REASON_MUTEX },
		{ "std::sys::sync::mutex::futex::Mutex::lock_contended;syscall", REASON_FUTEX,
		  REASON_MUTEX },
		{ "f;pthread_rwlock_wrlock", REASON_FUTEX, REASON_RWLOCK },
		{ "f;pthread_cond_wait;futex_wait", REASON_FUTEX, REASON_CONDVAR },
		{ "f;pthread_cond_wait;__pthread_mutex_cond_lock", REASON_FUTEX, REASON_MUTEX },
		{ "f;pthread_join", REASON_FUTEX, REASON_JOIN },
		{ "f;syscall", REASON_FUTEX, REASON_FUTEX },
		{ "f;pthread_mutex_lock", REASON_PAGE_FAULT, REASON_PAGE_FAULT },
		{ "f;k!do_nanosleep;k!schedule", REASON_OTHER, REASON_SLEEP },
		{ "f;k!exc_page_fault;k!io_schedule", REASON_OTHER, REASON_PAGE_FAULT },
		{ "f;pthread_mutex_lock;k!do_futex", REASON_OTHER, REASON_MUTEX },
		{ "f;pthread_mutex_lock", REASON_CPU, REASON_CPU },
	};
	SKETCH(sketch);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		sketch_wait(&sketch, cases[i].stack, 1, cases[i].recorded);

	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, sketch_query(&sketch, (struct query_filter){ VIEW_WAIT }));
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(wait_reason_name(query_reader_next(&reader)->reason),
				    wait_reason_name(cases[i].refined));
}

TEST(events_have_their_own_units)
{
	SKETCH(sketch);
	sketch_run(&sketch, "main", 2);
	struct profile_event faults = { profile_intern_string(sketch.writer, "page-faults:u"),
					UNIT_COUNT };
	sketch.next.event = (uint16_t)profile_add_event(sketch.writer, &faults);
	sketch.next.weight = sketch.next.period = 5 * MS;
	sketch_run(&sketch, "main", 3);

	assert_int_equal(PASSING(0), 2);
	assert_int_equal(PASSING(.event = "page-faults"), 15);
	assert_int_equal(sketch.query->unit, UNIT_COUNT);
	struct query *query;
	assert_fails(
		query_create(sketch.profile, &(struct query_filter){ .event = "page" }, &query),
		"no event named page");
	assert_fails(query_create(sketch.profile,
				  &(struct query_filter){ VIEW_WALL, .event = "page-faults" },
				  &query),
		     "is a count");
}

TEST(stacks_are_displayed_root_first)
{
	SKETCH(sketch);
	sketch.end = STACK_OUT_OF_BYTES;
	uint32_t stack = sketch_stack(&sketch, "outer+inner:7;libc.so.6!?;k!vfs_read");
	const struct function_table *functions =
		&sketch_query(&sketch, (struct query_filter){ 0 })->functions;
	AUTO(vector_deinit) struct call_list calls = { 0 };
	stack_calls(functions, stack, &calls);

	static const char *const names[] = { "[truncated]", "outer", "inner", "[libc.so.6]",
					     "vfs_read" };
	static const enum code_class classes[] = { CODE_LABEL, CODE_USER, CODE_USER, CODE_LIBRARY,
						   CODE_KERNEL };
	assert_int_equal(calls.count, ARRAY_SIZE(names));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		assert_string_equal(functions->items[calls.items[i].function].name, names[i]);
		assert_int_equal(functions->items[calls.items[i].function].code, classes[i]);
	}
	assert_int_equal(stack_site(functions, stack).line, 7);
}

RUN_TESTS(cmocka_unit_test(filters_choose_samples),
	  cmocka_unit_test(waits_are_clipped_to_the_time_range),
	  cmocka_unit_test(reasons_are_refined_by_names),
	  cmocka_unit_test(events_have_their_own_units),
	  cmocka_unit_test(stacks_are_displayed_root_first))
