#include "analysis/waits/path.h"
#include "sketch.h"

/* Goes on in a new process, which lives for that stretch. */
static uint32_t start_process(struct sketch *sketch, uint32_t parent, uint64_t from_ms,
			      uint64_t to_ms)
{
	uint32_t pid = 200 + (uint32_t)from_ms;
	struct profile_thread thread = { .pid = pid,
					 .tid = pid,
					 .parent = parent,
					 .flags = THREAD_EXITED | (parent ? 0 : THREAD_LAUNCHED),
					 .start_ns = from_ms * MS,
					 .end_ns = to_ms * MS };
	return sketch->next.thread = profile_add_thread(sketch->writer, &thread);
}

static void estimate_wait(struct sketch *sketch, uint64_t from_ms, uint64_t to_ms,
			  enum wait_reason reason)
{
	sketch->next.time_ns = from_ms * MS;
	sketch->next.flags = SAMPLE_ESTIMATED;
	sketch_wait(sketch, "main", (unsigned int)(to_ms - from_ms), reason);
}

static uint64_t blocked_ms(const struct path *path, uint32_t thread)
{
	uint64_t ns = 0;
	vector_for_each(step, path)
		ns += step->thread == thread && step->state == STATE_BLOCKED ? step->duration_ns :
									       0;
	return ns / MS;
}

static void find_path(struct sketch *sketch, uint32_t pid, struct path *path)
{
	struct query_filter filter = { .pids = { &pid, 1 } };
	assert_ok(path_find(sketch_query(sketch, filter), path));
}

TEST(a_wait_inside_another_does_not_hide_the_rest_of_it)
{
	SKETCH(sketch);
	uint32_t thread = start_process(&sketch, 0, 0, 101);
	estimate_wait(&sketch, 0, 100, REASON_SLEEP);
	estimate_wait(&sketch, 10, 11, REASON_SLEEP);

	AUTO(vector_deinit) struct path path = { 0 };
	find_path(&sketch, 200, &path);
	assert_int_equal(blocked_ms(&path, thread), 100);
	assert_int_equal(path.state_ns[STATE_RUNNING], MS);
}

/* The first child seems to exit after the wait for it, which seems to outlast the next fork. */
TEST(estimated_waits_lead_to_the_children_that_ended_them)
{
	SKETCH(sketch);
	uint32_t parent = start_process(&sketch, 0, 0, 201);
	estimate_wait(&sketch, 2, 101, REASON_CHILD);
	estimate_wait(&sketch, 103, 200, REASON_CHILD);
	uint32_t first = start_process(&sketch, parent, 1, 102);
	estimate_wait(&sketch, 2, 100, REASON_SLEEP);
	uint32_t second = start_process(&sketch, parent, 100, 200);
	estimate_wait(&sketch, 102, 199, REASON_SLEEP);

	AUTO(vector_deinit) struct path path = { 0 };
	find_path(&sketch, 200, &path);
	assert_int_equal(blocked_ms(&path, first), 98);
	assert_int_equal(blocked_ms(&path, second), 97);
	assert_int_equal(path.unfollowed_ns, 0);
}

TEST(a_locks_last_known_owner_is_only_a_likely_waker)
{
	SKETCH(sketch);
	uint32_t owner = start_process(&sketch, 0, 0, 50);
	sketch_run(&sketch, "main", 50);
	start_process(&sketch, owner, 1, 60);
	sketch.next.holder = owner;
	estimate_wait(&sketch, 10, 40, REASON_MUTEX);

	AUTO(vector_deinit) struct path path = { 0 };
	find_path(&sketch, 201, &path);
	assert_int_equal(path.count, 2);
	assert_int_equal(path.items[0].thread, owner);
	assert_int_equal(path.approximate_ns, 40 * MS);
}

RUN_TESTS(cmocka_unit_test(a_wait_inside_another_does_not_hide_the_rest_of_it),
	  cmocka_unit_test(estimated_waits_lead_to_the_children_that_ended_them),
	  cmocka_unit_test(a_locks_last_known_owner_is_only_a_likely_waker))
