#include "capture/bpf/feeds.h"

#include <errno.h>
#include <time.h>

#include "capture/method.h"
#include "capture/procfs.h"

/* It holds the births and exits of 5,000 threads, several times what a CPU makes between drains. */
#define SIDE_BAND_BYTES (512 * 1024)
/* The shortest PERF_RECORD_MMAP2 with our trailer. Those of a fork and an exit are half that. */
#define MAPPING_RECORD_BYTES 96

void feeds_deinit(struct feeds *feeds)
{
	vector_for_each(sampler, &feeds->samplers)
		if (!sampler->link)
			fd_close(&sampler->fd);
	vector_deinit(&feeds->samplers);
	dither_deinit(&feeds->dither);
	hotplug_deinit(&feeds->hotplug);
	perf_feed_deinit(&feeds->side_band);
	sampling_deinit(&feeds->sampling);
	event_list_deinit(&feeds->events);
}

/* Why an event on a CPU, with a BPF filter, cannot stand for this one; or NULL. */
static const char *obstacle(const struct event *event, size_t index)
{
	if (event_is_tracepoint(event))
		return "tracepoints";
	if (event->leader != index)
		return "groups";
	if (event->attr.precise_ip)
		return "precise events";
	if (event->attr.type == PERF_TYPE_BREAKPOINT)
		return "breakpoints";
	return sampling_needs_perf_method(event);
}

static struct error *open_sampler(struct feeds *feeds, struct sampler *sampler)
{
	struct event_place place = { -1, (int)sampler->cpu, -1 };
	struct error *err = event_open(sampler->event, place, &sampler->fd);
	if (!err)
		dither_add(&feeds->dither, key_pair((uint32_t)sampler->event->id, sampler->cpu),
			   sampler->event, sampler->fd);
	return hotplug_excuse(err, sampler->cpu);
}

static struct error *open_samplers(struct feeds *feeds, struct event *event,
				   const struct id_list *cpus, bool with_idle)
{
	/*
	 * The program gathers what it needs, and the kernel writes no sample of its own. Its
	 * records of throttling go to the side band's rings, so they must be laid out alike.
	 */
	struct perf_event_attr *attr = &event->attr;
	attr->sample_regs_user = attr->sample_stack_user = 0;
	attr->sample_type = FEED_SIDE_BAND_SAMPLE_TYPE;
	attr->use_clockid = true;
	attr->clockid = CLOCK_MONOTONIC;
	attr->disabled = true;
	if (event->is_clock) {
		attr->config = PERF_COUNT_SW_CPU_CLOCK;
		attr->exclude_idle = !with_idle;
	}
	vector_for_each(cpu, cpus)
		if (event_counts_on(event, *cpu))
			TRY(open_sampler(feeds,
					 vector_push(&feeds->samplers, { event, *cpu, -1 })));
	return NULL;
}

struct error *feeds_open_samplers(struct feeds *feeds, const struct capture_options *options)
{
	TRY(sampling_init(&feeds->sampling, options, &feeds->events));
	for (size_t i = 0; i < feeds->events.count; i++) {
		const struct event *event = &feeds->events.items[i];
		if (obstacle(event, i))
			return error_advise(error_create("%s: the bpf method does not sample %s",
							 event->name, obstacle(event, i)),
					    "use --capture perf");
	}
	AUTO(vector_deinit) struct id_list cpus = { 0 };
	TRY(capture_list_cpus_to_be(options, &cpus));
	/* A process may map its code on a CPU other than those that are sampled. */
	TRY(capture_list_cpus_to_be(&(struct capture_options){ 0 }, &feeds->side_band.cpus));
	hotplug_init(&feeds->hotplug, &feeds->side_band.cpus);
	vector_for_each(event, &feeds->events)
		TRY(open_samplers(feeds, event, &cpus, capture_is_system_wide(options)));
	return NULL;
}

static struct error *start_sampler(struct feeds *feeds, struct sampler *sampler,
				   struct programs *programs)
{
	if (sampler->fd < 0)
		return NULL;
	TRY(perf_feed_share_ring(&feeds->side_band, sampler->cpu, sampler->fd));
	int fd = TAKE_FD(sampler->fd);
	TRY(programs_sample(programs, fd, (uint32_t)sampler->event->id, &sampler->link));
	sampler->fd = fd;
	return NULL;
}

struct error *feeds_start_samplers(struct feeds *feeds, struct programs *programs)
{
	vector_for_each(sampler, &feeds->samplers)
		TRY(start_sampler(feeds, sampler, programs));
	return NULL;
}

struct error *feeds_map_side_band(struct feeds *feeds, const struct capture_options *options,
				  bool wakes, const struct raw_sink *sink)
{
	feeds->heirs = options->no_children ? HEIRS_THREADS : HEIRS_ALL;
	perf_feed_add_side_band(&feeds->side_band, FEED_TASKS);
	uint32_t wake_bytes = wakes ? MAPPING_RECORD_BYTES : SIDE_BAND_BYTES;
	return perf_feed_map(&feeds->side_band, SIDE_BAND_BYTES, wake_bytes, sink);
}

struct following {
	struct perf_feed *side_band;
	enum perf_heirs heirs;
};

static struct error *follow_thread(void *context, uint32_t pid, uint32_t tid, bool late)
{
	const struct following *following = context;
	struct error *err =
		perf_feed_open(following->side_band,
			       (struct perf_scope){ .pid = (pid_t)tid, .heirs = following->heirs });
	if (err && err->errnum != ESRCH)
		return error_wrap(err, "attaching to %u", pid);
	error_destroy(err);
	return NULL;
}

/* Any thread may map code, so all are followed. `followed` holds those that already are. */
static struct error *follow_process(struct feeds *feeds, uint32_t pid, enum perf_heirs heirs,
				    struct index_map *followed)
{
	if (index_map_find(followed, pid))
		return NULL;
	return capture_visit_threads(pid, followed, follow_thread,
				     &(struct following){ &feeds->side_band, heirs });
}

struct error *feeds_follow_named(struct feeds *feeds, const struct capture_options *options,
				 int cgroup_fd)
{
	if (capture_is_system_wide(options)) {
		feeds->cpu_scope = (struct perf_scope){ cgroup_fd, .cgroup = cgroup_fd >= 0 };
		return perf_feed_open(&feeds->side_band, feeds->cpu_scope);
	}
	AUTO(index_map_deinit) struct index_map followed = { 0 };
	vector_for_each(pid, &options->pids)
		TRY(follow_process(feeds, *pid, feeds->heirs, &followed));
	vector_for_each(tid, &options->tids)
		TRY(follow_process(feeds, procfs_process_of(*tid), HEIRS_THREADS, &followed));
	return NULL;
}

struct error *feeds_follow_child(struct feeds *feeds, pid_t child)
{
	perf_feed_close(&feeds->side_band);
	struct perf_scope scope = { child, .from_exec = true, .heirs = feeds->heirs };
	return perf_feed_open(&feeds->side_band, scope);
}

struct error *feeds_renew(struct feeds *feeds, struct programs *programs, uint32_t cpu)
{
	if (feeds->cpu_scope.pid)
		TRY(perf_feed_renew(&feeds->side_band, feeds->cpu_scope, cpu));
	vector_for_each(sampler, &feeds->samplers) {
		if (sampler->cpu != cpu)
			continue;
		dither_release_one(&feeds->dither, TAKE_FD(sampler->fd));
		programs_unsample(programs, TAKE(sampler->link));
		TRY(open_sampler(feeds, sampler));
		TRY(start_sampler(feeds, sampler, programs));
	}
	return NULL;
}
