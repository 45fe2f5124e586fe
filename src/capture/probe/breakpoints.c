/* Probes for anyone who may open perf events: the processor's breakpoint registers. */
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "capture/perf/ring.h"
#include "capture/probe/probe.h"
#include "capture/procfs.h"
#include "event/event.h"

#define RING_BYTES ((size_t)512 << 10)
#define SMALL_RING_BYTES ((size_t)128 << 10)
#define RECORD_BYTES_MOST 256

#if defined(__aarch64__)
#define REGISTER_MASK (UINT64_C(1) << 28 | UINT64_C(7) << 30) /* x28, lr, sp and pc */
#define GOROUTINE_REGISTER 28
#define BREAKPOINT_LENGTH HW_BREAKPOINT_LEN_4
#else
#define REGISTER_MASK (UINT64_C(1) << 22 | UINT64_C(3) << 7) /* r14, sp and ip */
#define GOROUTINE_REGISTER 14
#define BREAKPOINT_LENGTH sizeof(long)
#endif

struct breakpoint {
	int fd;
	uint32_t cookie;
};

/* An event that threads inherit can only write to the ring of one CPU, so each has its own. */
struct breakpoints {
	struct prober prober;
	struct perf_decoder decoder;
	struct raw_sink sink;
	VECTOR(struct perf_ring) rings;
	VECTOR(struct breakpoint) events;
	struct index_map cookies; /* by the id of an event */
	struct probe_hits *hits; /* while collecting */
};

static struct breakpoints *breakpoints_of(struct prober *prober)
{
	return CONTAINER_OF(prober, struct breakpoints, prober);
}

static struct perf_event_attr attr_of(uint32_t type)
{
	return (struct perf_event_attr){
		.type = type,
		.size = sizeof(struct perf_event_attr),
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
			       PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
		.sample_regs_user = REGISTER_MASK,
		.sample_stack_user = sizeof(uint64_t),
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
	};
}

static void take_hit(void *context, const struct raw_event *event)
{
	struct breakpoints *breakpoints = context;
	const struct raw_stack *stack = &event->sample.stack;
	const uint32_t *cookie =
		index_map_find(&breakpoints->cookies, breakpoints->decoder.sample_id);
	if (event->kind != RAW_SAMPLE || !stack->registers || !cookie)
		return;
	const struct arch_info *arch = arch_info(ARCH_HOST);
	const uint64_t *values = stack->registers->values;
	struct probe_hit *hit =
		vector_push(breakpoints->hits,
			    { event->time_ns, stack->registers->pc, values[arch->stack_pointer], 0,
			      values[GOROUTINE_REGISTER], event->pid, event->tid, *cookie });
	if (arch->link_register != REGISTER_NONE)
		hit->return_address = values[arch->link_register];
	else if (stack->size >= sizeof(uint64_t))
		memcpy(&hit->return_address, stack->bytes, sizeof(uint64_t));
}

static void close_from(struct breakpoints *breakpoints, size_t first)
{
	while (breakpoints->events.count > first)
		close(breakpoints->events.items[--breakpoints->events.count].fd);
}

static void destroy(struct prober *prober)
{
	struct breakpoints *breakpoints = breakpoints_of(prober);
	close_from(breakpoints, 0);
	vector_deinit(&breakpoints->events);
	vector_for_each(ring, &breakpoints->rings)
		perf_ring_deinit(ring);
	vector_deinit(&breakpoints->rings);
	index_map_deinit(&breakpoints->cookies);
	perf_decoder_deinit(&breakpoints->decoder);
	free(breakpoints);
}

static struct error *open_rings(struct breakpoints *breakpoints)
{
	AUTO(vector_deinit) struct cpu_list cpus = { 0 };
	cpu_list_online(&cpus);
	/* The samples need most of the memory that may be locked. */
	struct rlimit locked = { 0 };
	getrlimit(RLIMIT_MEMLOCK, &locked);
	size_t size =
		locked.rlim_cur / 4 / cpus.count >= RING_BYTES ? RING_BYTES : SMALL_RING_BYTES;

	struct event owner = { .attr = attr_of(PERF_TYPE_SOFTWARE) };
	owner.attr.config = PERF_COUNT_SW_DUMMY;
	perf_decoder_add_layout(&breakpoints->decoder, perf_layout_from(&owner.attr, 0));
	vector_resize(&breakpoints->rings, cpus.count);
	for (size_t i = 0; i < cpus.count; i++) {
		struct perf_ring *ring = &breakpoints->rings.items[i];
		int fd = event_open_attr(&owner.attr,
					 (struct event_place){ 0, (int)cpus.items[i], -1 });
		if (fd < 0)
			return error_advise(error_from_errno(errno, "opening a perf event"),
					    "see hotwait doctor");
		TRY(perf_ring_init(ring, fd, cpus.items[i], size, &breakpoints->decoder,
				   &breakpoints->sink));
	}
	return NULL;
}

static struct error *create(struct prober **out)
{
	struct breakpoints *breakpoints = NEW(struct breakpoints);
	breakpoints->prober.ops = &breakpoint_prober;
	breakpoints->decoder.arch = ARCH_HOST;
	breakpoints->sink = (struct raw_sink){ take_hit, breakpoints };
	struct error *err = open_rings(breakpoints);
	if (err)
		destroy(&breakpoints->prober);
	else
		*out = &breakpoints->prober;
	return err;
}

/* False with errno set. */
static bool open_one(struct breakpoints *breakpoints, uint32_t tid, const struct perf_ring *ring,
		     const struct probe_place *place)
{
	struct perf_event_attr attr = attr_of(PERF_TYPE_BREAKPOINT);
	attr.bp_type = HW_BREAKPOINT_X;
	attr.bp_addr = place->address;
	attr.bp_len = BREAKPOINT_LENGTH;
	attr.inherit = attr.remove_on_exec = 1;
	int fd = event_open_attr(&attr, (struct event_place){ (pid_t)tid, (int)ring->cpu, -1 });
	if (fd < 0)
		return errno == ESRCH;
	vector_push(&breakpoints->events, { fd, place->cookie });
	uint64_t id;
	if (ioctl(fd, PERF_EVENT_IOC_ID, &id) || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring->fd))
		return false;
	*index_map_insert(&breakpoints->cookies, id, NULL) = place->cookie;
	return true;
}

static struct error *add(struct prober *prober, uint32_t pid, const struct probe_place *place)
{
	struct breakpoints *breakpoints = breakpoints_of(prober);
	size_t first = breakpoints->events.count;
	AUTO(vector_deinit) struct id_list tids = { 0 };
	procfs_list_threads(pid, &tids);
	vector_for_each(tid, &tids) {
		vector_for_each(ring, &breakpoints->rings) {
			if (open_one(breakpoints, *tid, ring, place))
				continue;
			struct error *err =
				errno == ENOSPC ?
					error_create("the processor's breakpoints are all in use") :
					error_from_errno(errno, "setting a hardware breakpoint");
			close_from(breakpoints, first);
			return error_advise(err, "record as root, which uses uprobes");
		}
	}
	return NULL;
}

static void remove_probes(struct prober *prober, uint32_t cookie, uint32_t ignored)
{
	struct breakpoints *breakpoints = breakpoints_of(prober);
	size_t kept = 0;
	vector_for_each(event, &breakpoints->events) {
		if ((event->cookie ^ cookie) & ~ignored)
			breakpoints->events.items[kept++] = *event;
		else
			close(event->fd);
	}
	breakpoints->events.count = kept;
}

/* The kernel tells of a loss only later, so a full ring counts as one, after its last record. */
static uint64_t collect(struct prober *prober, struct probe_hits *hits)
{
	struct breakpoints *breakpoints = breakpoints_of(prober);
	breakpoints->hits = hits;
	uint64_t whole_until_ns = UINT64_MAX;
	vector_for_each(ring, &breakpoints->rings) {
		size_t head = (size_t)__atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
		bool is_full = head - ring->released > ring->size - RECORD_BYTES_MOST;
		while (ring->tail != head && ring->stream.peek(&ring->stream) != STREAM_EMPTY)
			ring->stream.pop(&ring->stream);
		if (is_full && hits->count)
			whole_until_ns = MIN(whole_until_ns, vector_last(hits)->time_ns);
	}
	return whole_until_ns;
}

const struct prober_ops breakpoint_prober = {
	.name = "hardware breakpoints",
	.places_most = 4,
	.follows_forks = true,
	.create = create,
	.destroy = destroy,
	.add = add,
	.remove = remove_probes,
	.collect = collect,
};
