#include "load/import_host.h"

#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "capture/bpf/kernel_names.h"
#include "capture/procfs.h"
#include "record/live_object.h"
#include "symbol/debuginfod.h"
#include "symbol/kallsyms.h"
#include "symbol/open.h"

#define KERNEL_PREFIX "[kernel.kallsyms]"
#define MAX_NOTES_SIZE 65536

/* perf's cache has a folder for each build id. Before 2016 it was a link to the file itself. */
static char *cache_path(const struct import_host *host, const struct build_id *id, const char *leaf)
{
	struct build_id_text hex = build_id_format(id);
	return string_format("%s/.build-id/%.2s/%s%s", host->cache, hex.text, hex.text + 2, leaf);
}

/* Whether a file without a build id on record is the one that was mapped. */
static bool is_mapped_file(const struct import_host *host, int fd, const struct raw_map *map)
{
	struct stat status;
	if (fstat(fd, &status) != 0 || timespec_ns(status.st_mtim) > host->written_ns)
		return false;
	if (!map->inode)
		return host->same_machine;
	/* A recording that was never finished does not name its machine. */
	bool may_be_here =
		*host->machine->hostname ? host->same_machine : status.st_dev == map->device;
	return may_be_here && status.st_ino == map->inode;
}

/* Takes `path`. With `trusted`, a file needs no proof where no build id was recorded. */
static struct binary *open_candidate(const struct import_host *host, const struct raw_map *map,
				     char *path, bool trusted)
{
	AUTO(mem_free) char *owned = path;
	AUTO(fd_close) int fd = -1;
	AUTO(binary_release) struct binary *binary = NULL;
	if (!path || error_discard(open_in_root(-1, path, &fd)) ||
	    (!map->build_id.size && !trusted && !is_mapped_file(host, fd, map)) ||
	    error_discard(binary_open(fd, map->path, &binary)) ||
	    (map->build_id.size && !build_id_equal(&binary->build_id, &map->build_id)))
		return NULL;
	/* Anyone can record a binary that is open to all, and perf.data does not say who did. */
	AUTO(fd_close) int public_fd = -1;
	if (error_discard(open_on_behalf(USER_UNKNOWN, map->path, &public_fd)))
		binary->author = file_author(fd, map->path);
	return TAKE(binary);
}

static struct binary *open_by_build_id(struct import_host *host, const struct raw_map *map)
{
	static const char *const leaves[] = { "/elf", "/vdso", "" };
	struct binary *binary = NULL;
	for (size_t i = 0; host->cache && !binary && i < ARRAY_SIZE(leaves); i++)
		binary = open_candidate(host, map, cache_path(host, &map->build_id, leaves[i]),
					false);
	return binary ?:
			open_candidate(host, map,
				       debuginfod_fetch(host->debuginfod, DEBUGINFOD_EXECUTABLE,
							&map->build_id, map->path),
				       false);
}

static void open_if_vdso(void *context, const struct raw_map *map)
{
	struct binary **out = context;
	if (!*out && text_equal(map->path, "[vdso]"))
		error_discard(live_object_open(getpid(), map, out));
}

static struct binary *open_own_vdso(const struct import_host *host, const struct raw_map *map)
{
	AUTO(binary_release) struct binary *binary = NULL;
	procfs_read_maps(getpid(), open_if_vdso, &binary);
	if (!binary || (binary->word_size == 8) != (map->start > UINT32_MAX))
		return NULL;
	bool same = map->build_id.size ? build_id_equal(&binary->build_id, &map->build_id) :
					 host->same_kernel_release;
	return same ? TAKE(binary) : NULL;
}

static struct error *open_object(void *context, uint32_t pid, const struct raw_map *map,
				 struct binary **out)
{
	struct import_host *host = context;
	const char *symfs = host->options->symfs;
	bool is_file = map->path[0] == '/';
	struct binary *binary = NULL;
	if (is_file && symfs)
		binary = open_candidate(host, map, string_format("%s%s", symfs, map->path), true);
	if (is_file && !binary)
		binary = open_candidate(host, map, string_copy(map->path), false);
	if (text_equal(map->path, "[vdso]"))
		binary = open_own_vdso(host, map);
	if (!binary && map->build_id.size)
		binary = open_by_build_id(host, map);
	if (!binary)
		return error_create("the %s that was recorded is not here", map->path);
	*out = binary;
	return NULL;
}

void import_host_see_kernel_map(struct import_host *host, const struct raw_map *map)
{
	if (!text_starts_with(map->path, KERNEL_PREFIX))
		return;
	struct recorded_kernel kernel = {
		.build_id = map->build_id.size ? map->build_id : host->machine->kernel_build_id,
		.reference_address = map->file_offset,
		.end_address = map->start + map->size,
	};
	snprintf(kernel.reference, sizeof(kernel.reference), "%s",
		 map->path + strlen(KERNEL_PREFIX));
	pthread_mutex_lock(&host->lock);
	host->kernel = kernel;
	pthread_mutex_unlock(&host->lock);
}

static struct build_id running_kernel_build_id(void)
{
	AUTO(vector_deinit) struct buffer notes = { 0 };
	error_discard(file_read_all("/sys/kernel/notes", MAX_NOTES_SIZE, &notes));
	return binary_build_id_in_notes(cursor_over(notes.items, notes.count), 4);
}

static bool symbol_is_at(const struct kallsyms *kallsyms, const char *name, uint64_t address)
{
	uint64_t found;
	return kallsyms_find(kallsyms, name, &found) && found == address;
}

static struct kallsyms *read_running_kernel(const struct import_host *host,
					    const struct recorded_kernel *kernel)
{
	struct build_id running = running_kernel_build_id();
	bool identified = kernel->build_id.size || *host->machine->hostname;
	if (identified && !(kernel->build_id.size ? build_id_equal(&kernel->build_id, &running) :
						    host->same_kernel_release))
		return NULL;
	AUTO(kallsyms_release) struct kallsyms *kallsyms = NULL;
	if (error_discard(kallsyms_read("/proc/kallsyms", host->options->notifier, &kallsyms)) ||
	    kallsyms_hidden(kallsyms))
		return NULL;
	/* A recording that was never finished has only the kernel's bounds to show for it. */
	if (!identified && !(symbol_is_at(kallsyms, kernel->reference, kernel->reference_address) &&
			     (symbol_is_at(kallsyms, "_etext", kernel->end_address) ||
			      symbol_is_at(kallsyms, "_edata", kernel->end_address))))
		return NULL;
	return TAKE(kallsyms);
}

static struct kallsyms *read_cached_kernel(const struct import_host *host,
					   const struct recorded_kernel *kernel)
{
	if (!host->cache || !kernel->build_id.size)
		return NULL;
	AUTO(mem_free) char *path = cache_path(host, &kernel->build_id, "/kallsyms");
	struct kallsyms *kallsyms = NULL;
	error_discard(kallsyms_read(path, host->options->notifier, &kallsyms));
	return kallsyms;
}

static struct recorded_kernel recorded_kernel(struct import_host *host)
{
	pthread_mutex_lock(&host->lock);
	struct recorded_kernel kernel = host->kernel;
	pthread_mutex_unlock(&host->lock);
	return kernel;
}

static bool has_symbol_at(struct kernel_names *names, uint64_t address)
{
	return strchr(kernel_names_describe(names, address) ?: "", '+');
}

/* NULL unless the running kernel is the recorded build, and begins at the recorded address. */
static struct kernel_names *open_kernel_names(struct import_host *host)
{
	struct recorded_kernel kernel = recorded_kernel(host);
	struct build_id running = running_kernel_build_id();
	if (!host->same_machine || !running.size || !build_id_equal(&kernel.build_id, &running))
		return NULL;
	struct kernel_names *names = kernel_names_create();
	if (names && (!has_symbol_at(names, kernel.reference_address) ||
		      has_symbol_at(names, kernel.reference_address - 1)))
		kernel_names_destroy(TAKE(names));
	return names;
}

static const char *describe_kernel_address(void *context, uint64_t address)
{
	struct import_host *host = context;
	if (!host->tried_kernel_names)
		host->kernel_names = open_kernel_names(host);
	host->tried_kernel_names = true;
	return host->kernel_names ? kernel_names_describe(host->kernel_names, address) : NULL;
}

static struct error *load_kallsyms(void *context, struct kallsyms **out)
{
	struct import_host *host = context;
	struct recorded_kernel kernel = recorded_kernel(host);
	AUTO(kallsyms_release) struct kallsyms *kallsyms =
		read_running_kernel(host, &kernel) ?: read_cached_kernel(host, &kernel);
	uint64_t address;
	if (!kallsyms || !kernel.reference_address ||
	    !kallsyms_find(kallsyms, kernel.reference, &address))
		return error_create("the recorded kernel's symbols are not here");
	/* Each boot puts the kernel somewhere else, and each module too. */
	if (address != kernel.reference_address || !host->same_machine)
		kallsyms_move_kernel(kallsyms, kernel.reference_address - address);
	*out = TAKE(kallsyms);
	return NULL;
}

/* perf.data does not say when a process began. */
static void learn_origin(void *context, uint32_t pid, struct process_origin *origin)
{
	origin->started_ns = 0;
}

static char *find_cache(void)
{
	const char *folder = getenv("PERF_BUILDID_DIR"), *home = getenv("HOME");
	if (folder && *folder)
		return string_copy(folder);
	return home && *home ? string_format("%s/.debug", home) : NULL;
}

void import_host_init(struct import_host *host, const struct perfdata_machine *machine, int fd,
		      const struct load_options *options)
{
	*host = (struct import_host){
		.host = { .open_object = open_object,
			  .describe_kernel_address = describe_kernel_address,
			  .load_kallsyms = load_kallsyms,
			  .context = host },
		.machine = machine,
		.options = options,
		.cache = find_cache(),
		.debuginfod = debuginfod_create(options->notifier),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	struct stat status;
	if (fstat(fd, &status) == 0)
		host->written_ns = timespec_ns(status.st_mtim);
	struct utsname here;
	if (uname(&here) != 0)
		return;
	host->same_machine = text_equal(machine->hostname, here.nodename) &&
			     machine->arch == arch_from_name(here.machine);
	host->same_kernel_release =
		host->same_machine && text_equal(machine->kernel_release, here.release);
	/* JIT files are named by process id, which means something only until the next boot. */
	uint64_t boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
	if (host->same_kernel_release && host->written_ns >= boot_ns)
		host->host.learn_origin = learn_origin;
}

void import_host_deinit(struct import_host *host)
{
	kernel_names_destroy(host->kernel_names);
	debuginfod_destroy(host->debuginfod);
	pthread_mutex_destroy(&host->lock);
	free(host->cache);
}
