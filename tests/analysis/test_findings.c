#include "analysis/summary/summary.h"
#include "sketch.h"

/* That exactly these findings are made, and that their texts hold `words`. */
static void check(struct sketch *sketch, const char *ids, const char *words)
{
	AUTO(summary_release) struct summary *summary = NULL;
	assert_ok(summary_create(sketch_profile(sketch), &(struct query_filter){ 0 }, &summary));
	AUTO(vector_deinit) struct buffer found = { 0 };
	AUTO(vector_deinit) struct buffer texts = { 0 };
	vector_for_each(finding, &summary->findings) {
		buffer_printf(&found, "%s%s", found.count ? " " : "", finding->id);
		buffer_append_text(&texts, finding->text);
	}
	assert_string_equal(buffer_text(&found), ids);
	if (!strstr(buffer_text(&texts), words))
		fail_msg("'%s' is not in: %s", words, buffer_text(&texts));
}

/* A recording with nothing wrong, for a test to spoil. */
#define HEALTHY(name) \
	SKETCH(name); \
	sketch_run(&(name), "main", 200)

TEST(a_healthy_recording_has_none)
{
	HEALTHY(sketch);
	check(&sketch, "", "");
}

TEST(one_system_call_is_one_row)
{
	SKETCH(sketch);
	sketch_run(&sketch, "main;libc.so.6!read;k!do_syscall_64;k!__x64_sys_read", 50);
	sketch_run(&sketch, "main;libc.so.6!read;k!do_syscall_64;k!ksys_read;k!vfs_read", 40);
	sketch_run(&sketch, "main;libc.so.6!read;k!do_syscall_64", 30);
	sketch_run(&sketch, "main;libc.so.6!syscall;k!do_syscall_64", 20);
	sketch_run(&sketch, "main;libc.so.6!syscall;k!do_syscall_64;k!__x64_sys_gettid", 10);
	sketch_run(&sketch, "main;libc.so.6!syscall;k!do_syscall_64;k!__x64_sys_futex", 5);
	AUTO(summary_release) struct summary *summary = NULL;
	assert_ok(summary_create(sketch_profile(&sketch), &(struct query_filter){ 0 }, &summary));
	assert_int_equal(summary->causes.count, 4);
	assert_string_equal(summary->causes.items[0].cause, "system call read");
	assert_int_equal(summary->causes.items[0].self.samples, 120);
	assert_string_equal(summary->causes.items[1].cause, "system call in syscall");
}

TEST(too_few_samples)
{
	SKETCH(sketch);
	sketch_run(&sketch, "main", 18);
	check(&sketch, "too-few-samples", "18 samples show nothing");
	check(&sketch, "too-few-samples", "side effects repeat): hotwait --repeat auto ./app");
}

TEST(what_is_attached_to_cannot_be_repeated)
{
	SKETCH(sketch);
	sketch.recording->flags |= RECORDING_ATTACHED;
	check(&sketch, "too-few-samples", "Record for longer");
}

TEST(startup_dominates)
{
	HEALTHY(sketch);
	sketch_run(&sketch, "ld-linux.so.2!_start;ld-linux.so.2!_dl_start", 200);
	sketch_run(&sketch, "k!__x64_sys_execve;k!exc_page_fault", 200);
	sketch_run(&sketch, "libc.so.6!exit;k!do_exit", 200);
	check(&sketch, "startup-dominates", "75%");
}

TEST(truncation_names_its_cause_and_cure)
{
	SKETCH(sketch);
	sketch.recording->arch = ARCH_ARM;
	sketch_run(&sketch, "main", 150);
	sketch.end = STACK_NO_TABLE;
	sketch_run(&sketch, "libold.so!decode;main", 50);
	check(&sketch, "truncated-stacks",
	      "25% of the stacks end early, most in libold.so because the code has no unwind "
	      "table. Rebuild it with -funwind-tables");
}

TEST(generated_code_cannot_be_rebuilt)
{
	SKETCH(sketch);
	sketch_run(&sketch, "main", 150);
	sketch.end = STACK_NO_TABLE;
	sketch_run(&sketch, "jit!fib", 50);
	check(&sketch, "truncated-stacks", "Have its runtime keep frame pointers");
}

TEST(code_without_names)
{
	HEALTHY(sketch);
	sketch_run(&sketch, "main;libx.so!?", 100);
	sketch_run(&sketch, "main;jit!?", 100);
	check(&sketch, "missing-symbols jit-unnamed", "25% of the profile has no function names");
}

TEST(time_that_was_not_seen)
{
	HEALTHY(sketch);
	sketch.recording->flags |= RECORDING_KERNEL_HIDDEN;
	sketch_fill(&sketch, "[kernel]", 100);
	sketch_fill(&sketch, "[unsampled]", 100);
	check(&sketch, "unsampled-time kernel-hidden", "100 ms (25%) ran in the kernel");
}

TEST(what_the_recorder_reports)
{
	HEALTHY(sketch);
	sketch.recording->flags &= ~RECORDING_FINISHED;
	sketch.recording->lost_samples = 1200;
	sketch.recording->capture = profile_intern_string(sketch.writer, "timer");
	profile_add_note(sketch.writer, "timer-fallback", "In its own words.");
	profile_add_note(sketch.writer, "wait-stacks-denied", "And more.");
	check(&sketch, "incomplete-file lost-samples timer-fallback wait-stacks-denied",
	      "In its own words.And more.");
}

TEST(starved_is_not_waiting)
{
	HEALTHY(sketch);
	sketch_wait(&sketch, "main", 600, REASON_CPU);
	check(&sketch, "cpu-starved", "600 ms for a CPU, 75%");
}

TEST(mostly_waiting)
{
	HEALTHY(sketch);
	sketch_wait(&sketch, "main;commit;libc.so.6!fsync", 800, REASON_DISK);
	check(&sketch, "mostly-waiting", "(80%) is spent waiting (disk, in commit)");
}

TEST(most_is_over_half)
{
	HEALTHY(unnamed);
	sketch_run(&unnamed, "main;liba.so!?", 100);
	sketch_run(&unnamed, "main;libb.so!?", 100);
	check(&unnamed, "missing-symbols", "the largest part in liba.so");

	HEALTHY(sketch);
	sketch_wait(&sketch, "main;commit", 300, REASON_DISK);
	sketch_wait(&sketch, "main;pause", 300, REASON_SLEEP);
	check(&sketch, "", "");
}

TEST(waiting_for_work_is_no_bottleneck_even_beside_a_thread_that_sleeps)
{
	HEALTHY(sketch);
	sketch_wait(&sketch, "main;libc.so.6!epoll_wait", 800, REASON_POLL);
	sketch_thread(&sketch, "housekeeper", 101, 0);
	sketch_wait(&sketch, "tidy;libc.so.6!usleep", 1000, REASON_SLEEP);
	check(&sketch, "", "");
}

/* The first thread runs each of `holders` for 100 ms, and a thread in each of `waiters` waits. */
static void contend(struct sketch *sketch, const char *const *holders, const char *const *waiters)
{
	uint32_t holder = sketch->next.thread;
	uint32_t lock = profile_add_lock(sketch->writer, &(struct profile_lock){ 64, holder });
	for (const char *const *frames = holders; *frames; frames++)
		sketch_run(sketch, *frames, 100);
	for (uint32_t i = 0; waiters[i]; i++) {
		sketch_thread(sketch, "waiter", 101 + i, 0);
		sketch->next.time_ns = 100 * MS * i;
		sketch->next.lock = lock;
		sketch->next.holder = holders[i] ? holder : 0;
		sketch_wait(sketch, waiters[i], 100, REASON_MUTEX);
	}
}

#define LIST(...) ((const char *const[]){ __VA_ARGS__, NULL })

TEST(contention_counts_the_whole_lock_and_each_row_has_its_own_holder)
{
	SKETCH(sketch);
	contend(&sketch, LIST("main;snapshot", "main;rebuild"), LIST("withdraw", "deposit"));
	check(&sketch, "lock-contention",
	      "2 threads waited 200 ms for a mutex in withdraw and deposit while snapshot and "
	      "rebuild held it.");
	AUTO(summary_release) struct summary *summary = NULL;
	assert_ok(summary_create(sketch.profile, &(struct query_filter){ 0 }, &summary));
	const struct blocked_row *rows = summary->blocked[WAIT_MATTERS].items;
	const struct function *functions = summary->query->functions.items;
	assert_string_equal(functions[rows[0].holders.names[0]].name, "snapshot");
	assert_string_equal(functions[rows[1].holders.names[0]].name, "rebuild");
	assert_int_equal(rows[0].holders.count + rows[1].holders.count, 2);
}

TEST(contention_looks_past_shared_helpers_and_says_what_is_unknown)
{
	SKETCH(sketch);
	contend(&sketch, LIST("main;a;save;io", "main;b;save;io", "main;c;save;io"),
		LIST("get;lock", "get;lock", "put;lock", "put;lock"));
	check(&sketch, "lock-contention",
	      "in lock (from get and put) while io (from a, b and 1 other) held it; for 25% of that "
	      "time the holder is unknown.");
}

TEST(idle_threads_and_a_waiting_parent_are_no_finding)
{
	HEALTHY(sketch);
	sketch_thread(&sketch, "shell", 101, 0);
	sketch_wait(&sketch, "main", 200, REASON_CHILD);
	for (uint32_t tid = 102; tid < 110; tid++) {
		sketch_thread(&sketch, "pool", tid, 0);
		sketch_wait(&sketch, "worker;sem_wait", 200, REASON_FUTEX);
	}
	check(&sketch, "", "");
}

TEST(waits_that_were_not_seen_do_not_keep_a_wrapper_from_being_split)
{
	SKETCH(sketch);
	sketch_wait(&sketch, "main;lock_row;await", 200, REASON_SOCKET);
	sketch_wait(&sketch, "main;read_client;await", 100, REASON_SOCKET);
	sketch_wait(&sketch, "[short waits]", 700, REASON_OTHER);
	AUTO(summary_release) struct summary *summary = NULL;
	assert_ok(summary_create(sketch_profile(&sketch), &(struct query_filter){ 0 }, &summary));
	assert_int_equal(summary->blocked[WAIT_MATTERS].count, 3);
}

TEST(a_brief_wait_of_unknown_kind_is_not_idleness)
{
	const struct thread_totals brief = { .ns[STATE_BLOCKED] = 5 * NS_PER_MS },
				   lasting = { .ns[STATE_BLOCKED] = NS_PER_S };
	assert_false(wait_is_idleness(&brief, REASON_FUTEX));
	assert_false(wait_is_idleness(&brief, REASON_OTHER));
	assert_true(wait_is_idleness(&brief, REASON_CONDVAR));
	assert_true(wait_is_idleness(&lasting, REASON_FUTEX));
}

TEST(idleness_is_the_answer_when_nothing_else_happened)
{
	SKETCH(sketch);
	sketch_wait(&sketch, "main;pthread_join", 900, REASON_FUTEX);
	sketch_thread(&sketch, "client", 101, 0);
	sketch_wait(&sketch, "await_reply", 900, REASON_POLL);
	check(&sketch, "too-few-samples", "It ran for only 0 ns");
	AUTO(summary_release) struct summary *summary = NULL;
	assert_ok(summary_create(sketch.profile, &(struct query_filter){ 0 }, &summary));
	assert_true(summary->findings.items[0].minor);
	assert_int_equal(summary->blocked[WAIT_MATTERS].items[0].reason, REASON_POLL);
}

RUN_TESTS(cmocka_unit_test(a_healthy_recording_has_none), cmocka_unit_test(too_few_samples),
	  cmocka_unit_test(what_is_attached_to_cannot_be_repeated),
	  cmocka_unit_test(startup_dominates), cmocka_unit_test(one_system_call_is_one_row),
	  cmocka_unit_test(truncation_names_its_cause_and_cure),
	  cmocka_unit_test(generated_code_cannot_be_rebuilt), cmocka_unit_test(code_without_names),
	  cmocka_unit_test(time_that_was_not_seen), cmocka_unit_test(what_the_recorder_reports),
	  cmocka_unit_test(starved_is_not_waiting), cmocka_unit_test(mostly_waiting),
	  cmocka_unit_test(most_is_over_half),
	  cmocka_unit_test(waiting_for_work_is_no_bottleneck_even_beside_a_thread_that_sleeps),
	  cmocka_unit_test(contention_counts_the_whole_lock_and_each_row_has_its_own_holder),
	  cmocka_unit_test(contention_looks_past_shared_helpers_and_says_what_is_unknown),
	  cmocka_unit_test(idle_threads_and_a_waiting_parent_are_no_finding),
	  cmocka_unit_test(waits_that_were_not_seen_do_not_keep_a_wrapper_from_being_split),
	  cmocka_unit_test(a_brief_wait_of_unknown_kind_is_not_idleness),
	  cmocka_unit_test(idleness_is_the_answer_when_nothing_else_happened))
