#include "runtime/python/python.h"

#include "base/clock.h"
#include "base/text.h"
#include "runtime/python/code.h"
#include "runtime/python/locks.h"

#define UNREAD_FUNCTION "[unread Python function]"
#define UNREAD_FRAMES "[unread Python frames]"
#define NAME_INTERVAL_NS NS_PER_S
#define THREADS_MAX 65536
/* With this many code objects in a row that make no sense, and none that does, the layout is off.
 */
#define UNREAD_BEFORE_REPORT 500
/* struct _gil_runtime_state, from its holder on: three words, two condvars and two mutexes. */
#define GIL_TAIL_SIZE(arch) (24 + 2 * (48 + ((arch) == ARCH_ARM64 ? 48 : 40)))

/* When a thread's name was last read, from which threading.Thread, and which name it had then. */
struct naming {
	uint64_t object, time_ns;
	uint32_t name;
};

DEFINE_MAP(naming_map, uint32_t, struct naming);

struct python {
	const struct python_binary *binary;
	struct runtime_process *process;
	struct python_heap heap;
	struct python_code_map codes;
	struct naming_map namings; /* by tid */
	struct buffer thread_name;
	uint32_t unread_count;
	bool has_read;

	/* From the last reading, for the wait that it may belong to. */
	uint64_t gil;
	uint32_t reader_tid, gil_holder_tid;
	struct python_wait_site site;
};

static void *detect(const struct binary *binary)
{
	struct python_binary found;
	return python_binary_read(binary, &found) ? mem_copy(&found, sizeof(found)) : NULL;
}

static void *attach(const void *detected, struct runtime_process *process)
{
	const struct python_binary *binary = detected;
	if (*binary->problem) {
		runtime_report(process, "%s", binary->problem);
		return NULL;
	}
	struct python *python = NEW(struct python);
	*python = (struct python){ binary, process, { process, &binary->layout } };
	process->program = python_program_create(&binary->layout, binary->runtime + process->bias);
	return python;
}

static void detach(void *instance)
{
	struct python *python = instance;
	python_codes_deinit(&python->codes);
	naming_map_deinit(&python->namings);
	vector_deinit(&python->thread_name);
	index_map_deinit(&python->site.takes_lock);
	free(python);
}

/* Finds the native frame that executes each run of Python frames, from the innermost on. */
struct merger {
	const struct python *python;
	const struct runtime_sample *sample;
	struct runtime_stack *out;
	size_t placed; /* how many of the frames have their native one */
	uint32_t native; /* that of the last */
	uint64_t cframe;
};

static uint32_t next_evaluator(const struct merger *merger, uint32_t from)
{
	const struct binary_symbol *evaluator = &merger->python->binary->evaluator;
	while (from < merger->sample->native_count &&
	       merger->sample->addresses[from] - evaluator->address >= evaluator->size)
		from++;
	return from;
}

/*
 * From 3.10 on, each call of the evaluator leaves an address on the C stack. Before, and with a
 * chain of frame pointers, its frames are counted; that misses the parts that a compiler moved
 * away.
 */
static uint32_t find_evaluator(struct merger *merger, uint64_t entry_frame)
{
	const struct python_layout *layout = &merger->python->binary->layout;
	const struct runtime_sample *sample = merger->sample;
	if (layout->minor <= 9 || !sample->stack.size) {
		uint32_t found = next_evaluator(merger, merger->native + !!merger->placed);
		return found == sample->native_count && sample->is_whole ? merger->native : found;
	}
	uint64_t address = layout->outer_cframe ? merger->cframe : entry_frame;
	if (layout->outer_cframe &&
	    !runtime_stack_word(&sample->stack, address + layout->outer_cframe, 8, &merger->cframe))
		merger->cframe = UINT64_MAX;
	return runtime_native_frame_at(sample, address);
}

static void place_frames(struct merger *merger, uint32_t native)
{
	merger->native = MAX(merger->native, native);
	for (; merger->placed < merger->out->frames.count; merger->placed++)
		merger->out->frames.items[merger->placed].native = merger->native;
}

static void add_label(struct merger *merger, const char *label)
{
	vector_push(&merger->out->frames,
		    { runtime_intern_function(merger->python->process, label, "", 0) });
}

static enum python_code_kind add_frame(struct python *python, struct merger *merger,
				       const struct python_frame_words *frame)
{
	struct python_code *code = python_codes_find(&python->codes, &python->heap, frame);
	if (!merger->out->frames.count && code->kind == PYTHON_CODE_ORDINARY)
		python->site.place = hash_bytes(frame, sizeof(*frame));
	if (code->kind == PYTHON_CODE_UNREAD)
		add_label(merger, UNREAD_FUNCTION);
	else if (code->kind != PYTHON_CODE_HIDDEN)
		vector_push(&merger->out->frames,
			    { code->function, python_code_line(code, &python->heap, frame) });
	python->has_read |= code->kind != PYTHON_CODE_UNREAD;
	return code->kind;
}

/* An unnamed thread is "Thread-17 (target)". With the number, each request would be its own row. */
static const char *without_counter(char *name)
{
	const size_t stem = strlen("Thread");
	if (!text_starts_with(name, "Thread-"))
		return name;
	const char *rest = name + stem + 1 + strspn(name + stem + 1, "0123456789");
	if (rest > name + stem + 1 && (!*rest || text_starts_with(rest, " (")))
		memmove(name + stem, rest, strlen(rest) + 1);
	return name;
}

static void read_thread_name(struct python *python, const struct runtime_sample *sample,
			     uint64_t object, struct runtime_stack *out)
{
	if (naming_map_count(&python->namings) >= THREADS_MAX)
		naming_map_clear(&python->namings);
	struct naming *naming = naming_map_insert(&python->namings, sample->tid, NULL);
	/* From 3.14 on, a thread tells the kernel the first 15 bytes, maybe after a reading. */
	if (naming->object == object && naming->name == sample->name &&
	    sample->time_ns < naming->time_ns + NAME_INTERVAL_NS)
		return;
	*naming = (struct naming){ object, sample->time_ns, sample->name };
	uint64_t name = python_read_attribute(&python->heap, object, "_name");
	if (python_read_str(&python->heap, name, &python->thread_name))
		out->thread_name = without_counter(buffer_text(&python->thread_name));
}

static void read_frames(struct python *python, struct merger *merger, struct cursor *words)
{
	enum python_code_kind outermost = PYTHON_CODE_ORDINARY;
	for (;;) {
		struct python_frame_words frame = { cursor_u64(words) };
		frame.instruction = cursor_u64(words);
		if (frame.code != PYTHON_MARK_ENTRY && frame.code != PYTHON_MARK_END) {
			frame.name = cursor_u64(words);
			frame.file = cursor_u64(words);
			frame.first_line = cursor_u64(words);
		}
		if (words->failed) {
			add_label(merger, UNREAD_FRAMES);
			return;
		}
		if (frame.code == PYTHON_MARK_END) {
			if (outermost == PYTHON_CODE_THREAD_START)
				read_thread_name(python, merger->sample,
						 frame.instruction & ~UINT64_C(7), merger->out);
			return;
		}
		if (frame.code != PYTHON_MARK_ENTRY)
			outermost = add_frame(python, merger, &frame);
		bool is_entry =
			frame.code == PYTHON_MARK_ENTRY || python->binary->layout.minor <= 10;
		if (is_entry && merger->placed < merger->out->frames.count)
			place_frames(merger, find_evaluator(merger, frame.instruction));
	}
}

static void see_gil(struct python *python, const struct runtime_sample *sample,
		    const struct python_thread_words *thread, struct runtime_stack *out)
{
	bool is_held = thread->gil_locked == 1;
	python->gil = thread->gil;
	python->reader_tid = sample->tid;
	python->gil_holder_tid = is_held ? (uint32_t)thread->gil_holder_tid : 0;
	if (is_held && thread->state && thread->gil_holder == thread->state)
		out->held_lock = thread->gil;
}

/* Frames that never make sense, in a process that is still there, are not worth showing. */
static void check_sense(struct python *python, struct runtime_stack *out)
{
	if (python->has_read || !out->frames.count ||
	    !runtime_read_pointer(python->process, python->binary->runtime + python->process->bias +
							   python->binary->layout.interpreters))
		return;
	out->frames.count = 0;
	if (++python->unread_count == UNREAD_BEFORE_REPORT)
		runtime_report(python->process,
			       "Python functions do not show: the memory of this build of CPython "
			       "3.%u is not laid out as that of its releases.",
			       python->binary->layout.minor);
}

static void keep_top_of_stack(struct python_wait_site *site, const struct unwind_bytes *stack)
{
	site->place = 0;
	site->stack_address = stack->address;
	site->stack_size = MIN(stack->size, sizeof(site->stack));
	if (site->stack_size)
		memcpy(site->stack, stack->data, site->stack_size);
}

static void read_stack(void *instance, const struct runtime_sample *sample,
		       struct runtime_stack *out)
{
	struct python *python = instance;
	struct merger merger = { python, sample, out };
	struct cursor words =
		cursor_over(sample->raw->reading, sample->raw->reading_count * sizeof(uint64_t));
	struct python_thread_words thread;
	const uint8_t *header = cursor_take(&words, sizeof(thread));
	keep_top_of_stack(&python->site, &sample->stack);
	if (!header) {
		uint32_t evaluator = next_evaluator(&merger, 0);
		if (evaluator < sample->native_count && !python->process->problem)
			add_label(&merger, UNREAD_FRAMES);
		place_frames(&merger, evaluator);
		return;
	}
	memcpy(&thread, header, sizeof(thread));
	see_gil(python, sample, &thread, out);
	merger.cframe = thread.cframe;
	read_frames(python, &merger, &words);
	/* What is left is the end of a reading that was cut short. */
	place_frames(&merger, next_evaluator(&merger, merger.native + !!merger.placed));
	check_sense(python, out);
}

/* The GIL is made of two mutexes and two condition variables. A wait on any is one for it. */
static void explain_wait(void *instance, struct runtime_wait *wait)
{
	struct python *python = instance;
	uint64_t size = python_gil_holder(&python->binary->layout) +
			GIL_TAIL_SIZE(python->process->binary->arch);
	bool is_fresh = python->reader_tid == wait->tid;
	python->reader_tid = 0;
	if (python->gil && wait->cause.lock_address - python->gil < size) {
		wait->cause = (struct raw_cause){ REASON_MUTEX, python->gil,
						  is_fresh ? python->gil_holder_tid : 0 };
		wait->lock_name = "GIL";
		wait->is_global_lock = true;
	} else if (is_fresh && wait->cause.reason == REASON_SEMAPHORE) {
		uint64_t lock =
			python_lock_find(&python->heap, &python->site, wait->cause.lock_address);
		if (lock)
			wait->cause = (struct raw_cause){ REASON_MUTEX, lock };
	}
}

/* In a program that has CPython linked into it, only names tell its code from the program's.
 * With -X perf it also generates trampolines. */
static bool folds(const char *function, const char *binary_name)
{
	static const char *const prefixes[] = {
		"py::",	      "Py",	   "_Py",	  "cfunction_", "method_",
		"slot_",      "builtin_",  "run_",	  "pyrun_",	"gen_send",
		"thread_run", "pythread_", "_TAIL_CALL_", "type_call",	"function_code_",
	};
	if (strstr(binary_name, "python") || text_starts_with(function, binary_name))
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(function, prefixes[i]))
			return true;
	return false;
}

static bool is_library(const char *function, const char *file)
{
	return !*file || text_starts_with(file, "<frozen ") ||
	       (strstr(file, "/python3.") && !strstr(file, "-packages/"));
}

static const struct runtime_clue native_clues[] = {
	/* These two count where the GIL's address is not known, as in a perf.data. */
	{ "take_gil", REASON_MUTEX },
	{ "PyEval_RestoreThread", REASON_MUTEX },
	{ "Py_InitializeFromConfig", .activity = "[Python start-up]" },
	{ "Py_FinalizeEx", .activity = "[Python shutdown]" },
	{ "_Py_Finalize", .activity = "[Python shutdown]" },
	{ "gc_collect_main", .activity = "[garbage collection]" },
	{ "_PyGC_Collect", .activity = "[garbage collection]" },
	{ 0 },
};

/* All of these wait on a lock of the _thread module, but for another thread's work. */
static const struct runtime_clue language_clues[] = {
	{ "Condition.wait", REASON_CONDVAR },
	{ "Thread.join", REASON_JOIN },
	{ "_wait_for_tstate_lock", REASON_JOIN }, /* before 3.11, names have no class */
	{ "_shutdown", REASON_JOIN },
	{ 0 },
};

const struct runtime python_runtime = {
	.name = "[python]",
	.detect = detect,
	.attach = attach,
	.detach = detach,
	.read_stack = read_stack,
	.explain_wait = explain_wait,
	.folds = folds,
	.is_library = is_library,
	.native_clues = native_clues,
	.language_clues = language_clues,
};
