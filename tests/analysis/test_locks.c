#include "analysis/waits/locks.h"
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

static enum wait_reason kind_of(const char *frames, enum wait_reason recorded)
{
	SKETCH(sketch);
	uint32_t other = sketch.next.thread;
	start_waiter(&sketch, 201);
	sketch.next.holder = sketch.next.waker = other;
	sketch_wait(&sketch, frames, 100, recorded);
	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	find_locks(&sketch, &locks);
	assert_int_equal(locks.items[0].holders.count, wait_reason_is_lock(locks.items[0].kind));
	return locks.items[0].kind;
}

TEST(names_tell_the_kind_and_only_a_lock_has_a_holder)
{
	assert_int_equal(kind_of("main;acquire", REASON_FUTEX), REASON_FUTEX);
	assert_int_equal(kind_of("test_pthread_mutex_lock;syscall", REASON_FUTEX), REASON_FUTEX);
	assert_int_equal(kind_of("__GI___lll_lock_wait", REASON_FUTEX), REASON_MUTEX);
	assert_int_equal(kind_of("pthread_cond_wait;?", REASON_MUTEX), REASON_MUTEX);
	assert_int_equal(kind_of("sem_timedwait;__timedwait", REASON_MUTEX), REASON_SEMAPHORE);
	assert_int_equal(kind_of("runtime.notesleep;runtime.futex", REASON_FUTEX), REASON_PARKED);
}

TEST(a_global_that_some_stacks_show_to_be_a_lock_is_one_in_all)
{
	SKETCH(sketch);
	struct profile_lock gil = { 64, sketch.next.thread, 0, MEMORY_GLOBAL };
	sketch.next.lock = profile_add_lock(sketch.writer, &gil);
	sketch_wait(&sketch, "eval;?;pthread_cond_timedwait", 90, REASON_CONDVAR);
	sketch_wait(&sketch, "PyEval_RestoreThread;?;pthread_cond_timedwait", 10, REASON_CONDVAR);
	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	find_locks(&sketch, &locks);
	assert_int_equal(locks.items[0].kind, REASON_MUTEX);
	assert_int_equal(locks.items[0].wait_ns, 100 * MS);
}

TEST(a_waker_is_not_a_holder)
{
	SKETCH(sketch);
	uint32_t waker = sketch.next.thread;
	sketch_run(&sketch, "main;post", 100);
	start_waiter(&sketch, 201);
	sketch.next.waker = waker;
	sketch_wait(&sketch, "main;take", 100, REASON_MUTEX);
	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	find_locks(&sketch, &locks);
	assert_true(locks.items[0].holders.items[0].unknown);
	assert_int_equal(locks.items[0].holder_threads.items[0].thread, 0);
	assert_int_equal(locks.items[0].holder_threads.items[0].ns, 100 * MS);
}

static void wait_for(struct sketch *sketch, struct profile_lock lock, unsigned int ms)
{
	sketch->next.lock = profile_add_lock(sketch->writer, &lock);
	sketch_wait(sketch, "main", ms, REASON_MUTEX);
}

TEST(a_lock_is_known_by_its_place_and_not_by_its_name_or_address)
{
	SKETCH(sketch);
	uint32_t one = sketch.next.thread, two = sketch_thread(&sketch, "child", 201, 0);
	uint32_t name = profile_intern_string(sketch.writer, "lock");
	uint32_t app = profile_add_object(
		sketch.writer,
		&(struct profile_object){ .name = profile_intern_string(sketch.writer, "a.out") });
	wait_for(&sketch, (struct profile_lock){ 0x5040, one, name, MEMORY_GLOBAL, app, 0, 0x40 },
		 50);
	wait_for(&sketch, (struct profile_lock){ 0x7040, two, name, MEMORY_GLOBAL, app, 0, 0x40 },
		 50);
	wait_for(&sketch, (struct profile_lock){ 0x5080, one, name, MEMORY_GLOBAL, app, 0, 0x80 },
		 70);
	wait_for(&sketch, (struct profile_lock){ 0x9000, one, 0, MEMORY_SHARED, 0, 5 }, 30);
	wait_for(&sketch, (struct profile_lock){ 0xa000, two, 0, MEMORY_SHARED, 0, 5 }, 30);
	wait_for(&sketch, (struct profile_lock){ 0x9000, two, 0, MEMORY_SHARED, 0, 6 }, 10);

	AUTO(lock_list_deinit) struct lock_list locks = { 0 };
	find_locks(&sketch, &locks);
	assert_int_equal(locks.count, 4);
	assert_string_equal(locks.items[0].name, "lock (a.out+0x40)");
	assert_int_equal(locks.items[0].wait_ns, 100 * MS);
	assert_string_equal(locks.items[1].name, "lock (a.out+0x80)");
	assert_int_equal(locks.items[2].wait_ns, 60 * MS);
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

RUN_TESTS(cmocka_unit_test(names_tell_the_kind_and_only_a_lock_has_a_holder),
	  cmocka_unit_test(a_waker_is_not_a_holder),
	  cmocka_unit_test(a_global_that_some_stacks_show_to_be_a_lock_is_one_in_all),
	  cmocka_unit_test(a_lock_is_known_by_its_place_and_not_by_its_name_or_address),
	  cmocka_unit_test(a_java_monitor_is_a_mutex),
	  cmocka_unit_test(
		  a_preempted_holders_last_sample_is_believed_only_where_the_lock_was_seen_held))
