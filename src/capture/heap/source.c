#include "capture/heap/source.h"

#include "base/clock.h"
#include "capture/frames/programs.h"
#include "capture/heap/coverage.h"
#include "capture/heap/preload.h"
#include "capture/heap/ring.h"
#include "capture/method.h"
#include "capture/procfs.h"

#define DEFAULT_STACK_LIMIT (512 * 1024)
#define STACK_LIMIT_MAX (HEAP_RING_SIZE / 8)
/* Enough to step out of the shim, where only the allocator's caller is wanted. */
#define CALLER_STACK_LIMIT 2048
/* A method that polls needs this long to find a new thread or library. */
#define POLLING_LAG_NS (3 * NS_PER_MS)
#define WEIGHT_MAX (UINT64_C(1) << 48)

struct heap_source {
	const struct capture_options *options;
	const struct raw_source *method;
	struct raw_sink input;
	const struct raw_sink *output;
	struct heap_preload preload;
	struct heap_ring ring;
	struct heap_coverage coverage;
	uint32_t child;
	uint64_t record_ns; /* of the latest */
	uint64_t read_ns; /* all records before it have been delivered */
	uint32_t lost_frees; /* as delivered so far */
};

/* A shim copies its program at its next sample, and has no more need of the slot. */
static void offer_program(struct heap_source *heap, uint32_t pid, bool is_new)
{
	struct heap_program_slot *slot = &heap->ring.area->programs[pid % HEAP_PROGRAM_SLOTS];
	struct frame_programs *programs = heap->method->frame_programs;
	bool is_offered = __atomic_load_n(&slot->pid, __ATOMIC_RELAXED) == pid;
	bool has_one = programs && frame_programs_get(programs, pid, NULL);
	if (is_offered ? has_one && !is_new : !has_one)
		return;
	__atomic_store_n(&slot->pid, 0, __ATOMIC_SEQ_CST);
	if (has_one && frame_programs_get(programs, pid, &slot->program))
		__atomic_store_n(&slot->pid, pid, __ATOMIC_RELEASE);
}

static void deliver_maps(struct heap_source *heap, const struct raw_event *start, const char *text,
			 size_t size)
{
	AUTO(mem_free) char *copy = string_copy_n(text, size);
	struct raw_event event = raw_event_at(RAW_MAP, start->pid, start->pid, start->time_ns);
	bool executable;
	for (char *line = copy, *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = '\0';
		if (procfs_parse_map(line, &event.map, &executable) && executable)
			raw_deliver(heap->output, &event);
	}
}

/* Copies the fixed part of the record that is ready, and leaves the size of the rest. */
static bool read_record(const struct heap_ring *ring, void *out, size_t size, size_t *rest)
{
	if (ring->head.length < size)
		return false;
	memcpy(out, ring->bytes, size);
	*rest = ring->head.length - size;
	return true;
}

static bool deliver_start(struct heap_source *heap, struct raw_event *event)
{
	struct heap_start_record record;
	size_t rest;
	if (!read_record(&heap->ring, &record, sizeof(record), &rest) || record.maps_size > rest)
		return false;
	heap_coverage_see_shim(&heap->coverage, event->pid, &record, event->time_ns);
	event->heap = (struct raw_heap){ RAW_HEAP_BEGIN };
	raw_deliver(heap->output, event);
	deliver_maps(heap, event, (const char *)heap->ring.bytes + sizeof(record),
		     record.maps_size);
	offer_program(heap, event->pid, true);
	return true;
}

static bool deliver_block(struct heap_source *heap, struct raw_event *event,
			  enum raw_heap_action action)
{
	struct heap_block_record record;
	size_t rest;
	if (!read_record(&heap->ring, &record, sizeof(record), &rest) ||
	    record.word_count > FRAME_WORDS_MAX || record.size > WEIGHT_MAX ||
	    record.weight > WEIGHT_MAX ||
	    (uint64_t)record.word_count * sizeof(uint64_t) + record.stack_size > rest)
		return false;
	/* Another thread was still at this sample. */
	if (heap_coverage_has_quit(&heap->coverage, event->pid))
		return true;
	const uint64_t *words = (const uint64_t *)(heap->ring.bytes + sizeof(record));
	event->heap = (struct raw_heap){ action,	record.id,     record.size,
					 record.weight, record.old_id, record.old_size };
	if (record.registers.arch == ARCH_HOST)
		event->heap.stack = (struct raw_stack){
			.registers = &record.registers,
			.bytes = (const uint8_t *)(words + record.word_count),
			.size = record.stack_size,
			.reading = record.word_count ? words : NULL,
			.reading_count = record.word_count,
			.is_allocation = true,
		};
	raw_deliver(heap->output, event);
	if (!record.word_count)
		offer_program(heap, event->pid, false);
	return true;
}

static bool deliver_free(struct heap_source *heap, struct raw_event *event,
			 enum raw_heap_action action)
{
	struct heap_free_record record;
	size_t rest;
	if (!read_record(&heap->ring, &record, sizeof(record), &rest))
		return false;
	event->heap = (struct raw_heap){ action, record.id, record.size };
	raw_deliver(heap->output, event);
	return true;
}

/* Says whether the record made sense. */
static bool deliver_record(struct heap_source *heap)
{
	const struct heap_record *head = &heap->ring.head;
	struct raw_event event = raw_event_at(RAW_HEAP, head->pid, head->tid, heap->record_ns);
	bool only_child = heap->options->no_children && !capture_is_system_wide(heap->options);
	if (!head->pid || capture_is_attached(heap->options) ||
	    (only_child && head->pid != heap->child))
		return true;
	if (head->kind == HEAP_START)
		return deliver_start(heap, &event);
	if (!heap_coverage_touch(&heap->coverage, event.pid, event.time_ns))
		return true;
	switch (head->kind) {
	case HEAP_ALLOCATE:
		return deliver_block(heap, &event, RAW_HEAP_ALLOCATE);
	case HEAP_MAP:
		return deliver_block(heap, &event, RAW_HEAP_MAP);
	case HEAP_REMAP:
		return deliver_block(heap, &event, RAW_HEAP_REMAP);
	case HEAP_FREE:
		return deliver_free(heap, &event, RAW_HEAP_FREE);
	case HEAP_UNMAP:
		return deliver_free(heap, &event, RAW_HEAP_UNMAP);
	case HEAP_QUIT:
		heap_coverage_see_quit(&heap->coverage, event.pid);
		return true;
	default:
		return false;
	}
}

static void deliver_losses(struct heap_source *heap)
{
	uint32_t lost = __atomic_load_n(&heap->ring.area->lost_frees, __ATOMIC_ACQUIRE) +
			heap->ring.damaged;
	if (lost == heap->lost_frees)
		return;
	struct raw_event event = raw_event_at(RAW_HEAP, 0, 0, clock_now_ns());
	event.heap.action = RAW_HEAP_FREES_LOST;
	raw_deliver(heap->output, &event);
	heap->lost_frees = lost;
}

static void drain(struct heap_source *heap, uint64_t until_ns, bool is_last)
{
	enum heap_ring_state state;
	while ((state = heap_ring_peek(&heap->ring, is_last)) == HEAP_RING_READY) {
		/* A process in a time namespace has a clock of its own. */
		uint64_t time_ns = heap->ring.head.time_ns;
		if (time_ns > until_ns && time_ns <= clock_now_ns())
			break;
		heap->record_ns = MAX(heap->record_ns, MIN(time_ns, until_ns));
		heap->ring.damaged += !deliver_record(heap);
		heap_ring_pop(&heap->ring);
	}
	deliver_losses(heap);
	if (state != HEAP_RING_STALLED)
		heap->read_ns = MAX(heap->read_ns, until_ns);
}

static void pass_on(void *context, const struct raw_event *event)
{
	struct heap_source *heap = context;
	bool is_exec = event->kind == RAW_NAME && event->name.exec;
	/* Other kinds, such as notes, may have a time that is ahead of the method's rings. */
	bool is_in_order = event->kind == RAW_SAMPLE || event->kind == RAW_MAP ||
			   event->kind == RAW_FORK || event->kind == RAW_EXIT || is_exec;
	if (heap->coverage.is_polled ?
		    is_exec && heap_coverage_touch(&heap->coverage, event->pid, 0) :
		    is_in_order)
		drain(heap, event->time_ns, false);
	raw_deliver(heap->output, event);
	heap_coverage_see_event(&heap->coverage, event);
}

struct error *heap_source_create(const struct capture_options *options, const struct raw_sink *sink,
				 char *const *settings, struct heap_source **out)
{
	AUTO(heap_source_release) struct heap_source *heap = NEW(struct heap_source);
	heap->options = options;
	heap->input = (struct raw_sink){ pass_on, heap };
	heap->output = sink;
	heap->coverage = (struct heap_coverage){ sink, options->notifier };
	TRY(heap_preload_init(&heap->preload, settings));
	heap->ring.area = heap->preload.area;
	*out = TAKE(heap);
	return NULL;
}

void heap_source_destroy(struct heap_source *heap)
{
	if (!heap)
		return;
	heap_coverage_deinit(&heap->coverage);
	heap_ring_deinit(&heap->ring);
	heap_preload_deinit(&heap->preload);
	free(heap);
}

const struct raw_sink *heap_source_sink(struct heap_source *heap)
{
	return &heap->input;
}

char *const *heap_source_environment(const struct heap_source *heap, const char *command)
{
	return heap_obstacle_of_command(command) ? NULL : heap->preload.environment.items;
}

void heap_source_start(struct heap_source *heap, const struct raw_source *method)
{
	heap->method = method;
	heap->ring.area->wants_maps = heap->coverage.is_polled = method->polls_tasks;
	uint32_t limit = MIN(heap->options->stack_size ?: DEFAULT_STACK_LIMIT, STACK_LIMIT_MAX);
	heap->ring.area->stack_limit = method->stacks ? limit : CALLER_STACK_LIMIT;
}

void heap_source_watch(struct heap_source *heap, pid_t child)
{
	heap->child = (uint32_t)child;
}

void heap_source_collect(struct heap_source *heap, uint64_t time_ns, bool is_synced)
{
	drain(heap, time_ns - (heap->coverage.is_polled && !is_synced ? POLLING_LAG_NS : 0), false);
	heap_ring_rewind(&heap->ring);
	struct heap_area *area = heap->ring.area;
	__atomic_store_n(&area->read_ns, heap->read_ns, __ATOMIC_RELEASE);
	__atomic_store_n(&area->second, (uint32_t)(time_ns / NS_PER_S), __ATOMIC_RELAXED);
	heap_coverage_poll(&heap->coverage, heap->read_ns);
}

void heap_source_stop(struct heap_source *heap)
{
	struct heap_area *area = heap->ring.area;
	__atomic_store_n(&area->reader, 0, __ATOMIC_SEQ_CST);
	drain(heap, clock_now_ns(), true);
	heap_coverage_finish(&heap->coverage);
	uint32_t lost_blocks = __atomic_load_n(&area->lost_blocks, __ATOMIC_RELAXED);
	if (lost_blocks || heap->lost_frees)
		capture_note(heap->output, "lost-allocations",
			     "The recorder fell behind and lost %s sampled allocations and %s "
			     "frees, so the heap's figures are too low. No block that was live "
			     "when a free was lost counts as leaked. Leave a CPU free for hotwait.",
			     format_count(lost_blocks).text, format_count(heap->lost_frees).text);
}
