/* CRuby. Each thread has a stack of control frames, and runs them only while it holds the GVL. */
#include "runtime/ruby/ruby.h"

#include "base/text.h"
#include "runtime/placement.h"
#include "runtime/ruby/methods.h"

/* What is kept of a process is dropped at this size, and read again as it is needed. */
#define KEPT_BYTES_MAX (64 << 20)
#define VM_SEARCH_PERIOD_NS (20 * NS_PER_MS)
#define VM_SEARCHES_MAX 100

#define THREAD_WORDS (sizeof(struct ruby_thread_reading) / 8)
#define FRAME_WORDS (sizeof(struct ruby_frame_reading) / 8)
#define FRAME_KIND_MASK 0x7fff0001
#define FRAME_KIND_C_METHOD 0x55550001
#define FRAME_KIND_DUMMY 0x79990001
#define FRAME_FLAG_IN_C 0x80

#define CONDITION_SIZE 48
/* The GVL's mutex and condition variables are in this first part of a ractor. */
#define RACTOR_LOCKS_REACH 528

/* The thread of the last stack, for explain_wait(). */
struct last_thread {
	uint32_t tid;
	struct ruby_thread_reading reading;
	uint32_t function; /* of its innermost frame */
	uint64_t mutex; /* that it waits with, if it waits on its own condition variable */
};

struct ruby {
	struct runtime_process *process;
	struct ruby_methods methods;
	uint64_t next_search_ns;
	unsigned int searches;
	struct last_thread last;
};

/* The methods in which a thread waits for something other than the GVL. */
static const struct runtime_clue waiting_methods[] = {
	{ "Kernel#sleep", REASON_SLEEP },
	{ "Kernel.sleep", REASON_SLEEP },
	{ "Thread.stop", REASON_PARKED },
	{ "Thread#join", REASON_JOIN },
	{ "Thread#value", REASON_JOIN },
	{ "Thread::Mutex#sleep", REASON_CONDVAR },
	{ "Thread::ConditionVariable#wait", REASON_CONDVAR },
	{ "Thread::Queue#pop", REASON_CONDVAR },
	{ "Thread::SizedQueue#pop", REASON_CONDVAR },
	{ "Thread::SizedQueue#push", REASON_CONDVAR },
	{ 0 },
};

/* These count only as the innermost frame: the block of `synchronize` may wait for anything. */
static const char *const locking_methods[] = { "Thread::Mutex#lock", "Thread::Mutex#synchronize",
					       "Monitor#enter", "Monitor#synchronize" };

static void *detect(const struct binary *binary)
{
	return ruby_layout_read(binary);
}

/* A stripped binary of Ruby 3.3 or later does not say where the VM is until that has started. */
static void seek_vm(struct ruby *ruby)
{
	uint64_t pointer = ruby_find_vm_pointer(&ruby->methods.heap);
	const struct ruby_offsets *offsets = ruby->methods.heap.offsets;
	ruby->next_search_ns = ruby->methods.now_ns + VM_SEARCH_PERIOD_NS;
	if (pointer)
		ruby->process->program = ruby_program_create(offsets, pointer);
	else if (++ruby->searches == VM_SEARCHES_MAX)
		runtime_report(
			ruby->process,
			"Ruby methods do not show: the VM of this stripped build of Ruby %d.%d was not found.",
			offsets->major, offsets->minor);
}

static void *attach(const void *detected, struct runtime_process *process)
{
	const struct ruby_layout *layout = detected;
	if (!layout->offsets) {
		runtime_report(
			process,
			"Ruby methods do not show: hotwait does not know Ruby %u.%u. It reads 3.1 to 4.0, on 64-bit machines.",
			layout->major, layout->minor);
		return NULL;
	}
	struct ruby *ruby = NEW(struct ruby);
	ruby->process = process;
	ruby->methods.heap =
		(struct ruby_heap){ layout->offsets, process,
				    layout->symbols ? process->bias + layout->symbols : 0 };
	if (layout->vm_pointer)
		process->program =
			ruby_program_create(layout->offsets, process->bias + layout->vm_pointer);
	else
		seek_vm(ruby);
	return ruby;
}

static void detach(void *instance)
{
	struct ruby *ruby = instance;
	ruby_methods_deinit(&ruby->methods);
	free(ruby);
}

/* All of YJIT's code runs in the one native frame with which it was entered. */
static enum unwind_step_result step(void *instance, struct unwind_step *frame)
{
	return UNWIND_STEP_SEARCH;
}

static void add_frame(struct ruby *ruby, struct placement *placement,
		      const struct ruby_frame_reading *frame)
{
	uint64_t kind = frame->flags & FRAME_KIND_MASK;
	if (kind == FRAME_KIND_C_METHOD) {
		const struct ruby_c_method *method =
			ruby_c_method_of(&ruby->methods, frame->method);
		if (method)
			placement_add(placement, method->function, 0, method->code);
		else
			placement_add_label(placement, "[unknown Ruby]");
	} else if (kind != FRAME_KIND_DUMMY && !(frame->flags & FRAME_FLAG_IN_C) && frame->iseq) {
		const struct ruby_iseq *iseq = ruby_iseq_of(&ruby->methods, frame);
		if (iseq)
			placement_add(placement, iseq->function, ruby_iseq_line(iseq, frame->pc),
				      0);
		else
			placement_add_label(placement, "[unknown Ruby]");
	}
}

/*
 * A thread sleeps and waits for the GVL on one condition variable, but with different mutexes.
 * While it waits, glibc keeps the addresses of both side by side on its stack.
 */
static uint64_t mutex_of_wait(const struct ruby *ruby, const struct runtime_sample *sample,
			      const struct ruby_thread_reading *thread)
{
	enum { WORDS_MAX = 64 };
	const struct ruby_offsets *at = ruby->methods.heap.offsets;
	struct cursor c = cursor_over(sample->stack.data, MIN(sample->stack.size, 8 * WORDS_MAX));
	for (uint64_t word = 0, next; cursor_left(&c); word = next) {
		next = cursor_u64(&c);
		if (word == thread->native_thread + at->native_condition &&
		    (next == thread->thread + at->thread_interrupt_lock ||
		     next - thread->ractor < RACTOR_LOCKS_REACH))
			return next;
	}
	return 0;
}

static void read_stack(void *instance, const struct runtime_sample *sample,
		       struct runtime_stack *out)
{
	struct ruby *ruby = instance;
	ruby->methods.now_ns = MAX(ruby->methods.now_ns, sample->time_ns);
	ruby->last.tid = 0;
	if (!ruby->process->program && ruby->searches < VM_SEARCHES_MAX &&
	    sample->time_ns >= ruby->next_search_ns)
		seek_vm(ruby);
	const struct raw_stack *raw = sample->raw;
	if (raw->reading_count < THREAD_WORDS)
		return;
	if (ruby->methods.kept_bytes > KEPT_BYTES_MAX)
		ruby_methods_deinit(&ruby->methods);

	struct placement placement = placement_begin(ruby->process, sample, out);
	if (raw->reading_count == FRAME_WORDS_MAX)
		placement_add_label(&placement, PLACEMENT_TOO_DEEP);
	for (size_t i = (raw->reading_count - THREAD_WORDS) / FRAME_WORDS; i-- > 0;) {
		struct ruby_frame_reading frame;
		memcpy(&frame, raw->reading + THREAD_WORDS + i * FRAME_WORDS, sizeof(frame));
		add_frame(ruby, &placement, &frame);
	}
	placement_end(&placement);

	struct last_thread *last = &ruby->last;
	last->tid = sample->tid;
	memcpy(&last->reading, raw->reading, sizeof(last->reading));
	last->function = out->frames.count ? out->frames.items[0].function : 0;
	last->mutex = mutex_of_wait(ruby, sample, &last->reading);
	/* A thread that waits for the GVL, or sleeps, is in no blocking region either. */
	if (!last->reading.blocking_region && !last->mutex)
		out->held_lock = last->reading.ractor;
}

static enum wait_reason reason_of_method(const struct ruby *ruby, uint32_t function)
{
	const struct runtime_functions *functions = ruby->process->functions;
	const char *name = function ? string_text(&functions->strings,
						  functions->list.items[function - 1].name) :
				      "";
	for (size_t i = 0; i < ARRAY_SIZE(locking_methods); i++)
		if (text_equal(name, locking_methods[i]))
			return REASON_MUTEX;
	const struct runtime_clue *clue = runtime_find_clue(&ruby_runtime, name);
	return clue ? clue->reason : REASON_NONE;
}

static void explain_wait(void *instance, struct runtime_wait *wait)
{
	struct ruby *ruby = instance;
	struct last_thread last = ruby->last;
	ruby->last.tid = 0;
	if (last.tid != wait->tid)
		return;
	const struct ruby_offsets *at = ruby->methods.heap.offsets;
	uint64_t address = wait->cause.lock_address;
	bool on_own =
		address - (last.reading.native_thread + at->native_condition) < CONDITION_SIZE;
	bool on_ractors = address - last.reading.ractor < RACTOR_LOCKS_REACH;
	bool sleeps = last.mutex == last.reading.thread + at->thread_interrupt_lock;
	enum wait_reason reason = reason_of_method(ruby, last.function);
	/* From 3.3 on, a thread that is woken sleeps on until it has the GVL, in a single wait. */
	bool has_own_reason = on_own && reason && ruby_is_at_least(at, 3, 3);

	wait->is_global_lock = (on_own || on_ractors) && !sleeps && !has_own_reason;
	/* Before 3.3, one sleeping thread also polls for signals. */
	if (!wait->is_global_lock && !(reason && (on_own || wait->cause.reason == REASON_POLL)))
		return;
	wait->cause = (struct raw_cause){ wait->is_global_lock ? REASON_MUTEX : reason,
					  .syscall = wait->cause.syscall };
	if (wait->cause.reason != REASON_MUTEX)
		return;
	wait->cause.lock_address = wait->is_global_lock ? last.reading.ractor : last.reading.self;
	wait->cause.is_managed = !wait->is_global_lock;
	wait->lock_name = wait->is_global_lock ? "GVL" : "Mutex";
}

static bool is_library(const char *function, const char *file)
{
	return !*file || text_starts_with(file, "<internal:") ||
	       (strstr(file, "/lib/ruby/") && !strstr(file, "/gems/"));
}

static const struct runtime_clue native_clues[] = {
	{ "garbage_collect", .activity = "[garbage collection]" },
	{ "gc_start", .activity = "[garbage collection]" },
	{ "gc_continue", .activity = "[garbage collection]" },
	{ "gc_marks", .activity = "[garbage collection]" },
	{ "gc_sweep", .activity = "[garbage collection]" },
	{ 0 },
};

const struct runtime ruby_runtime = {
	.name = "[ruby]",
	.detect = detect,
	.attach = attach,
	.detach = detach,
	.step = step,
	.read_stack = read_stack,
	.explain_wait = explain_wait,
	.is_library = is_library,
	.generates_code = true,
	.native_clues = native_clues,
	.language_clues = waiting_methods,
};
