#include "analysis/locks.h"
#include "sketch.h"

/* Goes on in a new thread, whose waits are for a new lock. */
static void start_waiter(struct sketch *sketch, uint32_t tid)
{
	uint32_t thread = sketch_thread(sketch, "waiter", tid, 0);
	sketch->next.lock = profile_add_lock(sketch->writer, &(struct profile_lock){ tid, thread });
}

static void find_locks(struct sketch *sketch, struct lock_list *locks)
{
	assert_ok(locks_find(sketch_query(sketch, (struct query_filter){ 0 }), locks));
}

TEST(a_futex_is_a_lock_unless_only_idle_threads_wait_on_it)
{
	SKETCH(sketch);
	start_waiter(&sketch, 201);
	sketch_wait(&sketch, "main;await_task", 1000, REASON_FUTEX);
	start_waiter(&sketch, 202);
	for (int i = 0; i < 50; i++)
		sketch_wait(&sketch, "main;acquire", 10, REASON_FUTEX);

	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	find_locks(&sketch, &locks);
	assert_int_equal(locks.count, 2);
	assert_false(locks.items[0].is_contention);
	assert_true(locks.items[1].is_contention);
}

TEST(a_java_monitor_is_a_mutex)
{
	SKETCH(sketch);
	start_waiter(&sketch, 201);
	sketch_wait(&sketch, "ObjectMonitor::wait;park;pthread_cond_wait", 20, REASON_CONDVAR);
	start_waiter(&sketch, 202);
	sketch_wait(&sketch, "ObjectMonitor::EnterI;park;pthread_cond_wait", 10, REASON_CONDVAR);

	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	find_locks(&sketch, &locks);
	assert_int_equal(locks.items[0].kind, REASON_CONDVAR);
	assert_int_equal(locks.items[1].kind, REASON_MUTEX);
	assert_true(locks.items[1].is_contention);
}

TEST(a_preempted_holders_last_sample_is_believed_only_where_the_lock_was_seen_held)
{
	SKETCH(sketch);
	uint32_t holder = sketch_thread(&sketch, "holder", 201, 0);
	sketch_run(&sketch, "main;update", 10);
	sketch.next.flags = SAMPLE_ESTIMATED;
	sketch_wait(&sketch, "main;update", 20, REASON_CPU);
	sketch_wait(&sketch, "constructor", 30, REASON_CPU);
	uint32_t update = sketch_stack(&sketch, "main;update");
	start_waiter(&sketch, 202);
	sketch.next.holder = holder;
	sketch_wait(&sketch, "main;lookup", 60, REASON_MUTEX);

	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	find_locks(&sketch, &locks);
	const struct lock_stacks *holders = &locks.items[0].holders;
	assert_int_equal(holders->count, 3);
	assert_int_equal(holders->items[0].stack, STACK_NOT_WALKED);
	assert_int_equal(holders->items[0].reason, REASON_CPU);
	assert_int_equal(holders->items[0].ns, 30 * MS);
	assert_int_equal(holders->items[1].stack, update);
	assert_int_equal(holders->items[1].reason, REASON_CPU);
}

RUN_TESTS(cmocka_unit_test(a_futex_is_a_lock_unless_only_idle_threads_wait_on_it),
	  cmocka_unit_test(a_java_monitor_is_a_mutex),
	  cmocka_unit_test(
		  a_preempted_holders_last_sample_is_believed_only_where_the_lock_was_seen_held))
