/* The perf method: samples and switches from perf events, and the rest from /proc. */
#include "capture/method.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/privilege.h"
#include "capture/perf/hotplug.h"
#include "capture/perf/idle_time.h"
#include "capture/perf/pacing.h"
#include "capture/perf/pinned_readers.h"
#include "capture/perf/poller.h"
#include "capture/perf/sampling.h"
#include "capture/perf/short_tasks.h"
#include "capture/perf/sizing.h"
#include "capture/perf/system_time.h"
#include "capture/procfs.h"
#include "event/machine.h"

#define DRAIN_INTERVAL_NS (10 * NS_PER_MS)
#define SPARE_DESCRIPTORS 256

struct perf_capture {
	struct method method;
	const struct raw_sink *sink;
	struct capture_options options; /* a shallow copy */
	struct sampling sampling;
	struct perf_feed feeds[ROLE_COUNT];
	struct stream_list streams;
	struct raw_sink ring_sink;
	struct tracker tracker;
	struct poller poller;
	struct pinned_readers *readers; /* NULL unless it samples stacks on one event */
	struct pacing pacing;
	struct hotplug hotplug;
	struct short_tasks short_tasks;
	struct system_time system_time;
	struct idle_time idle_time;
	int epoll_fd, cgroup_fd;
	uint64_t retry_ns;
	bool short_of_locked_memory;
};

static struct perf_capture *perf_of(const struct method *method)
{
	return CONTAINER_OF(method, struct perf_capture, method);
}

static size_t count_named_threads(const struct capture_options *options)
{
	AUTO(vector_deinit) struct id_list tids = { 0 };
	vector_for_each(pid, &options->pids)
		procfs_list_threads(*pid, &tids);
	return tids.count + options->tids.count;
}

/* Each thread that is attached to needs a descriptor for each event on each CPU. */
static bool has_descriptors_for(const struct perf_capture *perf, size_t events)
{
	uint64_t places = (uint64_t)(count_named_threads(&perf->options) + 2) *
			  perf->feeds[ROLE_TASKS].cpus.count;
	rlim_t needed = places * events + SPARE_DESCRIPTORS;
	struct rlimit limit;
	return getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur >= needed ||
	       setrlimit(RLIMIT_NOFILE, &(struct rlimit){ needed, needed }) == 0;
}

static struct error *plan_feeds(struct perf_capture *perf)
{
	struct capture_options *options = &perf->options;
	struct perf_feed *feeds = perf->feeds;
	TRY(capture_list_cpus_to_be(options, &feeds[ROLE_SAMPLES].cpus));
	/* A process may map its code, or wake up, on a CPU other than those that are sampled. */
	const struct capture_options everywhere = { 0 };
	TRY(capture_list_cpus_to_be(&everywhere, &feeds[ROLE_SWITCHES].cpus));
	TRY(capture_list_cpus_to_be(&everywhere, &feeds[ROLE_TASKS].cpus));
	if (feeds[ROLE_SAMPLES].cpus.count < feeds[ROLE_TASKS].cpus.count)
		options->no_waits = true;

	TRY(sampling_init(&perf->sampling, options, &feeds[ROLE_SAMPLES].events));
	feeds[ROLE_SAMPLES].tracepoint_filter = options->tracepoint_filter;
	/* An event or a rate that the user chose is kept. */
	if (!capture_watches_others(options) && !options->events.count && !options->frequency &&
	    !options->period && !options->idle)
		short_tasks_init(&perf->short_tasks, &feeds[ROLE_SAMPLES]);
	event_raise_file_limit();
	if (options->no_waits) {
		perf_feed_add_side_band(&feeds[ROLE_TASKS], FEED_TASKS);
	} else if (has_descriptors_for(perf, feeds[ROLE_SAMPLES].events.count + 2)) {
		perf_feed_add_side_band(&feeds[ROLE_TASKS], FEED_TASKS);
		perf_feed_add_side_band(&feeds[ROLE_SWITCHES], FEED_SWITCHES);
	} else {
		perf_feed_add_side_band(&feeds[ROLE_SWITCHES], FEED_TASKS | FEED_SWITCHES);
	}
	return NULL;
}

static struct error *map_feeds(struct perf_capture *perf)
{
	TRY(sizing_map_feeds(perf->feeds, perf->sampling.bytes_per_second, &perf->ring_sink,
			     &perf->short_of_locked_memory));
	vector_for_each(layout, &perf->feeds[ROLE_SAMPLES].decoder.layouts)
		layout->tracepoint = perf->sampling.formats.items[layout->event];
	perf->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (perf->epoll_fd < 0)
		return error_from_errno(errno, "waiting on the ring buffers");
	for (int role = 0; role < ROLE_COUNT; role++)
		TRY(perf_feed_join(&perf->feeds[role], &perf->streams, perf->epoll_fd));
	const struct perf_feed *samples = &perf->feeds[ROLE_SAMPLES];
	if (samples->events.id_count == 1 && !event_is_tracepoint(samples->events.items))
		perf->readers = pinned_readers_create(perf->options.frame_programs, samples,
						      perf->epoll_fd);
	return NULL;
}

/* Whether we may watch this thread, or with -1 everything. One that is gone is no refusal. */
static struct error *check_access(const struct perf_capture *perf, pid_t tid, bool cgroup)
{
	const struct perf_feed *feed = &perf->feeds[ROLE_SAMPLES];
	struct event event = feed->events.items[0];
	uint32_t cpu = event.cpus.count ? event.cpus.items[0] : feed->cpus.items[0];
	AUTO(fd_close) int fd = -1;
	AUTO(error_release) struct error *err =
		event_open(&event, (struct event_place){ tid, (int)cpu, -1, cgroup }, &fd);
	/* The kernel gives cgroups their perf controller only once any controller is enabled. */
	if (err && cgroup && err->errnum == ENOENT)
		return error_advise(error_create("cgroup %s has no perf_event controller",
						 perf->options.cgroup),
				    "run: echo +pids | %stee /sys/fs/cgroup/cgroup.subtree_control",
				    privilege_sudo());
	return err && err->errnum != ESRCH ? TAKE(err) : NULL;
}

static struct error *check_scope(struct perf_capture *perf)
{
	const struct capture_options *options = &perf->options;
	vector_for_each(pid, &options->pids)
		TRY(check_access(perf, (pid_t)*pid, false));
	vector_for_each(tid, &options->tids)
		TRY(check_access(perf, (pid_t)*tid, false));
	if (!capture_is_system_wide(options))
		return NULL;
	if (options->cgroup)
		TRY(capture_open_cgroup(options, &perf->cgroup_fd));
	return check_access(perf, perf->cgroup_fd, options->cgroup);
}

static void perf_destroy(struct method *method)
{
	struct perf_capture *perf = perf_of(method);
	pinned_readers_destroy(perf->readers);
	for (int role = 0; role < ROLE_COUNT; role++)
		perf_feed_deinit(&perf->feeds[role]);
	sampling_deinit(&perf->sampling);
	vector_deinit(&perf->streams);
	poller_deinit(&perf->poller);
	pacing_deinit(&perf->pacing);
	hotplug_deinit(&perf->hotplug);
	tracker_deinit(&perf->tracker);
	fd_close(&perf->epoll_fd);
	fd_close(&perf->cgroup_fd);
	free(perf);
}

static struct error *set_up(struct perf_capture *perf)
{
	TRY(plan_feeds(perf));
	TRY(check_scope(perf));
	TRY(map_feeds(perf));
	const struct capture_options *options = &perf->options;
	perf->method.source = (struct raw_source){
		.method = "perf",
		.loses_privileged = true,
		.events = perf->sampling.types.items,
		.event_count = perf->sampling.types.count,
		.stacks = options->call_graph != CALL_GRAPH_NONE,
		.switches = !options->no_waits,
		.kernel_hidden = perf->sampling.kernel_hidden,
		.attached = capture_is_attached(options),
		.system_wide = capture_is_system_wide(options),
		.clock_per_thread = !capture_is_system_wide(options),
	};
	if (!perf->method.source.attached && !perf->method.source.system_wide)
		perf->method.stagger_ns = perf->sampling.clock_period_ns;
	return NULL;
}

static void deliver_from_rings(void *context, const struct raw_event *event)
{
	struct perf_capture *perf = context;
	struct perf_feed *feed = &perf->feeds[ROLE_SAMPLES];
	struct raw_event weighed = *event;
	if (event->kind == RAW_SAMPLE)
		weighed.sample.period = dither_weigh(&feed->dither, feed->decoder.sample_id,
						     event->sample.period, event->time_ns);
	pacing_observe(&perf->pacing, &weighed);
	short_tasks_observe(&perf->short_tasks, &weighed, feed);
	if (pinned_readers_filter(perf->readers, &weighed))
		tracker_deliver(&perf->tracker, &weighed);
}

static struct error *perf_create(const struct capture_options *options, const struct raw_sink *sink,
				 struct method **out)
{
	struct perf_capture *perf = NEW(struct perf_capture);
	perf->options = *options;
	perf->sink = sink;
	perf->epoll_fd = perf->cgroup_fd = -1;
	perf->pacing.reads_processes = true;
	perf->ring_sink = (struct raw_sink){ deliver_from_rings, perf };
	tracker_init(&perf->tracker, &perf->options, sink, &perf->feeds[ROLE_SAMPLES].decoder);
	poller_init(&perf->poller, &perf->tracker, &perf->streams);
	struct error *err = set_up(perf);
	if (err)
		perf_destroy(&perf->method);
	else
		*out = &perf->method;
	return err;
}

/* Samples come last, so that none precedes the records that explain it. */
static struct error *open_feeds(struct perf_capture *perf, struct perf_scope scope)
{
	TRY(perf_feed_open(&perf->feeds[ROLE_TASKS], scope));
	TRY(perf_feed_open(&perf->feeds[ROLE_SWITCHES], scope));
	/* The child uses up part of the first period before its exec: see capture_stagger_ns(). */
	scope.from_exec = false;
	return perf_feed_open(&perf->feeds[ROLE_SAMPLES], scope);
}

static void close_feeds(struct perf_capture *perf)
{
	for (int role = 0; role < ROLE_COUNT; role++)
		perf_feed_close(&perf->feeds[role]);
}

static enum perf_heirs heirs_of_process(const struct capture_options *options)
{
	return options->no_children ? HEIRS_THREADS : HEIRS_ALL;
}

static struct error *attach_thread(struct perf_capture *perf, uint32_t pid, uint32_t tid,
				   enum perf_heirs heirs)
{
	uint64_t before_ns = streams_catch_up(&perf->streams);
	struct error *err =
		open_feeds(perf, (struct perf_scope){ .pid = (pid_t)tid, .heirs = heirs });
	if (err && err->errnum != ESRCH)
		return error_wrap(err, "attaching to %" PRIu32, pid);
	if (error_discard(err))
		return NULL;
	/* Its state is read after the events are open, so that no change of it can be missed. */
	struct tracked *thread = tracker_find(&perf->tracker, tid);
	if (!thread)
		thread = tracker_adopt(&perf->tracker, pid, tid, before_ns);
	if (thread) {
		thread->alone = heirs == HEIRS_NONE;
		tracker_set_named(&perf->tracker, thread);
	}
	return NULL;
}

/*
 * A thread that is born meanwhile inherits the events that its parent has by then: none, some or
 * all. So each gets its own, and the tracker drops what then comes twice.
 */
static struct error *attach_member(void *context, uint32_t pid, uint32_t tid, bool late)
{
	struct perf_capture *perf = context;
	perf->tracker.overlaps |= late;
	return attach_thread(perf, pid, tid, heirs_of_process(&perf->options));
}

static struct error *attach_process(struct perf_capture *perf, uint32_t pid,
				    struct index_map *attached)
{
	procfs_deliver_maps(pid, streams_catch_up(&perf->streams), perf->sink);
	TRY(capture_visit_threads(pid, attached, attach_member, perf));
	/* Again, for what a thread mapped before its turn came. */
	uint64_t now_ns = streams_catch_up(&perf->streams);
	procfs_deliver_maps(pid, now_ns, perf->sink);
	procfs_deliver_command(pid, now_ns, perf->sink);
	return NULL;
}

static struct error *attach(struct perf_capture *perf)
{
	AUTO(index_map_deinit) struct index_map attached = { 0 };
	vector_for_each(pid, &perf->options.pids)
		TRY(attach_process(perf, *pid, &attached));
	vector_for_each(tid, &perf->options.tids) {
		bool is_new;
		index_map_insert(&attached, *tid, &is_new);
		uint32_t pid = procfs_process_of(*tid);
		if (!is_new || !pid)
			continue;
		uint64_t now_ns = streams_catch_up(&perf->streams);
		procfs_deliver_maps(pid, now_ns, perf->sink);
		procfs_deliver_command(pid, now_ns, perf->sink);
		TRY(attach_thread(perf, pid, *tid, HEIRS_NONE));
	}
	return NULL;
}

static struct perf_scope scope_of_cpus(const struct perf_capture *perf)
{
	return (struct perf_scope){ .pid = perf->cgroup_fd, .cgroup = perf->cgroup_fd >= 0 };
}

static struct error *renew_cpu(void *context, uint32_t cpu)
{
	struct perf_capture *perf = context;
	TRY(perf_feed_renew(&perf->feeds[ROLE_TASKS], scope_of_cpus(perf), cpu));
	TRY(perf_feed_renew(&perf->feeds[ROLE_SWITCHES], scope_of_cpus(perf), cpu));
	return perf_feed_renew(&perf->feeds[ROLE_SAMPLES], scope_of_cpus(perf), cpu);
}

/* A process that is heard from before its turn is adopted then, by the tracker. */
static struct error *watch_everything(struct perf_capture *perf)
{
	hotplug_init(&perf->hotplug, &perf->feeds[ROLE_TASKS].cpus);
	TRY(open_feeds(perf, scope_of_cpus(perf)));
	if (perf->options.no_waits)
		return NULL;
	AUTO(vector_deinit) struct id_list pids = { 0 };
	if (perf->cgroup_fd >= 0)
		capture_list_cgroup(perf->cgroup_fd, &pids);
	else
		procfs_list_processes(&pids);
	vector_for_each(pid, &pids)
		tracker_adopt_process(&perf->tracker, *pid, streams_catch_up(&perf->streams));
	return NULL;
}

static void tell_kernel_accounts(struct perf_capture *perf)
{
	idle_time_deliver(&perf->idle_time, &perf->options, perf->sink);
	if (!perf->method.source.kernel_hidden)
		return;
	AUTO(index_map_deinit) struct index_map pids = { 0 };
	map_for_each(tracked_map, entry, &perf->tracker.threads)
		index_map_insert(&pids, entry->value.pid, NULL);
	system_time_deliver(&perf->system_time, &pids, &perf->options, perf->sink);
}

static struct error *perf_start(struct method *method)
{
	struct perf_capture *perf = perf_of(method);
	sampling_note_stand_in(&perf->sampling, perf->sink);
	if (!method->source.attached && !method->source.system_wide)
		return NULL;
	if (!method->source.kernel_hidden)
		procfs_deliver_modules(clock_now_ns(), perf->sink);
	TRY(method->source.attached ? attach(perf) : watch_everything(perf));
	poller_sweep(&perf->poller);
	tell_kernel_accounts(perf);
	return NULL;
}

static struct error *perf_watch(struct method *method, pid_t child)
{
	struct perf_capture *perf = perf_of(method);
	/* What an earlier run left running is no part of this one. */
	close_feeds(perf);
	uint64_t now_ns = streams_catch_up(&perf->streams);
	for (int role = 0; role < ROLE_COUNT; role++)
		dither_deinit(&perf->feeds[role].dither);
	AUTO(vector_deinit) struct id_list left = { 0 };
	tracker_list(&perf->tracker, &left);
	vector_for_each(tid, &left)
		tracker_drop(&perf->tracker, *tid, now_ns);

	tracker_expect(&perf->tracker, (uint32_t)child);
	short_tasks_reset(&perf->short_tasks);
	perf->system_time = (struct system_time){ (uint32_t)child };
	perf->tracker.last_block_ns = now_ns;
	perf->poller.next_ns = now_ns;
	struct perf_scope scope = { child, .from_exec = true,
				    .heirs = heirs_of_process(&perf->options) };
	return open_feeds(perf, scope);
}

static bool perf_is_idle(const struct method *method)
{
	return !perf_of(method)->tracker.named_count;
}

/* No record tells of what a thread that is not watched maps, and a lost one tells of nothing. */
static void reread_maps(struct perf_capture *perf, bool all)
{
	AUTO(index_map_deinit) struct index_map pids = { 0 };
	map_for_each(tracked_map, entry, &perf->tracker.threads)
		if ((all || entry->value.alone) && !entry->value.before_exec)
			index_map_insert(&pids, entry->value.pid, NULL);
	map_for_each(index_map, entry, &pids)
		procfs_deliver_maps((uint32_t)entry->key, streams_catch_up(&perf->streams),
				    perf->sink);
}

static void perf_sync(struct method *method)
{
	struct perf_capture *perf = perf_of(method);
	streams_catch_up(&perf->streams);
	bool lost = perf->tracker.records_lost;
	if (lost || perf->options.tids.count)
		reread_maps(perf, lost);
	poller_sweep(&perf->poller);
	tell_kernel_accounts(perf);
	perf->tracker.records_lost &= !lost;
	sampling_note_limits(&perf->sampling, perf->feeds[ROLE_SAMPLES].decoder.throttles,
			     perf->sink);
}

static struct error *perf_step(struct method *method, uint64_t deadline_ns, int wake_fd,
			       bool *woken)
{
	struct perf_capture *perf = perf_of(method);
	bool polls = method->source.switches;
	uint64_t due_ns = polls ? perf->poller.next_ns : clock_now_ns() + DRAIN_INTERVAL_NS;
	pacing_decide(&perf->pacing, clock_now_ns());
	*woken = pacing_poll(&perf->pacing, perf->epoll_fd, wake_fd,
			     MIN(deadline_ns, MIN(due_ns, perf->retry_ns)));
	pinned_readers_acknowledge(perf->readers);
	uint64_t now_ns = streams_catch_up(&perf->streams);
	perf->retry_ns = tracker_retry_commands(&perf->tracker, now_ns);
	if (polls && now_ns >= due_ns)
		poller_poll(&perf->poller);
	if (hotplug_poll(&perf->hotplug, perf->sink, renew_cpu, perf)) {
		perf->tracker.records_lost = true;
		perf_sync(method);
	}
	return NULL;
}

static void perf_stop(struct method *method)
{
	struct perf_capture *perf = perf_of(method);
	uint64_t now_ns = streams_catch_up(&perf->streams);
	close_feeds(perf);
	const struct perf_feed *feeds = perf->feeds;
	struct raw_event event = raw_event_at(RAW_LOST, 0, 0, now_ns);
	event.lost.samples = perf_feed_untold_losses(&feeds[ROLE_SAMPLES]);
	event.lost.records = perf_feed_untold_losses(&feeds[ROLE_SWITCHES]) +
			     perf_feed_untold_losses(&feeds[ROLE_TASKS]);
	if (event.lost.samples || event.lost.records)
		raw_deliver(perf->sink, &event);
	uint64_t lost_samples = MAX(feeds[ROLE_SAMPLES].lost, feeds[ROLE_SAMPLES].decoder.lost);
	if (lost_samples && perf->short_of_locked_memory)
		capture_note(
			perf->sink, "lost-samples",
			"%s samples were lost from buffers that the limit on locked memory kept "
			"small. Raise `ulimit -l`, or lower the rate with -F.",
			format_count(lost_samples).text);
}

const struct method_ops perf_method = {
	.id = CAPTURE_PERF,
	.create = perf_create,
	.destroy = perf_destroy,
	.start = perf_start,
	.watch = perf_watch,
	.step = perf_step,
	.is_idle = perf_is_idle,
	.sync = perf_sync,
	.stop = perf_stop,
};
