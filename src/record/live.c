#include "record/live.h"

#include <inttypes.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/bpf/kernel_names.h"
#include "capture/procfs.h"
#include "record/live_command.h"
#include "record/live_memory.h"
#include "record/live_object.h"
#include "record/live_quota.h"
#include "symbol/kallsyms.h"
#include "symbol/open.h"

struct live_host {
	struct live_memory *memory;
	struct kernel_names *kernel_names;
	struct live_quotas quotas;
	bool tried_kernel_names;
};

static struct error *open_object(void *context, uint32_t pid, const struct raw_map *map,
				 struct binary **out)
{
	return live_object_open(pid, map, out);
}

static void visit_mappings(void *context, uint32_t pid,
			   void (*visit)(void *visitor, const struct raw_map *map), void *visitor)
{
	procfs_read_maps(pid, visit, visitor);
}

static int open_root(void *context, uint32_t pid)
{
	AUTO(fd_close) int fd = -1;
	if (error_discard(open_process_root((pid_t)pid, &fd)) || root_is_ours(fd))
		return -1;
	return TAKE_FD(fd);
}

static const char *describe_kernel_address(void *context, uint64_t address)
{
	struct live_host *live = context;
	if (!live->tried_kernel_names)
		live->kernel_names = kernel_names_create();
	live->tried_kernel_names = true;
	return live->kernel_names ? kernel_names_describe(live->kernel_names, address) : NULL;
}

static struct error *load_kallsyms(void *context, struct kallsyms **out)
{
	return kallsyms_read("/proc/kallsyms", NULL, out);
}

static size_t read_memory(void *context, uint32_t pid, uint64_t address, size_t size, void *bytes)
{
	return procfs_read_memory(pid, address, size, bytes);
}

/* Reading an untouched page maps the shared page of zeros there, which costs the target nothing. */
static void touch_stack(void *context, uint32_t pid, uint64_t address, size_t size)
{
	AUTO(mem_free) void *ignored = mem_resize(NULL, size, 1);
	procfs_read_memory(pid, address, size, ignored);
}

static void place_lock(void *context, uint32_t pid, struct profile_lock *lock)
{
	live_memory_place_lock(((struct live_host *)context)->memory, pid, lock);
}

/* The last number on a line of /proc/PID/status such as "NSpid:\t4711\t1". */
static bool innermost_id(const char *status, const char *key, uint32_t *id)
{
	const char *line = strstr(status, key);
	const char *tab = line ? memrchr(line, '\t', strcspn(line + 1, "\n") + 1) : NULL;
	if (tab)
		*id = (uint32_t)strtoul(tab, NULL, 10);
	return tab;
}

static bool namespace_ids(void *context, uint32_t pid, uint32_t tid, uint32_t *own_pid,
			  uint32_t *own_tid)
{
	char status[4096];
	return file_read_small(status, sizeof(status), "/proc/%" PRIu32 "/task/%" PRIu32 "/status",
			       pid, tid) > 0 &&
	       innermost_id(status, "\nNStgid:", own_pid) &&
	       innermost_id(status, "\nNSpid:", own_tid);
}

static void learn_origin(void *context, uint32_t pid, struct process_origin *origin)
{
	char status[4096];
	struct procfs_stat stat;
	if (file_read_small(status, sizeof(status), "/proc/%" PRIu32 "/status", pid) <= 0 ||
	    !procfs_read_stat(pid, pid, &stat))
		return;
	/* The last of its user ids is the one that its new files get. */
	uint32_t owner;
	if (innermost_id(status, "\nUid:", &owner))
		origin->owner = owner;
	uint64_t booted_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
	origin->started_ns =
		booted_ns + stat.start_ticks * (NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK));
}

static bool read_resident(void *context, uint32_t pid, struct profile_memory *out)
{
	struct procfs_status status = { 0 };
	procfs_read_status(pid, pid, &status);
	out->resident_bytes = status.resident_kib * 1024;
	out->anonymous_bytes = status.anonymous_kib * 1024;
	out->peak_bytes = status.peak_resident_kib * 1024;
	return out->resident_bytes;
}

static uint32_t parent_of(void *context, uint32_t pid)
{
	struct procfs_stat stat;
	return procfs_read_stat(pid, pid, &stat) ? stat.parent_pid : 0;
}

static uint32_t find_quota(void *context, uint32_t pid)
{
	return live_quotas_find(&((struct live_host *)context)->quotas, pid);
}

static bool read_quota(void *context, uint32_t quota, struct cpu_quota *out)
{
	return live_quotas_read(&((struct live_host *)context)->quotas, quota, out);
}

void live_host_init(struct host *host)
{
	struct live_host *live = NEW(struct live_host);
	live->memory = live_memory_create();
	*host = (struct host){
		.open_object = open_object,
		.visit_mappings = visit_mappings,
		.open_root = open_root,
		.describe_kernel_address = describe_kernel_address,
		.load_kallsyms = load_kallsyms,
		.read_memory = read_memory,
		.touch_stack = touch_stack,
		.place_lock = place_lock,
		.namespace_ids = namespace_ids,
		.program_path = live_program_path,
		.has_title = live_has_title,
		.keep_files = live_keep_files,
		.learn_origin = learn_origin,
		.parent_of = parent_of,
		.read_resident = read_resident,
		.find_quota = find_quota,
		.read_quota = read_quota,
		.context = live,
	};
}

void live_host_deinit(struct host *host)
{
	struct live_host *live = TAKE(host->context);
	if (!live)
		return;
	kernel_names_destroy(live->kernel_names);
	live_memory_destroy(live->memory);
	live_quotas_deinit(&live->quotas);
	free(live);
}

static char *cpu_model(void)
{
	char text[1024];
	file_read_small(text, sizeof(text), "/proc/cpuinfo");
	const char *line = strstr(text, "model name"), *value = line ? strstr(line, ": ") : NULL;
	return value ? string_copy_n(value + 2, strcspn(value + 2, "\n")) : NULL;
}

void live_describe_machine(struct profile_writer *writer, uint64_t start_ns)
{
	struct recording *recording = profile_writer_recording(writer);
	struct utsname system = { 0 };
	uname(&system);
	AUTO(mem_free) char *model = cpu_model();
	recording->hostname = profile_intern_string(writer, system.nodename);
	recording->kernel_release = profile_intern_string(writer, system.release);
	recording->cpu_model = profile_intern_string(writer, model);
	recording->flags |= geteuid() == 0 ? RECORDING_BY_ROOT : 0;
	recording->arch = arch_from_name(system.machine);
	recording->cpu_count = (uint32_t)sysconf(_SC_NPROCESSORS_ONLN);
	recording->epoch_start_ns = clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - start_ns);
}
