/* The records are those of the jitdump specification, version 1, in the host's byte order. */
#include "opagent.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

#define JITDUMP_MAGIC 0x4a695444
#define REMEMBERED 64

enum { RECORD_CODE_LOAD = 0, RECORD_DEBUG_INFO = 2 };

struct file_header {
	uint32_t magic, version, size, machine, unused, pid;
	uint64_t time_ns, flags;
};

struct record_header {
	uint32_t kind, size;
	uint64_t time_ns;
};

/* Then the name, and the code. */
struct code_load {
	struct record_header header;
	uint32_t pid, tid;
	uint64_t vma, address, size, index;
};

struct debug_info {
	struct record_header header;
	uint64_t address, count;
};

/* Then the file's name. */
struct debug_entry {
	uint64_t address;
	uint32_t line, discriminator;
};

struct function {
	char *name;
	uint64_t vma;
	const void *code;
	unsigned int size;
};

/* A process has one jitdump file, however many agents it opens. */
static struct dump {
	pthread_mutex_t mutex;
	pid_t pid; /* that `fd` belongs to */
	int fd;
	unsigned int agents;
	uint64_t loads, functions; /* written so far */
	struct function recent[REMEMBERED];
} dump = { PTHREAD_MUTEX_INITIALIZER };

extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

static int fail(int errnum)
{
	errno = errnum;
	return -1;
}

static int write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
		if (n < 0)
			return -1;
		done += (size_t)n;
	}
	return 0;
}

/* Also for a forked child, which must not write to its parent's file. */
static int open_file(void)
{
	if (dump.pid == getpid())
		return 0;
	char path[PATH_MAX];
	snprintf(path, sizeof(path), "%s/jit-%d.dump", secure_getenv("JITDUMPDIR") ?: "/tmp",
		 getpid());
	unlink(path);
	int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return -1;

	/* An executable mapping of the file is how a profiler learns of it. It stays for good. */
	struct file_header header = { JITDUMP_MAGIC,
				      1,
				      sizeof(header),
				      __ehdr_start.e_machine,
				      .pid = (uint32_t)getpid(),
				      .time_ns = clock_now_ns() };
	if (write_all(fd, &header, sizeof(header)) ||
	    mmap(NULL, sizeof(header), PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) == MAP_FAILED) {
		int errnum = errno;
		close(fd);
		unlink(path);
		return fail(errnum);
	}
	if (dump.pid)
		close(dump.fd);
	dump.fd = fd;
	dump.pid = getpid();
	return 0;
}

static void lock(void)
{
	pthread_mutex_lock(&dump.mutex);
}

static void unlock(void)
{
	pthread_mutex_unlock(&dump.mutex);
}

/* A child must not inherit the mutex from a thread that it does not have. */
static void watch_forks(void)
{
	pthread_atfork(lock, unlock, unlock);
}

op_agent_t op_open_agent(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, watch_forks);
	lock();
	int result = open_file();
	dump.agents += result == 0;
	unlock();
	return result ? NULL : &dump;
}

/* Takes the mutex, unless it fails. */
static int enter(op_agent_t agent)
{
	lock();
	int result = agent == &dump && dump.agents ? open_file() : fail(EINVAL);
	if (result)
		unlock();
	return result;
}

static int leave(int result)
{
	unlock();
	return result;
}

int op_close_agent(op_agent_t agent)
{
	if (enter(agent))
		return -1;
	dump.agents--;
	return leave(0);
}

static int write_load(const struct function *function)
{
	size_t name_size = strlen(function->name) + 1;
	uint64_t size = (uint64_t)sizeof(struct code_load) + name_size + function->size;
	struct code_load *record = size <= INT32_MAX ? calloc(1, (size_t)size) : NULL;
	if (!record)
		return fail(ENOMEM);
	*record = (struct code_load){ { RECORD_CODE_LOAD, (uint32_t)size, clock_now_ns() },
				      (uint32_t)dump.pid,
				      (uint32_t)gettid(),
				      function->vma,
				      function->vma,
				      function->size,
				      dump.loads++ };
	char *name = memcpy(record + 1, function->name, name_size);
	if (function->code)
		memcpy(name + name_size, function->code, function->size);
	int result = write_all(dump.fd, record, (size_t)size);
	free(record);
	return result;
}

int op_write_native_code(op_agent_t agent, const char *symbol_name, uint64_t vma, const void *code,
			 unsigned int size)
{
	if (!symbol_name)
		return fail(EINVAL);
	if (enter(agent))
		return -1;
	struct function *function = &dump.recent[dump.functions++ % REMEMBERED];
	free(function->name);
	*function = (struct function){ strdup(symbol_name), vma, code, size };
	return leave(function->name ? write_load(function) : -1);
}

static const struct function *recent_function(const void *code)
{
	for (uint64_t age = 1; age <= REMEMBERED; age++) {
		const struct function *function = &dump.recent[(dump.functions - age) % REMEMBERED];
		if (function->name && (function->code == code || function->vma == (uintptr_t)code))
			return function;
	}
	return NULL;
}

static int write_lines(uint64_t vma, size_t count, const struct debug_line_info *lines)
{
	size_t size = sizeof(struct debug_info);
	for (size_t i = 0; i < count; i++)
		size += sizeof(struct debug_entry) + strlen(lines[i].filename ?: "") + 1;
	struct debug_info *record = size <= INT32_MAX ? malloc(size) : NULL;
	if (!record)
		return fail(ENOMEM);
	*record = (struct debug_info){ { RECORD_DEBUG_INFO, (uint32_t)size, clock_now_ns() },
				       vma,
				       count };
	char *end = (char *)(record + 1);
	for (size_t i = 0; i < count; i++) {
		end = mempcpy(end, &(struct debug_entry){ lines[i].vma, lines[i].lineno },
			      sizeof(struct debug_entry));
		end = stpcpy(end, lines[i].filename ?: "") + 1;
	}
	int result = write_all(dump.fd, record, size);
	free(record);
	return result;
}

/* Here lines follow their code, and in jitdump they precede it: so the code is written again. */
int op_write_debug_line_info(op_agent_t agent, const void *code, size_t count,
			     const struct debug_line_info *lines)
{
	if (enter(agent))
		return -1;
	if (!count)
		return leave(0);
	const struct function *function = recent_function(code);
	if (!function || !lines)
		return leave(fail(EINVAL));
	return leave(write_lines(function->vma, count, lines) ?: write_load(function));
}

int op_unload_native_code(op_agent_t agent, uint64_t vma)
{
	return enter(agent) ?: leave(0);
}

int op_major_version(void)
{
	return 1;
}

int op_minor_version(void)
{
	return 0;
}
