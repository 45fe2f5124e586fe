/*
 * The bpf capture method. BPF programs keep an account for each watched thread, and write samples,
 * waits, forks and exits to one ring; perf's side-band events add mappings and names.
 */
#include <errno.h>
#include <linux/magic.h>
#include <sys/epoll.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "capture/bpf/feeds.h"
#include "capture/bpf/ring.h"
#include "capture/frames/programs.h"
#include "capture/method.h"
#include "capture/perf/idle_time.h"
#include "capture/perf/pacing.h"
#include "capture/perf/system_time.h"
#include "capture/procfs.h"

#define MIB (UINT64_C(1) << 20)
#define MIN_RING_BYTES (16 * MIB)
#define MAX_RING_BYTES (128 * MIB)
#define RING_BYTES_PER_CPU MIB
#define DEFAULT_STACK_LIMIT (512 * 1024)

#define DRAIN_INTERVAL_NS (20 * NS_PER_MS)
#define DRAIN_SLICE_NS NS_PER_MS
/* A thread tells of its exit as it leaves the CPU, which may be after its parent has heard. */
#define EXIT_PATIENCE_NS (100 * NS_PER_MS)
#define EXIT_POLL_NS (200 * NS_PER_US)
#define PREVIEW_INTERVAL_NS (40 * NS_PER_MS)
/* A sweep visits every task of the machine, so this many times its cost passes before the next. */
#define PREVIEW_REST_FACTOR 50

struct bpf_method {
	struct method method;
	struct watch_settings settings;
	struct feeds feeds;
	struct programs *programs;
	struct translator translator;
	struct record_ring ring;
	struct raw_sink side_band_sink;
	struct pacing pacing;
	struct stream_list streams;
	uint64_t drained_ns, next_preview_ns;
	struct raw_lost lost; /* as delivered so far */
	struct system_time system_time;
	struct idle_time idle_time;
	int poll_fd, cgroup_fd;
	bool programs_wake; /* they wake us for mappings, in place of the side band */
};

static struct bpf_method *bpf_of(const struct method *method)
{
	return CONTAINER_OF(method, struct bpf_method, method);
}

static struct watch_settings choose_settings(const struct capture_options *options)
{
	struct watch_settings settings = {
		.ring_size = MIN_RING_BYTES,
		.stack_limit = options->stack_size ?: DEFAULT_STACK_LIMIT,
		.stack_mode = STACK_MODE_BYTES,
		.follow_threads = options->pids.count || !options->tids.count,
		/* What a thread does on some of the CPUs does not add up to its life. */
		.totals = !options->cpus.count,
	};
	settings.follow_processes = settings.follow_threads && !options->no_children;
	settings.waits = settings.totals && !options->no_waits;

	uint64_t wanted_bytes = RING_BYTES_PER_CPU * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
	while (settings.ring_size < MIN(wanted_bytes, MAX_RING_BYTES))
		settings.ring_size *= 2;
	if (options->call_graph == CALL_GRAPH_NONE)
		settings.stack_mode = STACK_MODE_NONE;
	else if (options->call_graph == CALL_GRAPH_FP)
		settings.stack_mode = STACK_MODE_CHAIN;
	if (capture_is_attached(options))
		settings.scope = SCOPE_NAMED;
	else if (capture_is_system_wide(options))
		settings.scope = options->cgroup ? SCOPE_CGROUP : SCOPE_EVERYTHING;
	return settings;
}

/* A cgroup's id is the inode of its folder. */
static struct error *open_cgroup(const struct capture_options *options, int *fd, uint64_t *id)
{
	TRY(capture_open_cgroup(options, fd));
	struct statfs system;
	struct stat folder;
	if (fstatfs(*fd, &system) != 0 || system.f_type != CGROUP2_SUPER_MAGIC ||
	    fstat(*fd, &folder) != 0)
		return error_advise(
			error_create("%s: the bpf method needs cgroup version 2", options->cgroup),
			"use --capture perf");
	*id = folder.st_ino;
	return NULL;
}

static void deliver_side_band(void *context, const struct raw_event *event)
{
	struct bpf_method *bpf = context;
	if (!bpf->programs_wake || event->kind == RAW_MAP)
		pacing_observe(&bpf->pacing, event);
	struct raw_sink translated = translator_side_band_sink(&bpf->translator);
	raw_deliver(&translated, event);
}

static struct error *open_streams(struct bpf_method *bpf, const struct capture_options *options)
{
	int ring_fd = programs_ring_fd(bpf->programs);
	TRY(record_ring_init(&bpf->ring, ring_fd, bpf->settings.ring_size, &bpf->translator));
	vector_push(&bpf->streams, &bpf->ring.stream);
	/* The BPF ring is readable whenever it is not empty, which is nearly always. */
	struct epoll_event on_wakeup = { .events = EPOLLIN | EPOLLET };
	bpf->poll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (bpf->poll_fd < 0 || epoll_ctl(bpf->poll_fd, EPOLL_CTL_ADD, ring_fd, &on_wakeup) != 0)
		return error_from_errno(errno, "waiting on the BPF ring");

	bpf->side_band_sink = (struct raw_sink){ deliver_side_band, bpf };
	/*
	 * Each mapping must wake us, as the files of a short process are best opened while it
	 * lives. With -t, threads that the programs do not watch may map them.
	 */
	bpf->programs_wake = programs_see_mappings(bpf->programs) && !options->tids.count;
	programs_wake_at_mappings(bpf->programs, bpf->programs_wake);
	TRY(feeds_map_side_band(&bpf->feeds, options, !bpf->programs_wake, &bpf->side_band_sink));
	/* The kernel rouses whoever polls these rings at every exit, whatever they hold. */
	return perf_feed_join(&bpf->feeds.side_band, &bpf->streams,
			      bpf->programs_wake ? -1 : bpf->poll_fd);
}

static void bpf_method_destroy(struct bpf_method *bpf)
{
	if (!bpf)
		return;
	fd_close(&bpf->poll_fd);
	fd_close(&bpf->cgroup_fd);
	vector_deinit(&bpf->streams);
	pacing_deinit(&bpf->pacing);
	record_ring_deinit(&bpf->ring);
	translator_deinit(&bpf->translator);
	programs_destroy(bpf->programs);
	feeds_deinit(&bpf->feeds);
	free(bpf);
}
DEFINE_RELEASE(bpf_method)

static struct error *create(const struct capture_options *options, const struct raw_sink *sink,
			    struct method **out)
{
	AUTO(bpf_method_release) struct bpf_method *bpf = NEW(struct bpf_method);
	bpf->poll_fd = bpf->cgroup_fd = -1;
	bpf->settings = choose_settings(options);
	bpf->translator = (struct translator){ options, &bpf->settings, sink, &bpf->feeds.dither };
	if (bpf->settings.scope == SCOPE_CGROUP)
		TRY(open_cgroup(options, &bpf->cgroup_fd, &bpf->settings.cgroup_id));

	TRY(programs_create(bpf->settings, options, &bpf->programs));
	TRY(feeds_open_samplers(&bpf->feeds, options));
	TRY(open_streams(bpf, options));
	TRY(feeds_follow_named(&bpf->feeds, options, bpf->cgroup_fd));
	bpf->method.source = (struct raw_source){
		.method = "bpf",
		.events = bpf->feeds.sampling.types.items,
		.event_count = bpf->feeds.sampling.types.count,
		.stacks = bpf->settings.stack_mode != STACK_MODE_NONE,
		.waits = bpf->settings.waits,
		.deep_stacks = true,
		.counts_switches = bpf->settings.waits,
		.wakers = bpf->settings.waits,
		.kernel_hidden = bpf->feeds.sampling.kernel_hidden,
		.attached = capture_is_attached(options),
		.system_wide = capture_is_system_wide(options),
	};
	*out = &TAKE(bpf)->method;
	return NULL;
}

static void destroy(struct method *method)
{
	bpf_method_destroy(bpf_of(method));
}

/* A short process may be gone, with its files, before all that came earlier has been unwound. */
static uint64_t catch_up(struct bpf_method *bpf)
{
	uint64_t now_ns = clock_now_ns();
	bpf->drained_ns = MAX(bpf->drained_ns, elapsed_ns(2 * DRAIN_INTERVAL_NS, now_ns));
	do {
		vector_for_each(ring, &bpf->feeds.side_band.rings)
			perf_ring_preview_maps(ring, bpf->translator.sink);
		bpf->drained_ns = MIN(bpf->drained_ns + DRAIN_SLICE_NS, now_ns);
		streams_merge(&bpf->streams, bpf->drained_ns);
	} while (bpf->drained_ns < now_ns);
	return now_ns;
}

static void drain(void *context)
{
	struct bpf_method *bpf = context;
	uint64_t now_ns = catch_up(bpf);

	struct raw_lost lost = programs_lost(bpf->programs);
	struct raw_event event = raw_event_at(RAW_LOST, 0, 0, now_ns);
	event.lost = (struct raw_lost){ lost.samples - bpf->lost.samples,
					lost.records - bpf->lost.records };
	bpf->lost = lost;
	if (event.lost.samples || event.lost.records)
		raw_deliver(bpf->translator.sink, &event);
}

static void tell_kernel_accounts(struct bpf_method *bpf)
{
	const struct translator *translator = &bpf->translator;
	idle_time_deliver(&bpf->idle_time, translator->options, translator->sink);
	if (bpf->method.source.kernel_hidden)
		system_time_deliver(&bpf->system_time, &translator->thread_counts,
				    translator->options, translator->sink);
}

static struct error *start(struct method *method)
{
	struct bpf_method *bpf = bpf_of(method);
	sampling_note_stand_in(&bpf->feeds.sampling, bpf->translator.sink);
	procfs_deliver_modules(clock_now_ns(), bpf->translator.sink);
	/* The second pass finds what a thread started before the first had reached it. */
	for (int pass = 0; pass < 2 && bpf->settings.scope != SCOPE_LAUNCHED; pass++)
		TRY(programs_sweep(bpf->programs, SWEEP_ADOPTS, drain, bpf));
	tell_kernel_accounts(bpf);
	return feeds_start_samplers(&bpf->feeds, bpf->programs);
}

static struct error *watch(struct method *method, pid_t child)
{
	struct bpf_method *bpf = bpf_of(method);
	/* What an earlier run left running is no part of this one. */
	if (live_threads_count(&bpf->translator.threads))
		TRY(programs_sweep(bpf->programs, SWEEP_DROPS, drain, bpf));
	bpf->system_time = (struct system_time){ (uint32_t)child };
	TRY(feeds_follow_child(&bpf->feeds, child));
	return programs_await_exec(bpf->programs, child);
}

static struct error *renew_cpu(void *context, uint32_t cpu)
{
	struct bpf_method *bpf = context;
	return feeds_renew(&bpf->feeds, bpf->programs, cpu);
}

/*
 * A wait's stack is recorded as it ends, and an interpreter's names are read some milliseconds
 * later. A program's last wait, such as a join, would find them gone, so it is told of early.
 */
static struct error *preview_waits(struct bpf_method *bpf)
{
	if (!bpf->settings.waits || clock_now_ns() < bpf->next_preview_ns ||
	    !frame_programs_exist(bpf->translator.options->frame_programs))
		return NULL;
	TRY(programs_sweep(bpf->programs, SWEEP_PREVIEWS, drain, bpf));
	uint64_t rest_ns = PREVIEW_REST_FACTOR * programs_sweep_cost_ns(bpf->programs);
	bpf->next_preview_ns = clock_now_ns() + MAX(PREVIEW_INTERVAL_NS, rest_ns);
	return NULL;
}

static struct error *step(struct method *method, uint64_t deadline_ns, int wake_fd, bool *woken)
{
	struct bpf_method *bpf = bpf_of(method);
	uint64_t next_drain_ns = clock_now_ns() + DRAIN_INTERVAL_NS;
	*woken = pacing_poll(&bpf->pacing, bpf->poll_fd, wake_fd, MIN(deadline_ns, next_drain_ns));
	struct epoll_event ready[64];
	epoll_wait(bpf->poll_fd, ready, ARRAY_SIZE(ready), 0);
	bool renewed = hotplug_poll(&bpf->feeds.hotplug, bpf->translator.sink, renew_cpu, bpf);
	drain(bpf);
	/* What was mapped just before a rest ended has woken nobody. */
	bool rested = bpf->pacing.rests;
	bool rests = pacing_decide(&bpf->pacing, clock_now_ns());
	programs_wake_at_mappings(bpf->programs, bpf->programs_wake && !rests);
	if (rested && !rests)
		drain(bpf);
	if (renewed && method->source.system_wide) {
		bpf->translator.maps_lost = true;
		translator_mend_maps(&bpf->translator);
	}
	return preview_waits(bpf);
}

static bool is_idle(const struct method *method)
{
	return bpf_of(method)->translator.named_count == 0;
}

static void sync_threads(struct method *method)
{
	struct bpf_method *bpf = bpf_of(method);
	uint64_t began_ns = clock_now_ns();
	drain(bpf);
	translator_mend_maps(&bpf->translator);
	tell_kernel_accounts(bpf);
	sampling_note_limits(&bpf->feeds.sampling, bpf->feeds.side_band.decoder.throttles,
			     bpf->translator.sink);
	if (!live_threads_count(&bpf->translator.threads) && bpf->settings.scope <= SCOPE_NAMED)
		return;
	/* Threads may be moved into a cgroup at any time. */
	unsigned int duties =
		SWEEP_TELLS | (bpf->settings.scope == SCOPE_CGROUP ? SWEEP_ADOPTS : 0);
	notify_error(bpf->translator.options->notifier,
		     programs_sweep(bpf->programs, duties, drain, bpf));

	uint64_t patience_ns = clock_now_ns() + EXIT_PATIENCE_NS;
	while (translator_misses_threads(&bpf->translator, began_ns)) {
		if (clock_now_ns() >= patience_ns) {
			translator_end_missing_threads(&bpf->translator, began_ns);
			break;
		}
		capture_poll(-1, -1, clock_now_ns() + EXIT_POLL_NS);
		drain(bpf);
	}
}

/* The finding's own words are for a ring that was full. */
static void note_lock_losses(const struct bpf_method *bpf)
{
	if (programs_lost_to_lock(bpf->programs) > bpf->lost.samples / 2)
		capture_note(
			bpf->translator.sink, "lost-samples",
			"%s samples were lost, most as they found the buffer that all CPUs "
			"share locked. Record with --capture perf, which has one for each CPU.",
			format_count(bpf->lost.samples).text);
}

static void stop(struct method *method)
{
	note_lock_losses(bpf_of(method));
	dither_release(&bpf_of(method)->feeds.dither);
	programs_unhook(bpf_of(method)->programs);
	perf_feed_close(&bpf_of(method)->feeds.side_band);
}

const struct method_ops bpf_method = {
	.id = CAPTURE_BPF,
	.create = create,
	.destroy = destroy,
	.start = start,
	.watch = watch,
	.step = step,
	.is_idle = is_idle,
	.sync = sync_threads,
	.stop = stop,
};
