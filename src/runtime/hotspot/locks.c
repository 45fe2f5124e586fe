/*
 * A Java thread always blocks on a condition variable of its own. The JVM notes which lock that is
 * for, but the note is gone by the time that a finished wait reaches the recorder. The copy of the
 * stack is from the wait itself, and the frames that are taking the lock hold its address.
 */
#include "runtime/hotspot/locks.h"

#include "base/text.h"
#include "runtime/hotspot/methods.h"

#define LOCKS_PACKAGE "java.util.concurrent.locks."
#define SEARCH_SIZE_MAX 4096
#define FRAMES_SEARCHED 12
#define CANDIDATES_MAX 8
/* From markWord.hpp: the low bits of an object's header, and where a compact one has its class. */
#define MARK_STATE_MASK 3
#define MARK_HAS_MONITOR 2
#define MARK_CLASS_SHIFT 42

/* The part of a thread's stack that holds the address of the lock that it is taking. */
struct lock_search {
	enum java_lock_kind kind;
	struct cursor words;
};

static bool enters_monitor(const struct hotspot *vm, const struct unwind_frame *frame)
{
	const struct binary_symbol *functions = vm->exports->monitor_entries;
	for (size_t i = 0; i < ARRAY_SIZE(vm->exports->monitor_entries); i++)
		if (frame->pc - vm->process->bias - functions[i].address < functions[i].size)
			return true;
	return false;
}

/* The native frames from `first` to `last`. */
static struct lock_search search_frames(enum java_lock_kind kind,
					const struct runtime_sample *sample, size_t first,
					size_t last)
{
	const struct unwind_bytes *stack = &sample->stack;
	uint64_t start = sample->native[first].stack_pointer;
	uint64_t end = last + 1 < sample->native_count ? sample->native[last + 1].stack_pointer : 0;
	struct cursor c = cursor_over(stack->data, stack->size);
	cursor_seek(&c, start - stack->address);
	return (struct lock_search){ kind, cursor_slice(&c, MIN(end - start, SEARCH_SIZE_MAX)) };
}

static const char *frame_name(const struct hotspot *vm, const struct runtime_frame *frame)
{
	const struct runtime_functions *functions = vm->process->functions;
	return string_text(&functions->strings, functions->list.items[frame->function - 1].name);
}

static struct lock_search plan_search(const struct hotspot *vm, const struct runtime_sample *sample,
				      const struct runtime_stack *stack)
{
	const struct runtime_frame *frames = stack->frames.items;
	if (!stack->frames.count)
		return (struct lock_search){ 0 };
	for (size_t i = 0; i < MIN(frames->native, FRAMES_SEARCHED); i++)
		if (enters_monitor(vm, &sample->native[i]))
			return search_frames(JAVA_LOCK_MONITOR, sample, 0, i);
	if (!text_equal(frame_name(vm, frames), "jdk.internal.misc.Unsafe.park"))
		return (struct lock_search){ 0 };

	/* Java 11 parks in a helper of the method that loops until it has the lock. */
	for (size_t i = 1; i < MIN(stack->frames.count, FRAMES_SEARCHED); i++) {
		const char *name = frame_name(vm, &frames[i]);
		if (!text_starts_with(name, LOCKS_PACKAGE))
			break;
		if (strstr(name, "Synchronizer.acquire") || strstr(name, "Synchronizer.doAcquire"))
			return search_frames(JAVA_LOCK_SYNCHRONIZER, sample, frames->native,
					     frames[i].native);
	}
	return (struct lock_search){ 0 };
}

/* Objects move and monitors are freed, so what was known is dropped with each epoch. */
static void refresh(struct hotspot *vm)
{
	struct known_locks *known = &vm->known_locks;
	if (known->epoch == vm->epoch || !vm_is_alive(vm))
		return;
	index_map_clear(&known->by_address);
	uint64_t region = vm_pointer(vm, 0, VM_OBJECT_HEAP) + vm->layout.of[VM_OBJECT_HEAP_REGION];
	known->epoch = vm->epoch;
	known->heap_start = vm_pointer(vm, region, VM_REGION_START);
	known->heap_size = 8 * vm_pointer(vm, region, VM_REGION_WORDS);
	known->compressed_oops = vm_field(vm, 0, VM_COMPRESSED_OOPS, 1);
	known->compressed_classes =
		!vm_has(vm, VM_COMPRESSED_CLASSES) || vm_field(vm, 0, VM_COMPRESSED_CLASSES, 1);
	known->compact_headers = vm_field(vm, 0, VM_COMPACT_HEADERS, 1);
	known->oop_base = vm_pointer(vm, 0, VM_OOP_BASE);
	known->oop_shift = (unsigned int)vm_field(vm, 0, VM_OOP_SHIFT, 4) % 32;
	known->class_base = vm_pointer(vm, 0, VM_CLASS_BASE);
	known->class_shift = (unsigned int)vm_field(vm, 0, VM_CLASS_SHIFT, 4) % 32;
}

static bool append_class_of(const struct hotspot *vm, uint64_t object, struct buffer *out)
{
	const struct known_locks *known = &vm->known_locks;
	uint64_t class = known->compact_headers ?
				 runtime_read_pointer(vm->process, object) >> MARK_CLASS_SHIFT :
				 runtime_read_number(vm->process, object + 8,
						     known->compressed_classes ? 4 : 8);
	if (class && known->compressed_classes)
		class = known->class_base + (class << known->class_shift);
	return class && hotspot_append_class_name(vm, class, out);
}

/* A monitor and its object's header point at each other, unless headers are compact. */
static bool name_monitor(const struct hotspot *vm, uint64_t monitor, struct buffer *out)
{
	uint64_t object = vm_pointer(vm, monitor, VM_MONITOR_OBJECT);
	if (object && vm->layout.version >= 16)
		object = runtime_read_pointer(vm->process, object); /* through a weak handle */
	uint64_t mark = object ? runtime_read_pointer(vm->process, object) : 0;
	bool has_monitor = vm->known_locks.compact_headers ?
				   (mark & MARK_STATE_MASK) == MARK_HAS_MONITOR :
				   mark == (monitor | MARK_HAS_MONITOR);
	return has_monitor && append_class_of(vm, object, out);
}

/* Each lock has its state in an inner class, such as ReentrantLock$NonfairSync. */
static bool name_synchronizer(const struct hotspot *vm, uint64_t object, struct buffer *out)
{
	AUTO(vector_deinit) struct buffer class = { 0 };
	if (!append_class_of(vm, object, &class))
		return false;
	const char *name = buffer_text(&class);
	if (!text_starts_with(name, LOCKS_PACKAGE "Reentrant") || !text_ends_with(name, "Sync"))
		return false;
	name += strlen(LOCKS_PACKAGE);
	buffer_append(out, name, strcspn(name, "$"));
	return true;
}

static uint32_t lock_name(struct hotspot *vm, uint64_t address)
{
	struct known_locks *known = &vm->known_locks;
	enum java_lock_kind kind = vm->wanted_lock.kind;
	bool is_object = address - known->heap_start < known->heap_size;
	if (!address || address % 8 || address >> 48 ||
	    (kind == JAVA_LOCK_SYNCHRONIZER && !is_object))
		return 0;
	bool added;
	uint32_t *id = index_map_insert(&known->by_address, address | kind, &added);
	AUTO(vector_deinit) struct buffer name = { 0 };
	if (added && (kind == JAVA_LOCK_MONITOR ? name_monitor(vm, address, &name) :
						  name_synchronizer(vm, address, &name)))
		*id = string_intern(&known->names, buffer_text(&name));
	return *id;
}

struct tally {
	struct candidate {
		uint64_t address;
		uint32_t votes;
	} items[CANDIDATES_MAX];
	size_t count;
};

static void vote(struct hotspot *vm, struct tally *tally, uint64_t address)
{
	if (!lock_name(vm, address))
		return;
	size_t i = 0;
	while (i < tally->count && tally->items[i].address != address)
		i++;
	if (i == CANDIDATES_MAX)
		return;
	tally->count = MAX(tally->count, i + 1);
	tally->items[i].address = address;
	tally->items[i].votes++;
}

/* Another lock's address may linger in the frames. The one being taken is passed down them all. */
static uint64_t find_lock(struct hotspot *vm, struct lock_search search)
{
	const struct known_locks *known = &vm->known_locks;
	struct tally tally = { 0 };
	while (cursor_left(&search.words) >= 8) {
		uint64_t word = cursor_u64(&search.words);
		uint64_t halves[] = { word & UINT32_MAX, word >> 32 };
		vote(vm, &tally, word);
		for (size_t i = 0; i < 2; i++)
			if (search.kind == JAVA_LOCK_SYNCHRONIZER && known->compressed_oops)
				vote(vm, &tally, known->oop_base + (halves[i] << known->oop_shift));
	}
	struct candidate best = { 0 };
	for (const struct candidate *item = tally.items; item < tally.items + tally.count; item++)
		if (item->votes >= best.votes)
			best = (struct candidate){ item->votes > best.votes ? item->address : 0,
						   item->votes };
	return best.address;
}

void hotspot_find_wanted_lock(struct hotspot *vm, const struct runtime_sample *sample,
			      const struct runtime_stack *stack)
{
	struct lock_search search = plan_search(vm, sample, stack);
	struct wanted_lock *wanted = &vm->wanted_lock;
	*wanted = (struct wanted_lock){ sample->tid, search.kind };
	if (!search.kind)
		return;
	refresh(vm);
	wanted->address = find_lock(vm, search);
	if (wanted->address)
		wanted->name = string_text(&vm->known_locks.names, lock_name(vm, wanted->address));
}

void hotspot_explain_wait(struct hotspot *vm, struct runtime_wait *wait)
{
	struct wanted_lock wanted = vm->wanted_lock;
	vm->wanted_lock = (struct wanted_lock){ 0 };
	/* On its way to sleep, it may have blocked on something else: a page fault, or malloc's
	 * lock. */
	bool sleeps = wait->cause.lock_address && wait->cause.reason != REASON_MUTEX &&
		      wait->cause.reason != REASON_KERNEL_LOCK;
	/* A synchronizer that was not found may be a semaphore's or a latch's. */
	if (wanted.tid != wait->tid || !sleeps ||
	    (!wanted.address && wanted.kind != JAVA_LOCK_MONITOR))
		return;
	bool is_shared = wanted.name && text_equal(wanted.name, "ReentrantReadWriteLock");
	wait->cause = (struct raw_cause){ is_shared ? REASON_RWLOCK : REASON_MUTEX, wanted.address,
					  .is_managed = true, .syscall = wait->cause.syscall };
	wait->lock_name = wanted.name;
}

void hotspot_forget_locks(struct hotspot *vm)
{
	index_map_deinit(&vm->known_locks.by_address);
	string_table_deinit(&vm->known_locks.names);
}
