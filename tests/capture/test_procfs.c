/* The parsers, and the causes that real threads of this process are found waiting for. */
#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/socket.h>

#include "capture/inspection.h"
#include "capture/procfs.h"
#include "unit.h"

TEST(a_name_may_look_like_the_fields_after_it)
{
	struct procfs_stat stat;
	assert_true(procfs_parse_stat(
		"7 (a) R 1 (\n) S 3 7 7 0 -1 2097216 0 0 0 0 1 2 0 0 -100 0 4 0 9 0 0 "
		"18446744073709551615 4096 12288 555 0 0 0 0 0 0 0 0 0 17 5 0 0",
		&stat));
	assert_string_equal(stat.comm, "a) R 1 (\n");
	assert_true(stat.state == 'S' && stat.parent_pid == 3 && stat.kernel_thread);
	assert_true(stat.thread_count == 4 && stat.code_size == 8192 && stat.stack_start == 555);
	assert_true(stat.exit_signal == 17 && stat.cpu == 5);
	assert_false(procfs_parse_stat("7 (a) S 3 7", &stat));
	assert_false(procfs_parse_stat(")(", &stat));
}

TEST(only_executable_mappings_are_taken)
{
	struct raw_map map;
	bool executable;
	assert_true(procfs_parse_map("1000-3000 r-xp 00002000 fe:01 77    /a b (deleted)", &map,
				     &executable));
	assert_true(map.start == 0x1000 && map.size == 0x2000 && map.file_offset == 0x2000 &&
		    map.inode == 77);
	assert_true(executable);
	assert_string_equal(map.path, "/a b (deleted)");
	assert_true(procfs_parse_map("1000-3000 rwxp 00000000 00:00 0 ", &map, &executable));
	assert_string_equal(map.path, "//anon");
	assert_true(procfs_parse_map("1000-3000 rw-p 00000000 00:00 0 [heap]", &map, &executable));
	assert_false(executable);
	assert_false(procfs_parse_map("1000-3000 r-x", &map, &executable));
}

TEST(a_thread_is_in_a_call_in_a_fault_or_running)
{
	struct procfs_syscall entry;
	assert_true(procfs_parse_syscall("202 0x10 0x80 0x2 0x0 0x0 0x6 0x7ff0 0x401", &entry));
	assert_true(entry.call.number == 202 && entry.call.arguments[5] == 6 && entry.pc == 0x401);
	assert_true(procfs_parse_syscall("-1 0x7ff0 0x401", &entry));
	assert_true(entry.call.number == SYSTEM_CALL_NONE && entry.stack_pointer == 0x7ff0);
	assert_false(procfs_parse_syscall("running", &entry));
	assert_int_equal(errno, EAGAIN);
}

/* Something for a thread to wait on, of each kind. */
struct scene {
	enum wait_reason reason;
	uint32_t tid;
	pthread_mutex_t mutex, condition_mutex;
	pthread_cond_t condition;
	pthread_rwlock_t rwlock;
	char apart[64];
	sem_t semaphore;
	int pipe[2], sockets[2];
	bool writes, over;
	struct scene *joined;
	pthread_t thread;
};

static void *wait_in_scene(void *context)
{
	struct scene *scene = context;
	char byte;
	__atomic_store_n(&scene->tid, (uint32_t)gettid(), __ATOMIC_RELEASE);
	switch (scene->reason) {
	case REASON_MUTEX:
		pthread_mutex_lock(&scene->mutex);
		return NULL;
	case REASON_RWLOCK:
		(scene->writes ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&scene->rwlock);
		return NULL;
	case REASON_CONDVAR:
		pthread_mutex_lock(&scene->condition_mutex);
		while (!scene->over)
			pthread_cond_wait(&scene->condition, &scene->condition_mutex);
		return NULL;
	case REASON_SEMAPHORE:
		sem_wait(&scene->semaphore);
		return NULL;
	case REASON_JOIN:
		pthread_join(scene->joined->thread, NULL);
		return NULL;
	case REASON_POLL:
		poll(&(struct pollfd){ scene->pipe[0], POLLIN }, 1, -1);
		return NULL;
	default:
		return read(scene->reason == REASON_PIPE ? scene->pipe[0] : scene->sockets[0],
			    &byte, 1) ?
			       scene :
			       NULL;
	}
}

static void scene_begin(struct scene *scene)
{
	sem_init(&scene->semaphore, 0, 0);
	assert_int_equal(pipe(scene->pipe), 0);
	assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, scene->sockets), 0);
	pthread_mutex_lock(&scene->mutex);
	pthread_rwlock_wrlock(&scene->rwlock);
	assert_int_equal(pthread_create(&scene->thread, NULL, wait_in_scene, scene), 0);
}

static void scene_release(struct scene *scene)
{
	pthread_mutex_unlock(&scene->mutex);
	pthread_rwlock_unlock(&scene->rwlock);
	pthread_mutex_lock(&scene->condition_mutex);
	scene->over = true;
	pthread_cond_signal(&scene->condition);
	pthread_mutex_unlock(&scene->condition_mutex);
	sem_post(&scene->semaphore);
	close(scene->pipe[1]);
	close(scene->sockets[1]);
}

static void ignore(void *context, const struct raw_event *event)
{
}

/* On its way there it may wait for other things, such as a page. */
static struct raw_cause await_cause(struct scene *scene)
{
	const struct raw_sink sink = { ignore };
	AUTO(inspector_deinit) struct inspector inspector;
	inspector_init(&inspector, &(struct capture_options){ 0 }, &sink);
	struct raw_inspection inspection = { 0 };
	for (int tries = 0; tries < 20000 && inspection.cause.reason != scene->reason; tries++) {
		usleep(1000);
		uint32_t tid = __atomic_load_n(&scene->tid, __ATOMIC_ACQUIRE);
		if (tid && inspector_inspect(&inspector, (uint32_t)getpid(), tid, ARCH_HOST,
					     &inspection) == LOOK_DENIED) {
			print_message("this user may not look at its own threads\n");
			skip();
		}
	}
	assert_int_equal(inspection.cause.reason, scene->reason);
	assert_true(inspection.stack.size > 0);
	return inspection.cause;
}

static struct raw_cause cause_of(struct scene *scene)
{
	scene_begin(scene);
	struct raw_cause cause = await_cause(scene);
	scene_release(scene);
	if (scene->joined)
		scene_release(scene->joined);
	pthread_join(scene->thread, NULL);
	return cause;
}

TEST(locks_are_found_with_their_holders)
{
	struct scene mutex = { REASON_MUTEX };
	struct raw_cause cause = cause_of(&mutex);
	assert_int_equal(cause.lock_address, (uintptr_t)&mutex.mutex);
	assert_int_equal(cause.owner_tid, gettid());
	for (int writes = 0; writes < 2; writes++) {
		struct scene rwlock = { REASON_RWLOCK, .writes = writes };
		cause = cause_of(&rwlock);
		assert_int_equal(cause.lock_address, (uintptr_t)&rwlock.rwlock);
		assert_int_equal(cause.owner_tid, gettid());
	}
}

TEST(other_futexes_are_told_from_locks)
{
	struct scene condition = { REASON_CONDVAR }, semaphore = { REASON_SEMAPHORE };
	assert_int_equal(cause_of(&condition).lock_address, (uintptr_t)&condition.condition);
	assert_int_equal(cause_of(&semaphore).owner_tid, 0);

	struct scene joined = { REASON_PIPE }, joiner = { REASON_JOIN, .joined = &joined };
	scene_begin(&joined);
	uint32_t owner_tid = cause_of(&joiner).owner_tid;
	assert_int_equal(owner_tid, joined.tid);
}

TEST(descriptors_are_told_apart)
{
	static const enum wait_reason reasons[] = { REASON_PIPE, REASON_SOCKET, REASON_POLL };
	for (size_t i = 0; i < ARRAY_SIZE(reasons); i++)
		assert_int_equal(cause_of(&(struct scene){ reasons[i] }).lock_address, 0);
}

RUN_TESTS(cmocka_unit_test(a_name_may_look_like_the_fields_after_it),
	  cmocka_unit_test(only_executable_mappings_are_taken),
	  cmocka_unit_test(a_thread_is_in_a_call_in_a_fault_or_running),
	  cmocka_unit_test(locks_are_found_with_their_holders),
	  cmocka_unit_test(other_futexes_are_told_from_locks),
	  cmocka_unit_test(descriptors_are_told_apart))
