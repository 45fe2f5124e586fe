#include "capture/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>

#include "base/clock.h"
#include "base/file.h"
#include "capture/frames/programs.h"
#include "capture/heap/source.h"
#include "capture/method.h"
#include "capture/priority.h"
#include "capture/procfs.h"
#include "capture/region/tagger.h"
#include "capture/target.h"
#include "config.h"
#include "event/cpus.h"

#define REAP_INTERVAL_NS (20 * NS_PER_MS)
#define ATTACH_PASSES 4

/* Best first. */
static const struct method_ops *const methods[] = {
#if HAVE_BPF
	&bpf_method,
#endif
	&perf_method,
	&timer_method,
};

struct capture {
	struct capture_options
		*options; /* a shallow copy, whose own `pids` has the descendants too */
	const struct id_list *named_pids;
	struct raw_sink sink;
	struct region_tagger *regions;
	struct heap_source *heap; /* or NULL */
	const struct method_ops *ops;
	struct method *method;
	struct error *refusal; /* why the method before this one could not be used */
	struct priority priority;
	pid_t child;
	uint64_t reap_at_ns;
	bool running;
};

static struct error *check_named_tasks(const struct capture_options *options)
{
	vector_for_each(pid, &options->pids) {
		uint32_t process = procfs_process_of(*pid);
		if (!process)
			return error_create("there is no process %" PRIu32, *pid);
		if (process != *pid)
			return error_advise(
				error_create("%" PRIu32 " is a thread, not a process", *pid),
				"use -t %" PRIu32 " for the thread, or -p %" PRIu32
				" for its process",
				*pid, process);
	}
	vector_for_each(tid, &options->tids)
		if (!procfs_process_of(*tid))
			return error_create("there is no thread %" PRIu32, *tid);
	return NULL;
}

/* Those that are another user's, as under sudo, must not keep the rest from being watched. */
static void add_descendants(const struct capture_options *options, struct id_list *out)
{
	AUTO(vector_deinit) struct id_list family = { 0 };
	vector_for_each(pid, &options->pids)
		vector_push(&family, *pid);
	if (!options->no_children)
		procfs_add_descendants(&family, SIZE_MAX);
	for (size_t i = 0; i < family.count; i++) {
		uint32_t pid = family.items[i];
		struct procfs_stat stat;
		if (i < options->pids.count ||
		    (pid != (uint32_t)getpid() && procfs_read_stat(pid, pid, &stat) &&
		     stat.stack_start && stat.parent_pid != (uint32_t)getpid()))
			vector_push(out, pid);
	}
}

static bool is_any_alive(const struct id_list *pids)
{
	struct procfs_stat stat;
	vector_for_each(pid, pids)
		if (procfs_read_stat(*pid, *pid, &stat) &&
		    (!procfs_stat_is_dead(&stat) || stat.thread_count > 1))
			return true;
	return false;
}

static struct error *choose_method(struct capture *capture, const struct raw_sink *sink)
{
	const struct capture_options *options = capture->options;
	bool named = options->method != CAPTURE_AUTO;
	for (size_t i = 0; i < ARRAY_SIZE(methods); i++) {
		const struct method_ops *ops = methods[i];
		if (named && ops->id != options->method)
			continue;
		struct error *err = ops->create(options, sink, &capture->method);
		if (!err) {
			capture->ops = ops;
			capture->method->source.frame_programs = options->frame_programs;
			return NULL;
		}
		frame_programs_listen(options->frame_programs, NULL, NULL);
		/* Where the last resort fails too, what would allow perf events is the better
		 * advice. */
		if (!named && ops->id == CAPTURE_TIMER) {
			error_destroy(err);
			break;
		}
		if (err->usage)
			return err;
		error_destroy(capture->refusal);
		capture->refusal = err;
	}
	if (capture->refusal)
		return TAKE(capture->refusal);
	return error_advise(error_create("this build of hotwait leaves that capture method out"),
			    "use --capture auto");
}

struct error *capture_create(const struct capture_options *options, const struct raw_sink *sink,
			     struct capture **out)
{
	TRY(check_named_tasks(options));
	AUTO(capture_release) struct capture *capture = NEW(struct capture);
	capture->options = mem_copy(options, sizeof(*options));
	capture->options->frame_programs = frame_programs_create();
	capture->named_pids = &options->pids;
	capture->options->pids = (struct id_list){ 0 };
	add_descendants(options, &capture->options->pids);
	capture->sink = *sink;
	capture->regions = region_tagger_create(&capture->sink);
	const struct raw_sink *input = region_tagger_sink(capture->regions);
	if (options->heap)
		TRY(heap_source_create(capture->options, input,
				       region_tagger_environment(capture->regions),
				       &capture->heap));
	TRY(choose_method(capture, capture->heap ? heap_source_sink(capture->heap) : input));
	capture->method->source.heap = options->heap;
	if (capture->heap)
		heap_source_start(capture->heap, &capture->method->source);
	*out = TAKE(capture);
	return NULL;
}

void capture_destroy(struct capture *capture)
{
	if (!capture)
		return;
	if (capture->ops)
		capture->ops->destroy(capture->method);
	heap_source_destroy(capture->heap);
	region_tagger_destroy(capture->regions);
	vector_deinit(&capture->options->pids);
	priority_restore(&capture->priority);
	error_destroy(capture->refusal);
	frame_programs_destroy(capture->options->frame_programs);
	free(capture->options);
	free(capture);
}

const struct raw_source *capture_source(const struct capture *capture)
{
	return &capture->method->source;
}

uint64_t capture_stagger_ns(const struct capture *capture)
{
	return capture->method->stagger_ns;
}

char *const *capture_environment(const struct capture *capture, const char *command)
{
	char *const *with_shim =
		capture->heap ? heap_source_environment(capture->heap, command) : NULL;
	return with_shim ?: region_tagger_environment(capture->regions);
}

struct error *capture_start(struct capture *capture)
{
	const struct error *refusal = capture->refusal;
	if (refusal && capture->ops->id == CAPTURE_TIMER)
		capture_note(
			&capture->sink, "timer-fallback",
			"Sampled with a timer, which briefly stops the program and only estimates "
			"its waits, because %s.%s%s",
			refusal->message, refusal->remedy ? " To allow them: " : "",
			refusal->remedy ? refusal->remedy : "");
	else if (refusal && refusal->errnum == EDEADLK)
		capture_note(&capture->sink, "bpf-unsafe",
			     "Recorded with perf events, which do not see who ends a wait, because "
			     "%s. For BPF, %s",
			     refusal->message, refusal->remedy);
	priority_raise(&capture->priority);
	TRY(capture->ops->start(capture->method));
	capture->running = true;
	return NULL;
}

struct error *capture_watch(struct capture *capture, pid_t child)
{
	capture->child = child;
	if (capture->heap)
		heap_source_watch(capture->heap, child);
	if (capture_is_attached(capture->options) || capture_is_system_wide(capture->options))
		return NULL;
	return capture->ops->watch(capture->method, child);
}

struct error *capture_run(struct capture *capture, uint64_t deadline_ns, int wake_fd)
{
	for (bool woken = false; !woken && !capture_is_idle(capture);) {
		uint64_t until_ns = deadline_ns;
		if (capture->child) {
			uint64_t collect_at_ns = region_tagger_collect(capture->regions);
			until_ns = MIN(until_ns, MIN(capture->reap_at_ns, collect_at_ns));
		}
		uint64_t began_ns = clock_now_ns();
		if (capture->heap)
			until_ns = MIN(until_ns, began_ns + HEAP_COLLECT_INTERVAL_NS);
		TRY(capture->ops->step(capture->method, until_ns, wake_fd, &woken));
		if (capture->heap)
			heap_source_collect(capture->heap, began_ns, false);
		uint64_t now_ns = clock_now_ns();
		if (capture->child && now_ns >= capture->reap_at_ns) {
			target_reap_orphans(capture->child);
			capture->reap_at_ns = now_ns + REAP_INTERVAL_NS;
		}
		if (now_ns >= deadline_ns)
			break;
	}
	return NULL;
}

bool capture_is_idle(const struct capture *capture)
{
	const struct capture_options *options = capture->options;
	if (options->pids.count > capture->named_pids->count && !options->tids.count &&
	    !is_any_alive(capture->named_pids))
		return true;
	return capture_is_attached(options) && capture->ops->is_idle(capture->method);
}

void capture_sync(struct capture *capture)
{
	uint64_t began_ns = clock_now_ns();
	if (capture->running)
		capture->ops->sync(capture->method);
	if (capture->running && capture->heap)
		heap_source_collect(capture->heap, began_ns, true);
}

void capture_stop(struct capture *capture)
{
	capture_sync(capture);
	if (capture->running) {
		if (capture->heap)
			heap_source_stop(capture->heap);
		capture->ops->stop(capture->method);
		region_tagger_finish(capture->regions);
	}
	capture->running = false;
	priority_restore(&capture->priority);
}

bool capture_poll(int fd, int wake_fd, uint64_t deadline_ns)
{
	struct pollfd fds[] = { { .fd = wake_fd, .events = POLLIN },
				{ .fd = fd, .events = POLLIN } };
	uint64_t wait_ns = elapsed_ns(clock_now_ns(), deadline_ns);
	struct timespec timeout = timespec_from_ns(MIN(wait_ns, 3600 * NS_PER_S));
	return ppoll(fds, ARRAY_SIZE(fds), &timeout, NULL) > 0 && fds[0].revents;
}

struct error *capture_list_cpus(const struct capture_options *options, struct id_list *out)
{
	AUTO(vector_deinit) struct cpu_list online = { 0 };
	cpu_list_online(&online);
	vector_for_each(cpu, &options->cpus)
		if (!cpu_list_has(&online, *cpu))
			return error_advise(error_usage("CPU %" PRIu32 " is not online", *cpu),
					    "see /sys/devices/system/cpu/online");
	const struct cpu_list named = { options->cpus.items, options->cpus.count };
	vector_for_each(cpu, &online)
		if (!named.count || cpu_list_has(&named, *cpu))
			vector_push(out, *cpu);
	return NULL;
}

struct error *capture_list_cpus_to_be(const struct capture_options *options, struct id_list *out)
{
	AUTO(vector_deinit) struct cpu_list dormant = { 0 };
	if (!options->cpus.count)
		cpu_list_dormant(&dormant);
	TRY(capture_list_cpus(options, out));
	/* One may have come online in between. */
	vector_for_each(cpu, &dormant)
		if (!cpu_list_has(&(struct cpu_list){ out->items, out->count }, *cpu))
			vector_push(out, *cpu);
	return NULL;
}

struct error *capture_open_cgroup(const struct capture_options *options, int *fd)
{
	/* Version 1 has a tree for perf alone. Last, the name may be the whole path. */
	static const char *const roots[] = { "/sys/fs/cgroup/perf_event/", "/sys/fs/cgroup/",
					     "/sys/fs/cgroup/unified/", "" };
	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		AUTO(mem_free) char *path = string_format("%s%s", roots[i], options->cgroup);
		AUTO(fd_close) int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		if (folder >= 0 && faccessat(folder, "cgroup.procs", F_OK, 0) == 0) {
			*fd = TAKE_FD(folder);
			return NULL;
		}
	}
	return error_advise(
		error_usage("there is no cgroup %s", options->cgroup),
		"name a folder under /sys/fs/cgroup; /proc/PID/cgroup shows a process's");
}

void capture_list_cgroup(int fd, struct id_list *pids)
{
	AUTO(text_list_deinit) struct text_list folders = { 0 };
	vector_push(&folders, string_format("/proc/self/fd/%d", fd));
	for (size_t i = 0; i < folders.count; i++) {
		const char *folder = folders.items[i];
		AUTO(mem_free) char *members = string_format("%s/cgroup.procs", folder);
		procfs_read_ids(members, pids);
		AUTO(dir_close) DIR *dir = opendir(folder);
		for (const struct dirent *entry; dir && (entry = readdir(dir));)
			if (entry->d_type == DT_DIR && entry->d_name[0] != '.')
				vector_push(&folders,
					    string_format("%s/%s", folder, entry->d_name));
	}
}

struct error *capture_visit_threads(uint32_t pid, struct index_map *visited,
				    struct error *(*visit)(void *context, uint32_t pid,
							   uint32_t tid, bool late),
				    void *context)
{
	bool found = true;
	for (int pass = 0; found && pass < ATTACH_PASSES; pass++) {
		AUTO(vector_deinit) struct id_list tids = { 0 };
		procfs_list_threads(pid, &tids);
		found = false;
		vector_for_each(tid, &tids) {
			bool is_new;
			index_map_insert(visited, *tid, &is_new);
			found |= is_new;
			if (is_new)
				TRY(visit(context, pid, *tid, pass > 0));
		}
	}
	return NULL;
}

void capture_note(const struct raw_sink *sink, const char *id, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO(mem_free) char *text = string_vformat(format, args);
	va_end(args);
	struct raw_event event = raw_event_at(RAW_NOTE, 0, 0, clock_now_ns());
	event.note = (struct raw_note){ id, text };
	raw_deliver(sink, &event);
}
