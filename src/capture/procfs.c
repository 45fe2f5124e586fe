#include "capture/procfs.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/map.h"

#define COMMAND_LIMIT (128 * 1024)

/* Task flags, from include/linux/sched.h. */
#define PF_EXITING 0x4
#define PF_KTHREAD 0x200000

/* Fields of /proc/PID/stat, numbered as in proc(5). */
enum {
	STAT_PPID = 4,
	STAT_FLAGS = 9,
	STAT_MINFLT = 10,
	STAT_MAJFLT = 12,
	STAT_STIME = 15,
	STAT_CSTIME = 17,
	STAT_THREADS = 20,
	STAT_STARTTIME = 22,
	STAT_STARTCODE = 26,
	STAT_ENDCODE = 27,
	STAT_STARTSTACK = 28,
	STAT_EXIT_SIGNAL = 38,
	STAT_PROCESSOR = 39,
};

static bool fail_with(int errnum)
{
	errno = errnum;
	return false;
}

static int open_in_proc(uint32_t id, const char *name)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/%s", id, name);
	return open(path, O_RDONLY | O_CLOEXEC);
}

static bool read_task_file(char *text, size_t size, uint32_t pid, uint32_t tid, const char *name)
{
	return file_read_small(text, size, "/proc/%" PRIu32 "/task/%" PRIu32 "/%s", pid, tid,
			       name) >= 0;
}

/* Reads up to `limit` numbers that spaces separate, and says how many there were. */
static size_t parse_numbers(const char *text, int base, uint64_t *numbers, size_t limit)
{
	size_t count = 0;
	for (char *end; count < limit; text = end) {
		numbers[count] = strtoull(text, &end, base);
		if (end == text)
			break;
		count++;
	}
	return count;
}

static bool list_numbered(const char *path, struct id_list *out)
{
	AUTO(dir_close) DIR *dir = opendir(path);
	if (!dir)
		return false;
	uint64_t id = 0;
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (parse_numbers(entry->d_name, 10, &id, 1))
			vector_push(out, (uint32_t)id);
	return true;
}

bool procfs_list_processes(struct id_list *out)
{
	return list_numbered("/proc", out);
}

bool procfs_list_threads(uint32_t pid, struct id_list *out)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task", pid);
	return list_numbered(path, out);
}

bool procfs_read_ids(const char *path, struct id_list *out)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	if (error_discard(file_read_all(path, SIZE_MAX, &text)))
		return false;
	const char *at = buffer_text(&text);
	for (char *end;; at = end) {
		unsigned long id = strtoul(at, &end, 10);
		if (end == at)
			return true;
		vector_push(out, (uint32_t)id);
	}
}

bool procfs_list_children(uint32_t pid, uint32_t tid, struct id_list *out)
{
	char path[64];
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/task/%" PRIu32 "/children", pid, tid);
	return procfs_read_ids(path, out);
}

void procfs_add_descendants(struct id_list *pids, size_t limit)
{
	AUTO(index_map_deinit) struct index_map listed = { 0 };
	vector_for_each(pid, pids)
		index_map_insert(&listed, *pid, NULL);
	for (size_t i = 0; i < pids->count && pids->count < limit; i++) {
		AUTO(vector_deinit) struct id_list threads = { 0 };
		AUTO(vector_deinit) struct id_list children = { 0 };
		procfs_list_threads(pids->items[i], &threads);
		vector_for_each(tid, &threads)
			procfs_list_children(pids->items[i], *tid, &children);
		vector_for_each(child, &children) {
			bool added;
			index_map_insert(&listed, *child, &added);
			if (added)
				vector_push(pids, *child);
		}
	}
}

static uint64_t status_field(const char *text, const char *label, int base)
{
	const char *line = strstr(text, label);
	return line ? strtoull(line + strlen(label), NULL, base) : 0;
}

uint32_t procfs_process_of(uint32_t tid)
{
	char text[512];
	if (file_read_small(text, sizeof(text), "/proc/%" PRIu32 "/status", tid) < 0)
		return 0;
	return (uint32_t)status_field(text, "\nTgid:", 10);
}

enum arch procfs_process_arch(uint32_t pid)
{
	uint8_t header[offsetof(Elf32_Ehdr, e_version)];
	AUTO(fd_close) int fd = open_in_proc(pid, "exe");
	if (fd < 0 || read(fd, header, sizeof(header)) != sizeof(header))
		return ARCH_HOST;
	struct cursor c = cursor_over(header, sizeof(header));
	c.big_endian = header[EI_DATA] == ELFDATA2MSB;
	cursor_seek(&c, offsetof(Elf32_Ehdr, e_machine));
	enum arch arch = arch_from_elf_machine(cursor_u16(&c));
	return arch == ARCH_UNKNOWN ? ARCH_HOST : arch;
}

bool procfs_parse_stat(const char *text, struct procfs_stat *out)
{
	/* The name may hold anything, parentheses too. */
	const char *open = strchr(text, '('), *close = strrchr(text, ')');
	uint64_t fields[STAT_PROCESSOR + 1];
	size_t wanted = ARRAY_SIZE(fields) - STAT_PPID;
	if (!open || !close || close < open || close[1] != ' ' || !close[2] ||
	    parse_numbers(close + 3, 10, fields + STAT_PPID, wanted) != wanted)
		return fail_with(EINVAL);
	*out = (struct procfs_stat){
		.state = close[2],
		.kernel_thread = fields[STAT_FLAGS] & PF_KTHREAD,
		.exiting = fields[STAT_FLAGS] & PF_EXITING,
		.parent_pid = (uint32_t)fields[STAT_PPID],
		.thread_count = (uint32_t)fields[STAT_THREADS],
		.cpu = (uint32_t)fields[STAT_PROCESSOR],
		.exit_signal = (uint32_t)fields[STAT_EXIT_SIGNAL],
		.page_faults = fields[STAT_MINFLT] + fields[STAT_MAJFLT],
		.system_ticks = fields[STAT_STIME],
		.reaped_system_ticks = fields[STAT_CSTIME],
		.start_ticks = fields[STAT_STARTTIME],
		.code_size = fields[STAT_ENDCODE] - fields[STAT_STARTCODE],
		.stack_start = fields[STAT_STARTSTACK],
	};
	memcpy(out->comm, open + 1, MIN((size_t)(close - open - 1), sizeof(out->comm) - 1));
	return true;
}

bool procfs_read_stat(uint32_t pid, uint32_t tid, struct procfs_stat *out)
{
	char text[1024];
	return read_task_file(text, sizeof(text), pid, tid, "stat") && procfs_parse_stat(text, out);
}

bool procfs_read_status(uint32_t pid, uint32_t tid, struct procfs_status *out)
{
	char text[8192];
	if (!read_task_file(text, sizeof(text), pid, tid, "status"))
		return false;
	*out = (struct procfs_status){
		.pending_signals =
			status_field(text, "\nSigPnd:", 16) | status_field(text, "\nShdPnd:", 16),
		.blocked_signals = status_field(text, "\nSigBlk:", 16),
		.ignored_signals = status_field(text, "\nSigIgn:", 16),
		.caught_signals = status_field(text, "\nSigCgt:", 16),
		.sleeps = status_field(text, "\nvoluntary_ctxt_switches:", 10),
		.resident_kib = status_field(text, "\nVmRSS:", 10),
		.anonymous_kib = status_field(text, "\nRssAnon:", 10),
		.peak_resident_kib = status_field(text, "\nVmHWM:", 10),
		.descriptor_room = status_field(text, "\nFDSize:", 10),
		.code_kib = status_field(text, "\nVmExe:", 10) + status_field(text, "\nVmLib:", 10),
	};
	return true;
}

bool procfs_parse_schedstat(const char *text, struct raw_totals *out)
{
	uint64_t fields[3];
	if (parse_numbers(text, 10, fields, ARRAY_SIZE(fields)) != ARRAY_SIZE(fields))
		return fail_with(EINVAL);
	*out = (struct raw_totals){ .running_ns = fields[0],
				    .runnable_ns = fields[1],
				    .blocked_ns = RAW_UNKNOWN,
				    .switches = fields[2] };
	return true;
}

bool procfs_read_schedstat(uint32_t pid, uint32_t tid, struct raw_totals *out)
{
	char text[96];
	return read_task_file(text, sizeof(text), pid, tid, "schedstat") &&
	       procfs_parse_schedstat(text, out);
}

struct raw_totals procfs_totals_since(const struct raw_totals *base, const struct raw_totals *now)
{
	return (struct raw_totals){
		.running_ns = elapsed_ns(base->running_ns, now->running_ns),
		.runnable_ns = elapsed_ns(base->runnable_ns, now->runnable_ns),
		.blocked_ns = RAW_UNKNOWN,
		.switches = now->switches - MIN(base->switches, now->switches),
	};
}

bool procfs_parse_syscall(const char *text, struct procfs_syscall *out)
{
	if (text_starts_with(text, "running"))
		return fail_with(EAGAIN);
	uint64_t fields[9];
	size_t count = parse_numbers(text, 0, fields, ARRAY_SIZE(fields));
	if (count != 3 && count != ARRAY_SIZE(fields))
		return fail_with(EINVAL);
	*out = (struct procfs_syscall){ .call.number = SYSTEM_CALL_NONE,
					.stack_pointer = fields[count - 2],
					.pc = fields[count - 1] };
	if (count == ARRAY_SIZE(fields)) {
		out->call.number = (int64_t)fields[0];
		memcpy(out->call.arguments, fields + 1, sizeof(out->call.arguments));
	}
	return true;
}

bool procfs_read_syscall(uint32_t pid, uint32_t tid, struct procfs_syscall *out)
{
	char text[256];
	return read_task_file(text, sizeof(text), pid, tid, "syscall") &&
	       procfs_parse_syscall(text, out);
}

size_t procfs_read_memory(uint32_t tid, uint64_t address, size_t size, void *out)
{
	struct iovec local = { out, size };
	struct iovec remote = { (void *)(uintptr_t)address, size };
	ssize_t got = process_vm_readv((pid_t)tid, &local, 1, &remote, 1, 0);
	/* Some seccomp filters, and small kernels, leave the system call out. */
	if (got < 0 && (errno == EPERM || errno == ENOSYS)) {
		AUTO(fd_close) int fd = open_in_proc(tid, "mem");
		got = fd < 0 ? -1 : pread(fd, out, size, (off_t)address);
	}
	return got > 0 ? (size_t)got : 0;
}

/* Reads a number and the one character that must follow it. */
static bool take_field(const char **text, int base, char separator, uint64_t *out)
{
	char *end;
	*out = strtoull(*text, &end, base);
	if (end == *text || *end != separator)
		return false;
	*text = end + 1;
	return true;
}

bool procfs_parse_map(const char *line, struct raw_map *out, bool *executable)
{
	uint64_t start, end, offset, major, minor;
	if (!take_field(&line, 16, '-', &start) || !take_field(&line, 16, ' ', &end) ||
	    end <= start || strnlen(line, 5) < 5)
		return false;
	*executable = line[2] == 'x';
	line += 5;
	if (!take_field(&line, 16, ' ', &offset) || !take_field(&line, 16, ':', &major) ||
	    !take_field(&line, 16, ' ', &minor))
		return false;
	char *path;
	uint64_t inode = strtoull(line, &path, 10);
	path += strspn(path, " ");
	*out = (struct raw_map){
		.start = start,
		.size = end - start,
		.file_offset = offset,
		.path = *path && !text_starts_with(path, "[anon:") ? path : "//anon",
		.device = makedev((unsigned int)major, (unsigned int)minor),
		.inode = inode,
	};
	return true;
}

static bool read_lines(const char *path, struct text_list *lines)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	if (error_discard(file_read_all(path, SIZE_MAX, &text)))
		return false;
	text_list_split(lines, buffer_text(&text), "\n");
	return true;
}

struct map_line {
	struct raw_map map;
	bool executable;
};

/* The lines of /proc/PID/maps. */
struct map_lines {
	struct text_list texts;
	VECTOR(struct map_line) parsed;
};

static void map_lines_deinit(struct map_lines *lines)
{
	text_list_deinit(&lines->texts);
	vector_deinit(&lines->parsed);
}

static bool map_lines_read(struct map_lines *lines, uint32_t tid)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/%" PRIu32 "/maps", tid);
	if (!read_lines(path, &lines->texts))
		return false;
	struct map_line line;
	vector_for_each(text, &lines->texts)
		if (procfs_parse_map(*text, &line.map, &line.executable))
			vector_push(&lines->parsed, line);
	return lines->texts.count;
}

/* The latest file that a walk over the lines has passed, unless that mapping is executable. */
static const struct raw_map *nearest_data(const struct map_line *line, const struct raw_map *last)
{
	if (!line->map.inode)
		return last;
	return line->executable ? NULL : &line->map;
}

bool procfs_read_maps(uint32_t tid, void (*visit)(void *context, const struct raw_map *map),
		      void *context)
{
	AUTO(map_lines_deinit) struct map_lines lines = { 0 };
	if (!map_lines_read(&lines, tid))
		return false;
	const struct raw_map *before = NULL, *after = NULL;
	for (size_t i = lines.parsed.count; i--;) {
		lines.parsed.items[i].map.file_after = after;
		after = nearest_data(&lines.parsed.items[i], after);
	}
	vector_for_each(line, &lines.parsed) {
		line->map.file_before = before;
		before = nearest_data(line, before);
		if (line->executable)
			visit(context, &line->map);
	}
	return true;
}

bool procfs_read_all_maps(uint32_t tid, void (*visit)(void *context, const struct raw_map *map),
			  void *context)
{
	AUTO(map_lines_deinit) struct map_lines lines = { 0 };
	if (!map_lines_read(&lines, tid))
		return false;
	vector_for_each(line, &lines.parsed)
		visit(context, &line->map);
	return true;
}

void procfs_deliver_stat(uint32_t pid, uint32_t tid, const struct procfs_stat *stat,
			 uint64_t time_ns, const struct raw_sink *sink)
{
	struct raw_event event = raw_event_at(RAW_EXISTING, pid, tid, time_ns);
	event.existing = (struct raw_existing){
		.comm = stat->comm,
		.state = stat->state == 'R' ? STATE_RUNNING : STATE_BLOCKED,
		.kernel_thread = stat->kernel_thread,
	};
	raw_deliver(sink, &event);
}

bool procfs_deliver_command(uint32_t pid, uint64_t time_ns, const struct raw_sink *sink)
{
	AUTO(fd_close) int fd = open_in_proc(pid, "cmdline");
	if (fd < 0)
		return false;
	AUTO(mem_free) char *arguments = mem_resize(NULL, COMMAND_LIMIT + 1, 1);
	ssize_t size = read(fd, arguments, COMMAND_LIMIT);
	if (size <= 0)
		return fail_with(size ? errno : ENODATA);
	/* It was cut off, or the program has written over it. */
	if (arguments[size - 1])
		arguments[size++] = '\0';
	struct raw_event event = raw_event_at(RAW_COMMAND, pid, pid, time_ns);
	event.command = (struct raw_command){ arguments, (size_t)size };
	raw_deliver(sink, &event);
	return true;
}

struct map_delivery {
	struct raw_event event;
	const struct raw_sink *sink;
};

static void deliver_map(void *context, const struct raw_map *map)
{
	struct map_delivery *delivery = context;
	delivery->event.map = *map;
	raw_deliver(delivery->sink, &delivery->event);
}

bool procfs_deliver_maps(uint32_t pid, uint64_t time_ns, const struct raw_sink *sink)
{
	struct map_delivery delivery = { raw_event_at(RAW_MAP, pid, pid, time_ns), sink };
	if (procfs_read_maps(pid, deliver_map, &delivery))
		return true;
	/* A main thread that has exited shows none. */
	AUTO(vector_deinit) struct id_list threads = { 0 };
	if (!procfs_list_threads(pid, &threads) || threads.count < 2)
		return false;
	delivery.event.tid = *vector_last(&threads);
	return procfs_read_maps(delivery.event.tid, deliver_map, &delivery);
}

void procfs_deliver_modules(uint64_t time_ns, const struct raw_sink *sink)
{
	AUTO(text_list_deinit) struct text_list lines = { 0 };
	read_lines("/proc/modules", &lines);
	vector_for_each(line, &lines) {
		/* name, size, references, users, state, address */
		AUTO(text_list_deinit) struct text_list words = { 0 };
		text_list_split(&words, *line, " ");
		uint64_t start = words.count >= 6 ? strtoull(words.items[5], NULL, 16) : 0;
		if (!start)
			continue;
		AUTO(mem_free) char *name = string_format("[%s]", words.items[0]);
		struct raw_event event =
			raw_event_at(RAW_MAP, RAW_KERNEL_PID, RAW_KERNEL_PID, time_ns);
		event.map = (struct raw_map){ .start = start,
					      .size = strtoull(words.items[1], NULL, 10),
					      .path = name };
		raw_deliver(sink, &event);
	}
}
