#include "run/stat/feed.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/epoll.h>

#include "base/clock.h"

struct feed_ring {
	struct perf_ring ring;
	struct feed *feed;
};

void feed_prepare(struct perf_event_attr *attr)
{
	attr->sample_type |= PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
	attr->sample_id_all = 1;
	attr->use_clockid = 1;
	attr->clockid = CLOCK_MONOTONIC;
}

struct error *feed_init(struct feed *feed)
{
	struct perf_event_attr attr = { 0 };
	feed_prepare(&attr);
	feed->decoder.arch = ARCH_HOST;
	perf_decoder_add_layout(&feed->decoder, perf_layout_from(&attr, 0));
	feed->fd = epoll_create1(EPOLL_CLOEXEC);
	return feed->fd < 0 ? error_from_errno(errno, "creating an epoll") : NULL;
}

void feed_deinit(struct feed *feed)
{
	vector_for_each(stream, &feed->rings) {
		struct feed_ring *owner = CONTAINER_OF(*stream, struct feed_ring, ring.stream);
		perf_ring_deinit(&owner->ring);
		free(owner);
	}
	vector_deinit(&feed->rings);
	perf_decoder_deinit(&feed->decoder);
	if (feed->fd > 0)
		fd_close(&feed->fd);
}

static bool intercept(struct perf_ring *ring, struct cursor record)
{
	const struct feed *feed = CONTAINER_OF(ring, struct feed_ring, ring)->feed;
	uint32_t type = cursor_u32(&record);
	if (type != PERF_RECORD_SAMPLE && type != PERF_RECORD_READ)
		return false;
	cursor_seek(&record, sizeof(struct perf_event_header));
	feed->take(feed->sink.context, ring->cpu, record);
	return true;
}

struct error *feed_map(struct feed *feed, int fd, uint32_t cpu, size_t size)
{
	AUTO(mem_free) struct feed_ring *owner = NEW(struct feed_ring);
	owner->feed = feed;
	for (size = MAX(size, (size_t)getpagesize());; size /= 2) {
		int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
		if (copy < 0)
			return error_from_errno(errno, "mapping a ring buffer");
		struct error *err =
			perf_ring_init(&owner->ring, copy, cpu, size, &feed->decoder, &feed->sink);
		if (!err)
			break;
		if (size <= (size_t)getpagesize())
			return err;
		error_destroy(err);
	}

	owner->ring.intercept = intercept;
	int ring_fd = owner->ring.fd;
	vector_push(&feed->rings, &TAKE(owner)->ring.stream);
	/* By edge, since the ring of a task that has ended stays readable. */
	struct epoll_event wake = { .events = EPOLLIN | EPOLLET };
	if (epoll_ctl(feed->fd, EPOLL_CTL_ADD, ring_fd, &wake))
		return error_from_errno(errno, "watching a ring buffer");
	return NULL;
}

struct error *feed_add_task_ring(struct feed *feed, struct event_place place, bool inherit,
				 size_t size, int *fd)
{
	struct event dummy = { .attr = { .type = PERF_TYPE_SOFTWARE,
					 .config = PERF_COUNT_SW_DUMMY,
					 .exclude_kernel = 1,
					 .inherit = inherit,
					 .task = 1,
					 .comm = 1,
					 .comm_exec = 1,
					 .watermark = 1,
					 .wakeup_watermark = (uint32_t)(size / 16) } };
	feed_prepare(&dummy.attr);
	AUTO(fd_close) int opened = -1;
	TRY(event_attempt(&dummy, place, &opened));
	TRY(feed_map(feed, opened, (uint32_t)place.cpu, size));
	*fd = CONTAINER_OF(*vector_last(&feed->rings), struct perf_ring, stream)->fd;
	return NULL;
}

void feed_drain(struct feed *feed)
{
	struct epoll_event ready[16];
	while (epoll_wait(feed->fd, ready, ARRAY_SIZE(ready), 0) == ARRAY_SIZE(ready))
		continue;
	streams_merge(&feed->rings, clock_now_ns());
}
