#include "runtime.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define HEADER_BYTES 16384
#define FIRST_MARK_WIDTH_NS 20000
#define ZERO_BLOCK_BYTES (256 * 1024)

enum mark_kind { MARK_FIRST = 1, MARK_BEGIN, MARK_END, MARK_LAST };

/* A thread's clocks and counters, all read between time_ns and time_ns + width_ns. */
struct mark {
	uint64_t time_ns, width_ns, cpu_ns, queued_ns, value;
	uint32_t life, pid, tid, blocks, preemptions, faults;
	struct oracle_stack stack;
	uint16_t kind; /* written last: 0 if the thread was killed while it wrote */
};

struct header {
	uint32_t marks, lives;
	uint64_t recorder_queued_ns;
	pid_t first_pid;
	struct timespec deadline;
	struct oracle_slot slots[ORACLE_MAX_RESOURCES];
};

_Static_assert(sizeof(struct mark) == 144, "log.py knows the layout");
_Static_assert(sizeof(struct header) <= HEADER_BYTES, "the marks follow the header");

__thread struct oracle_stack oracle_stack;
struct oracle_slot *oracle_slots;
struct oracle_task oracle_leader;

static __thread uint32_t own_life;
static __thread int schedstat_fd;
static struct header *header;
static struct mark *marks;
static size_t mark_capacity;
static pthread_key_t last_mark_key;
static int zero_fd;

void oracle_fail(const char *what)
{
	fprintf(stderr, "the generated program failed: %s (%s)\n", what, strerror(errno));
	_exit(1);
}

static uint64_t clock_ns(clockid_t clock)
{
	struct timespec now;
	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000ull + now.tv_nsec;
}

/* The second field of a schedstat file is the time that the thread has spent in run queues. */
static uint64_t read_queued_ns(int fd)
{
	char text[96] = "";
	if (pread(fd, text, sizeof(text) - 1, 0) <= 0)
		return 0;
	return strtoull(text + strcspn(text, " "), NULL, 10);
}

static void read_counters(struct mark *mark)
{
	mark->time_ns = clock_ns(CLOCK_MONOTONIC);
	mark->cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	mark->queued_ns = read_queued_ns(schedstat_fd);
	struct rusage usage;
	getrusage(RUSAGE_THREAD, &usage);
	mark->blocks = usage.ru_nvcsw;
	mark->preemptions = usage.ru_nivcsw;
	mark->faults = usage.ru_minflt + usage.ru_majflt;
	mark->width_ns = clock_ns(CLOCK_MONOTONIC) - mark->time_ns;
}

static void write_mark(enum mark_kind kind, uint64_t value)
{
	uint32_t index = __atomic_fetch_add(&header->marks, 1, __ATOMIC_RELAXED);
	CHECK(index < mark_capacity);
	struct mark *mark = &marks[index];
	*mark = (struct mark){ .value = value,
			       .life = own_life,
			       .pid = getpid(),
			       .tid = syscall(SYS_gettid),
			       .stack = oracle_stack };
	/* Counters that were read on both sides of a preemption do not describe one moment. */
	for (uint64_t limit_ns = FIRST_MARK_WIDTH_NS;; limit_ns *= 2) {
		read_counters(mark);
		if (mark->width_ns <= limit_ns)
			break;
	}
	__atomic_store_n(&mark->kind, kind, __ATOMIC_RELEASE);
}

void oracle_begin(void)
{
	write_mark(MARK_BEGIN, 0);
}

void oracle_end(uint64_t value)
{
	write_mark(MARK_END, value);
}

static void start_logging(uint32_t life, enum mark_kind kind)
{
	own_life = life;
	schedstat_fd = open("/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	CHECK(schedstat_fd >= 0);
	pthread_setspecific(last_mark_key, &own_life);
	write_mark(kind, 0);
}

static void stop_logging(void *unused)
{
	(void)unused;
	oracle_stack.depth = 0;
	write_mark(MARK_LAST, 0);
	close(schedstat_fd);
}

static uint32_t new_life(void)
{
	return __atomic_add_fetch(&header->lives, 1, __ATOMIC_RELAXED);
}

static void *oracle_thread(void *argument)
{
	const struct oracle_task *task = argument;
	start_logging(task->life, MARK_FIRST);
	task->body();
	return NULL;
}

void oracle_spawn(struct oracle_task *task, void (*body)(void))
{
	task->life = new_life();
	task->body = body;
	CHECK(pthread_create(&task->thread, NULL, oracle_thread, task) == 0);
}

bool oracle_fork(struct oracle_task *task)
{
	task->life = new_life();
	task->pid = fork();
	CHECK(task->pid >= 0);
	if (task->pid == 0)
		start_logging(task->life, MARK_FIRST);
	return task->pid == 0;
}

bool oracle_await_stop(const struct oracle_task *task)
{
	siginfo_t info;
	RETRY(waitid(P_PID, task->pid, &info, WSTOPPED | WEXITED | WNOWAIT));
	return info.si_code == CLD_STOPPED;
}

void oracle_reap(const struct oracle_task *task)
{
	int status;
	RETRY(waitpid(task->pid, &status, 0));
	CHECK(status == 0);
}

void oracle_exec(int image)
{
	char image_text[16], life_text[16];
	snprintf(image_text, sizeof(image_text), "%d", image);
	snprintf(life_text, sizeof(life_text), "%u", own_life);
	execl("./program", "program", image_text, life_text, NULL);
	oracle_fail("exec");
}

/* The longest that any one thread of the recorder, our parent, has waited for a CPU so far. */
static uint64_t recorder_queued_ns(uint64_t first_thread_before_ns)
{
	char path[320];
	snprintf(path, sizeof(path), "/proc/%d/task", getppid());
	DIR *threads = opendir(path);
	CHECK(threads);
	uint64_t longest_ns = 0;
	for (const struct dirent *each; (each = readdir(threads));) {
		snprintf(path, sizeof(path), "%s/schedstat", each->d_name);
		int fd = openat(dirfd(threads), path, O_RDONLY);
		if (fd < 0)
			continue;
		uint64_t ns = read_queued_ns(fd);
		close(fd);
		if (strtol(each->d_name, NULL, 10) == getppid())
			ns -= ns < first_thread_before_ns ? ns : first_thread_before_ns;
		if (ns > longest_ns)
			longest_ns = ns;
	}
	closedir(threads);
	return longest_ns;
}

void oracle_exit(void)
{
	if (getpid() == header->first_pid)
		header->recorder_queued_ns = recorder_queued_ns(header->recorder_queued_ns);
	_exit(0);
}

void oracle_read_zeros(int blocks)
{
	static char block[ZERO_BLOCK_BYTES];
	for (int i = 0; i < blocks; i++)
		RETRY(read(zero_fd, block, sizeof(block)));
}

const struct timespec *oracle_deadline(void)
{
	return &header->deadline;
}

void oracle_mutex_init(pthread_mutex_t *mutex, int is_shared, int type, int protocol)
{
	pthread_mutexattr_t attributes;
	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setpshared(&attributes, is_shared);
	pthread_mutexattr_settype(&attributes, type);
	pthread_mutexattr_setprotocol(&attributes, protocol);
	CHECK(pthread_mutex_init(mutex, &attributes) == 0);
}

void oracle_rwlock_init(pthread_rwlock_t *rwlock, int is_shared)
{
	pthread_rwlockattr_t attributes;
	pthread_rwlockattr_init(&attributes);
	pthread_rwlockattr_setpshared(&attributes, is_shared);
	CHECK(pthread_rwlock_init(rwlock, &attributes) == 0);
}

void oracle_cond_init(pthread_cond_t *cond, int is_shared)
{
	pthread_condattr_t attributes;
	pthread_condattr_init(&attributes);
	pthread_condattr_setpshared(&attributes, is_shared);
	CHECK(pthread_cond_init(cond, &attributes) == 0);
}

void oracle_barrier_init(pthread_barrier_t *barrier, int is_shared, unsigned count)
{
	pthread_barrierattr_t attributes;
	pthread_barrierattr_init(&attributes);
	pthread_barrierattr_setpshared(&attributes, is_shared);
	CHECK(pthread_barrier_init(barrier, &attributes, count) == 0);
}

static void map_log(void)
{
	struct stat file;
	CHECK(fstat(STDIN_FILENO, &file) == 0 && file.st_size > HEADER_BYTES);
	header = mmap(NULL, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, STDIN_FILENO, 0);
	CHECK(header != MAP_FAILED);
	marks = (struct mark *)((char *)header + HEADER_BYTES);
	mark_capacity = (file.st_size - HEADER_BYTES) / sizeof(*marks);
	oracle_slots = header->slots;
}

/* The first process prints its id, so that whoever runs it can note when it ends. */
static void start_first_image(void)
{
	header->first_pid = getpid();
	header->deadline.tv_sec = time(NULL) + 3600;
	header->recorder_queued_ns = recorder_queued_ns(0);
	dprintf(STDOUT_FILENO, "%d\n", getpid());
}

/* After an exec, the arguments are the image to run and the life that goes on. */
int main(int argc, char **argv)
{
	bool is_first_image = argc < 3;
	map_log();
	pthread_key_create(&last_mark_key, stop_logging);
	zero_fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);
	if (is_first_image)
		start_first_image();
	oracle_create_resources(is_first_image);

	oracle_leader.thread = pthread_self();
	oracle_leader.life = is_first_image ? new_life() : strtoul(argv[2], NULL, 10);
	start_logging(oracle_leader.life, is_first_image ? MARK_FIRST : MARK_END);
	oracle_images[is_first_image ? 0 : strtoul(argv[1], NULL, 10)]();
	oracle_fail("an image returned");
}
