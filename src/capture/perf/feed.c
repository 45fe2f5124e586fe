#include "capture/perf/feed.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <time.h>

#include "capture/perf/hotplug.h"

void perf_feed_deinit(struct perf_feed *feed)
{
	perf_feed_close(feed);
	perf_feed_unmap(feed);
	vector_deinit(&feed->opened);
	vector_deinit(&feed->cpus);
	dither_deinit(&feed->dither);
	perf_decoder_deinit(&feed->decoder);
	event_list_deinit(&feed->events);
}

/* An event that counts nothing, and that anyone who may open events at all may open. */
static struct perf_event_attr dummy_attr(void)
{
	return (struct perf_event_attr){
		.size = sizeof(struct perf_event_attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

static bool kernel_accepts(struct perf_event_attr attr)
{
	attr.disabled = 1;
	AUTO(fd_close) int fd = event_open_attr(&attr, (struct event_place){ 0, -1, -1 });
	return fd >= 0;
}

void perf_feed_add_side_band(struct perf_feed *feed, unsigned int records)
{
	struct perf_event_attr attr = dummy_attr();
	attr.sample_type = FEED_SIDE_BAND_SAMPLE_TYPE;
	attr.sample_id_all = 1;
	attr.context_switch = !!(records & FEED_SWITCHES);
	if (records & FEED_TASKS) {
		attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.build_id = 1;
		attr.build_id = kernel_accepts(attr);
	}
	size_t index = feed->events.count;
	vector_push(&feed->events, (struct event){ .name = string_copy("the records of tasks"),
						   .attr = attr,
						   .leader = index,
						   .id = feed->events.id_count++ });
}

void perf_feed_add_standby(struct perf_feed *feed, uint64_t frequency)
{
	const struct event *clock = &feed->events.items[0];
	struct event standby = { .name = string_copy(clock->name),
				 .attr = clock->attr,
				 .leader = feed->events.count,
				 .id = clock->id,
				 .is_clock = true };
	standby.attr.sample_freq = frequency;
	feed->standby = vector_push(&feed->events, standby);
}

void perf_feed_use_standby(struct perf_feed *feed, bool use)
{
	vector_for_each(event, &feed->opened)
		ioctl(event->fd,
		      event->is_standby == use ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

static void prepare_events(struct perf_feed *feed)
{
	struct perf_event_attr probe = dummy_attr();
	probe.read_format = PERF_FORMAT_LOST;
	bool counts_losses = kernel_accepts(probe);
	feed->decoder.arch = ARCH_HOST;
	vector_for_each(event, &feed->events) {
		event->attr.use_clockid = 1;
		event->attr.clockid = CLOCK_MONOTONIC;
		event->attr.read_format = counts_losses ? PERF_FORMAT_LOST : 0;
		perf_decoder_add_layout(&feed->decoder,
					perf_layout_from(&event->attr, (uint32_t)event->id));
	}
}

/*
 * A ring belongs to an idle event on ourselves. That also spares each run the kernel's wait for an
 * RCU grace period, which the first event on any task costs.
 */
static struct error *map_ring(struct perf_feed *feed, uint32_t cpu, size_t size,
			      uint32_t wake_bytes, const struct raw_sink *sink)
{
	struct event owner = { .name = "perf events", .attr = dummy_attr() };
	owner.attr.disabled = 1;
	owner.attr.watermark = 1;
	owner.attr.wakeup_watermark = wake_bytes;
	int fd = -1;
	struct error *err = event_open(&owner, (struct event_place){ getpid(), (int)cpu, -1 }, &fd);
	if (err)
		return hotplug_excuse(err, cpu);
	struct perf_ring ring;
	TRY(perf_ring_init(&ring, fd, cpu, size, &feed->decoder, sink));
	vector_push(&feed->rings, ring);
	return NULL;
}

struct error *perf_feed_map(struct perf_feed *feed, size_t size, uint32_t wake_bytes,
			    const struct raw_sink *sink)
{
	perf_feed_unmap(feed);
	if (!feed->events.count)
		return NULL;
	if (!feed->decoder.layouts.count)
		prepare_events(feed);
	vector_for_each(cpu, &feed->cpus)
		TRY(map_ring(feed, *cpu, size, wake_bytes, sink));
	return NULL;
}

void perf_feed_unmap(struct perf_feed *feed)
{
	vector_for_each(ring, &feed->rings)
		perf_ring_deinit(ring);
	vector_deinit(&feed->rings);
}

struct error *perf_feed_join(struct perf_feed *feed, struct stream_list *streams, int epoll_fd)
{
	vector_for_each(ring, &feed->rings) {
		struct epoll_event readable = { .events = EPOLLIN };
		if (epoll_fd >= 0 && epoll_ctl(epoll_fd, EPOLL_CTL_ADD, ring->fd, &readable) != 0)
			return error_from_errno(errno, "waiting on a ring buffer");
		vector_push(streams, &ring->stream);
	}
	return NULL;
}

struct error *perf_feed_share_ring(const struct perf_feed *feed, uint32_t cpu, int fd)
{
	vector_for_each(ring, &feed->rings)
		if (ring->cpu == cpu && ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
			return error_from_errno(errno, "giving an event its ring buffer");
	return NULL;
}

/*
 * An event writes nothing until it has a ring, so its filter is in place before its first record.
 */
static struct error *connect_event(struct perf_feed *feed, size_t index, int fd,
				   const struct perf_ring *ring)
{
	const struct event *event = &feed->events.items[index];
	if (feed->tracepoint_filter && event_is_tracepoint(event))
		TRY(event_set_filter(event, fd, feed->tracepoint_filter));
	uint64_t id = 0;
	if (ioctl(fd, PERF_EVENT_IOC_ID, &id) == 0) {
		if (feed->events.count > 1)
			perf_decoder_add_id(&feed->decoder, id, (uint32_t)index);
		dither_add(&feed->dither, id, event, fd);
	}
	if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd) != 0)
		return error_from_errno(errno, "giving %s its ring buffer", event->name);
	return NULL;
}

static struct error *open_on_cpu(struct perf_feed *feed, struct perf_scope scope,
				 const struct perf_ring *ring)
{
	AUTO(mem_free) int *fds = mem_alloc(feed->events.count, sizeof(*fds));
	for (size_t i = 0; i < feed->events.count; i++) {
		struct event *event = &feed->events.items[i];
		fds[i] = -1;
		if (!event_counts_on(event, ring->cpu))
			continue;
		struct event_place place = { scope.pid, (int)ring->cpu, fds[event->leader],
					     scope.cgroup };
		TRY(event_open(event, place, &fds[i]));
		vector_push(&feed->opened, { fds[i], ring->cpu, event == feed->standby });
		TRY(connect_event(feed, i, fds[i], ring));
	}
	return NULL;
}

struct error *perf_feed_open(struct perf_feed *feed, struct perf_scope scope)
{
	struct perf_event_attr probe = dummy_attr();
	probe.inherit = probe.inherit_thread = 1;
	bool threads_only = scope.heirs == HEIRS_THREADS && kernel_accepts(probe);
	vector_for_each(event, &feed->events) {
		event->attr.enable_on_exec = scope.from_exec && event != feed->standby;
		event->attr.disabled = scope.from_exec || event == feed->standby;
		event->attr.inherit = scope.heirs != HEIRS_NONE;
		event->attr.inherit_thread = threads_only;
	}
	vector_for_each(ring, &feed->rings)
		TRY(hotplug_excuse(open_on_cpu(feed, scope, ring), ring->cpu));
	return NULL;
}

static void close_event(struct perf_feed *feed, int fd)
{
	struct {
		uint64_t value, lost;
	} counts;
	ioctl(fd, PERF_EVENT_IOC_DISABLE, 0);
	if (read(fd, &counts, sizeof(counts)) == sizeof(counts))
		feed->lost += counts.lost;
	close(fd);
}

struct error *perf_feed_renew(struct perf_feed *feed, struct perf_scope scope, uint32_t cpu)
{
	size_t kept = 0;
	vector_for_each(event, &feed->opened) {
		if (event->cpu != cpu) {
			feed->opened.items[kept++] = *event;
			continue;
		}
		dither_release_one(&feed->dither, event->fd);
		close_event(feed, event->fd);
	}
	feed->opened.count = kept;
	vector_for_each(ring, &feed->rings)
		if (ring->cpu == cpu)
			return hotplug_excuse(open_on_cpu(feed, scope, ring), cpu);
	return NULL;
}

void perf_feed_close(struct perf_feed *feed)
{
	dither_release(&feed->dither);
	vector_for_each(event, &feed->opened)
		close_event(feed, event->fd);
	feed->opened.count = 0;
}

uint64_t perf_feed_untold_losses(const struct perf_feed *feed)
{
	return feed->lost - MIN(feed->lost, feed->decoder.lost);
}
