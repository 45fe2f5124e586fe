#include "record/heap.h"

#include "base/clock.h"
#include "base/search.h"
#include "base/statistics.h"
#include "record/state.h"

#define LABEL_NO_STACK "[stack lost]"
#define LABEL_OUTSIDE "[resident, outside the heap]"
/* A reading of resident memory is written if it differs from the last by this part. */
#define RESIDENT_STEP 64

struct block {
	uint64_t time_ns, size, weight;
	uint32_t thread, comm, stack, labels;
};

DEFINE_MAP(block_map, uint64_t, struct block);

/* A block that mmap() made, or what is left of one. */
struct mapped_block {
	uint64_t start, end;
	struct block block; /* its weight is that of this part, and its size that of the whole */
};

struct heap_process {
	struct block_map blocks; /* by id */
	VECTOR(struct mapped_block) mapped; /* by address */
	uint64_t live_bytes;
	struct sample resident; /* the filler that goes on; its weight is 0 if there is none */
	uint64_t resident_peak;
};

static void heap_process_destroy(struct heap_process *process)
{
	block_map_deinit(&process->blocks);
	vector_deinit(&process->mapped);
	free(process);
}

void heaps_deinit(struct heaps *heaps)
{
	map_for_each(heap_processes, entry, &heaps->processes)
		heap_process_destroy(entry->value);
	heap_processes_deinit(&heaps->processes);
}

static void end_block(struct recorder *recorder, struct heap_process *process,
		      const struct block *block, uint64_t end_ns, uint16_t flags)
{
	process->live_bytes -= block->weight;
	struct sample sample = {
		.time_ns = block->time_ns,
		.duration_ns = MAX(elapsed_ns(block->time_ns, end_ns), 1),
		.weight = block->weight,
		.period = MIN(block->size, block->weight),
		.thread = block->thread,
		.comm = block->comm,
		.cpu = CPU_UNKNOWN,
		.stack = block->stack,
		.labels = block->labels,
		.flags = SAMPLE_HEAP | flags,
	};
	if (sample.weight)
		profile_add_sample(recorder->options.writer, &sample);
}

/* The event's thread, or else the main one, as a method that polls misses short threads. */
static struct thread *find_thread(struct tasks *tasks, const struct raw_event *event)
{
	struct process **process = process_map_find(&tasks->processes, event->pid);
	struct thread *thread =
		process ? tasks_find_in_namespace(tasks, *process, event->tid) : NULL;
	if (thread && thread->process == *process)
		return thread;
	thread = tasks_find(tasks, event->pid);
	if (thread || !process)
		return thread;
	map_for_each(thread_map, entry, &tasks->threads)
		if (entry->value->process == *process)
			return entry->value;
	return NULL;
}

/* For a process that the method has missed. It lingers like any that has exited. */
static struct thread *add_thread(struct tasks *tasks, uint32_t pid, uint64_t time_ns)
{
	struct thread *thread = tasks_add(tasks, pid, pid, NULL, time_ns);
	thread->row.flags = THREAD_EXITED | (thread->row.flags & THREAD_LAUNCHED);
	return thread;
}

static struct block make_block(struct recorder *recorder, const struct raw_event *event,
			       uint64_t time_ns)
{
	struct tasks *tasks = &recorder->tasks;
	struct thread *thread = find_thread(tasks, event) ?: add_thread(tasks, event->pid, time_ns);
	const struct raw_stack *raw = &event->heap.stack;
	struct sample now = thread_sample(thread, STATE_RUNNING, time_ns);
	return (struct block){
		.time_ns = time_ns,
		.size = event->heap.size,
		.weight = event->heap.weight,
		.thread = now.thread,
		.comm = now.comm,
		.stack = raw->size ?
				 stacks_intern(&recorder->stacks, thread, raw) :
				 stacks_intern_label(&recorder->stacks, NULL, LABEL_NO_STACK, NULL),
		.labels = now.labels,
	};
}

static void free_block(struct recorder *recorder, struct heap_process *process, uint64_t id,
		       uint64_t time_ns)
{
	const struct block *block = block_map_find(&process->blocks, id);
	if (!block)
		return;
	end_block(recorder, process, block, time_ns, 0);
	block_map_remove(&process->blocks, id);
}

static size_t first_above(const struct heap_process *process, uint64_t address)
{
	return COUNT_LEADING(i, process->mapped.count, process->mapped.items[i].end <= address);
}

static void insert_mapped(struct heap_process *process, size_t at, struct mapped_block mapped)
{
	vector_reserve(&process->mapped, process->mapped.count + 1);
	struct mapped_block *items = process->mapped.items;
	memmove(items + at + 1, items + at, (process->mapped.count++ - at) * sizeof(*items));
	items[at] = mapped;
}

/* Makes `address` the start of a block, if it lies within one. Returns the first block above it. */
static size_t split_at(struct heap_process *process, uint64_t address)
{
	size_t at = first_above(process, address);
	if (at == process->mapped.count || process->mapped.items[at].start >= address)
		return at;
	struct mapped_block *low = &process->mapped.items[at], high = *low;
	double share = (double)(address - low->start) / (double)(low->end - low->start);
	low->block.weight =
		MIN(whole_part(share * (double)high.block.weight + 0.5), high.block.weight);
	high.block.weight -= low->block.weight;
	low->end = high.start = address;
	insert_mapped(process, at + 1, high);
	return at + 1;
}

/* Returns the weight of what was there. */
static uint64_t unmap(struct recorder *recorder, struct heap_process *process, uint64_t start,
		      uint64_t size, uint64_t time_ns)
{
	size_t first = split_at(process, start);
	size_t last = split_at(process, start + MIN(size, UINT64_MAX - start));
	if (first >= last)
		return 0;
	struct mapped_block *items = process->mapped.items;
	uint64_t before = process->live_bytes;
	for (size_t i = first; i < last; i++)
		end_block(recorder, process, &items[i].block, time_ns, 0);
	memmove(items + first, items + last, (process->mapped.count - last) * sizeof(*items));
	process->mapped.count -= last - first;
	return before - process->live_bytes;
}

static void map(struct recorder *recorder, struct heap_process *process,
		const struct raw_event *event, uint64_t time_ns)
{
	const struct raw_heap *heap = &event->heap;
	uint64_t weight = heap->weight;
	if (heap->action == RAW_HEAP_REMAP) {
		uint64_t old = unmap(recorder, process, heap->old_id, heap->old_size, time_ns);
		weight = whole_part((double)old / (double)MAX(heap->old_size, 1) *
				    (double)heap->size);
	}
	unmap(recorder, process, heap->id, heap->size, time_ns);
	if (!weight || heap->id + heap->size <= heap->id)
		return;
	struct mapped_block mapped = { heap->id, heap->id + heap->size,
				       make_block(recorder, event, time_ns) };
	process->live_bytes += mapped.block.weight = weight;
	insert_mapped(process, first_above(process, heap->id), mapped);
}

static void end_resident(struct recorder *recorder, struct heap_process *process, uint64_t end_ns,
			 uint16_t flags)
{
	struct sample *filler = &process->resident;
	filler->duration_ns = MAX(elapsed_ns(filler->time_ns, end_ns), 1);
	filler->flags |= flags;
	if (filler->weight)
		profile_add_sample(recorder->options.writer, filler);
}

/* For a process whose runtime keeps its objects out of the shim's sight; else NULL. Free it. */
static char *own_heap_label(struct recorder *recorder, const struct process *process)
{
	const char *language = languages_own_heap(&recorder->stacks.languages, process);
	if (!language)
		return NULL;
	if (!recorder->heaps.has_told_of_own_heap) {
		AUTO(mem_free) char *text = string_format(
			"%s objects are not seen, because their runtime keeps a heap of its own. The sites are those of native memory.",
			language);
		profile_add_note(recorder->options.writer, "heap-not-seen", text);
	}
	recorder->heaps.has_told_of_own_heap = true;
	return string_format("[heap not seen: %s]", language);
}

static void see_resident(struct recorder *recorder, struct heap_process *process,
			 const struct raw_event *event, uint64_t time_ns)
{
	const struct thread *thread = find_thread(&recorder->tasks, event);
	if (!thread)
		return;
	AUTO(mem_free) char *own_heap =
		event->heap.unseen_label ? NULL : own_heap_label(recorder, thread->process);
	const char *unseen = event->heap.unseen_label ?: own_heap;
	uint64_t bytes = elapsed_ns(unseen ? process->live_bytes : 0, event->heap.size);
	uint64_t before = process->resident.weight;
	uint16_t flags = SAMPLE_HEAP | SAMPLE_FILLER | (unseen ? SAMPLE_UNPLACED : 0);
	if (MAX(bytes, before) - MIN(bytes, before) <= before / RESIDENT_STEP &&
	    flags == process->resident.flags)
		return;
	end_resident(recorder, process, time_ns, 0);
	struct sample *filler = &process->resident;
	*filler = thread_sample(thread, STATE_RUNNING, time_ns);
	filler->stack = stacks_intern_label(&recorder->stacks, NULL, unseen ?: LABEL_OUTSIDE, NULL);
	filler->weight = bytes;
	filler->flags = flags;
	if (unseen) {
		filler->period = elapsed_ns(process->resident_peak, bytes);
		process->resident_peak += filler->period;
	}
}

/* A block that may have been freed is given no lifetime beyond the time when that was lost. */
static void leave_block(struct recorder *recorder, struct heap_process *process,
			const struct block *block, uint64_t end_ns)
{
	uint64_t doubtful_ns = recorder->heaps.doubtful_before_ns;
	if (block->time_ns < doubtful_ns)
		end_block(recorder, process, block, MIN(end_ns, doubtful_ns), 0);
	else
		end_block(recorder, process, block, end_ns, SAMPLE_NEVER_FREED);
}

static void end_process(struct recorder *recorder, struct heap_process *process, uint64_t time_ns)
{
	/* So that what is left is live at the process's last moment. */
	uint64_t end_ns = time_ns + 1;
	map_for_each(block_map, entry, &process->blocks)
		leave_block(recorder, process, &entry->value, end_ns);
	vector_for_each(mapped, &process->mapped)
		leave_block(recorder, process, &mapped->block, end_ns);
	end_resident(recorder, process, end_ns, SAMPLE_NEVER_FREED);
	heap_process_destroy(process);
}

void heaps_handle(struct recorder *recorder, const struct raw_event *event, uint64_t time_ns)
{
	struct heaps *heaps = &recorder->heaps;
	const struct raw_heap *heap = &event->heap;
	if (heap->action == RAW_HEAP_FREES_LOST) {
		heaps->doubtful_before_ns = time_ns;
		return;
	}
	struct heap_process **slot = heap_processes_insert(&heaps->processes, event->pid, NULL);
	struct heap_process *process = *slot = *slot ?: NEW(struct heap_process);
	switch (heap->action) {
	case RAW_HEAP_BEGIN:
		if (!find_thread(&recorder->tasks, event))
			add_thread(&recorder->tasks, event->pid, time_ns);
		break;
	case RAW_HEAP_ALLOCATE:
		free_block(recorder, process, heap->id, time_ns);
		*block_map_insert(&process->blocks, heap->id, NULL) =
			make_block(recorder, event, time_ns);
		process->live_bytes += heap->weight;
		break;
	case RAW_HEAP_FREE:
		free_block(recorder, process, heap->id, time_ns);
		break;
	case RAW_HEAP_MAP:
	case RAW_HEAP_REMAP:
		map(recorder, process, event, time_ns);
		break;
	case RAW_HEAP_UNMAP:
		unmap(recorder, process, heap->id, heap->size, time_ns);
		break;
	case RAW_HEAP_RESIDENT:
		see_resident(recorder, process, event, time_ns);
		break;
	default:
		end_process(recorder, process, time_ns);
		heap_processes_remove(&heaps->processes, event->pid);
	}
}

void heaps_close_file(struct recorder *recorder)
{
	map_for_each(heap_processes, entry, &recorder->heaps.processes) {
		end_resident(recorder, entry->value, recorder->latest_ns, 0);
		entry->value->resident = (struct sample){ 0 };
	}
}
