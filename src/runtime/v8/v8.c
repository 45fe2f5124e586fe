/*
 * V8, as Node embeds it. Its frames are on the C stack and keep a frame pointer, so each native
 * frame in V8's generated code or builtins stands for one JavaScript frame, or several if it has
 * inlined calls, or none.
 */
#include "runtime/v8/v8.h"

#include "base/text.h"
#include "runtime/v8/step.h"

/* What is kept of a process is dropped at this size, and read again as it is needed. */
#define KEPT_BYTES_MAX (128 << 20)
#define REGEXP_LABEL "[regular expression]"
#define NOTE_GENERATED 1

#define FRAME_SIZE_MAX (8 << 20)

struct v8 {
	struct v8_heap heap;
	struct v8_functions functions;
	struct v8_codes codes;
	struct index_map
		builtins; /* by closure: what it last was, for when the process has ended */
};

/* A native frame that is V8's. */
struct frame {
	const struct runtime_sample *sample;
	uint32_t index;
	uint64_t pointer; /* 0 if it has no frame, or that is not in the copy */
	struct runtime_stack *out;
};

static void *detect(const struct binary *binary)
{
	return v8_layout_read(binary);
}

static void *attach(const void *detected, struct runtime_process *process)
{
	const struct v8_layout *layout = detected;
	if (!layout->is_known) {
		runtime_report(
			process,
			"JavaScript functions do not show: hotwait does not know this build of V8 %d.%d. It reads Node 18 to 26, on 64-bit machines.",
			layout->major, layout->minor);
		return NULL;
	}
	struct v8 *v8 = NEW(struct v8);
	v8->heap = (struct v8_heap){ layout, process };
	v8->functions.heap = v8->codes.heap = &v8->heap;
	v8->codes.functions = &v8->functions;
	return v8;
}

static void forget_objects(struct v8 *v8)
{
	v8_codes_deinit(&v8->codes);
	v8_functions_deinit(&v8->functions);
	index_map_deinit(&v8->builtins);
	index_map_deinit(&v8->heap.types);
	v8->heap.kept_bytes = 0;
}

static void detach(void *instance)
{
	forget_objects(instance);
	free(instance);
}

static enum unwind_step_result step(void *instance, struct unwind_step *frame)
{
	struct v8 *v8 = instance;
	frame->note = NOTE_GENERATED;
	return v8_step_in_generated(&v8->codes, frame);
}

static enum unwind_step_result step_in_binary(void *instance, struct unwind_step *frame)
{
	struct v8 *v8 = instance;
	return v8_step_in_builtin(&v8->codes, frame);
}

static uint64_t frame_slot(const struct frame *frame, int offset)
{
	uint64_t value;
	return frame->pointer && runtime_stack_word(&frame->sample->stack,
						    frame->pointer + (uint64_t)offset, 8, &value) ?
		       value :
		       0;
}

static void add_label(const struct v8 *v8, const struct frame *frame, const char *label)
{
	vector_push(&frame->out->frames,
		    { runtime_intern_function(v8->heap.process, label, "", 0), 0, frame->index });
}

static void add_unknown(const struct v8 *v8, const struct frame *frame)
{
	add_label(v8, frame, "[unknown JavaScript]");
}

static void add_function(const struct v8 *v8, const struct frame *frame,
			 const struct v8_function *function, struct v8_position position)
{
	if (function->id)
		vector_push(&frame->out->frames,
			    { function->id, v8_function_line(function, position.source_offset),
			      frame->index });
	else
		add_unknown(v8, frame);
}

static void add_optimised(const struct v8 *v8, const struct frame *frame,
			  const struct v8_code *code, uint64_t pc)
{
	struct v8_position position =
		v8_positions_find(&code->positions, (int64_t)(pc - code->start));
	/* A call is listed after the one that it is inlined in. */
	for (size_t limit = code->inlined.count; (size_t)position.inlining < limit;) {
		limit = (size_t)position.inlining;
		add_function(v8, frame, &code->inlined.items[limit].callee, position);
		position = code->inlined.items[limit].call;
	}
	add_function(v8, frame, &code->function, position.inlining < 0 ? position : V8_NO_POSITION);
}

static void add_baseline(struct v8 *v8, const struct frame *frame, const struct v8_code *code,
			 uint64_t pc)
{
	/* Until the frame is built, the closure is in a register. */
	enum { RDI = 5, X1 = 1 };
	const struct v8_bytecode *bytecode =
		v8_bytecode_at(&v8->codes, code->bytecode, frame_slot(frame, V8_SLOT_CLOSURE)) ?:
			v8_bytecode_at(&v8->codes, code->bytecode,
				       runtime_register(frame->sample, RDI, X1));
	/* The collector may have moved the bytecode since the code was read. */
	if (!bytecode && frame->index && frame->pointer)
		bytecode = v8_bytecode_at(&v8->codes, frame_slot(frame, V8_SLOT_BYTECODE),
					  frame_slot(frame, V8_SLOT_CLOSURE));
	int32_t offset =
		v8_positions_find(&code->positions, (int64_t)(pc - code->start)).source_offset;
	if (bytecode)
		add_function(v8, frame, &bytecode->function,
			     offset < 0 ? V8_NO_POSITION :
					  v8_positions_find(&bytecode->positions, offset));
	else
		add_unknown(v8, frame);
}

/* False if the code is not compiled from JavaScript. */
static bool add_compiled(struct v8 *v8, const struct frame *frame, const struct v8_code *code,
			 uint64_t pc)
{
	if (!code || code->kind == V8_CODE_OTHER)
		return false;
	if (code->kind == V8_CODE_OPTIMISED)
		add_optimised(v8, frame, code, pc);
	else if (code->kind == V8_CODE_BASELINE)
		add_baseline(v8, frame, code, pc);
	else
		add_label(v8, frame, REGEXP_LABEL);
	return true;
}

/* False if the frame is not the interpreter's. */
static bool add_interpreted(struct v8 *v8, const struct frame *frame)
{
	uint64_t address = frame_slot(frame, V8_SLOT_BYTECODE);
	uint64_t offset = frame_slot(frame, V8_SLOT_BYTECODE_OFFSET);
	if (!v8_is_object(address))
		return false;
	const struct v8_bytecode *bytecode =
		v8_bytecode_at(&v8->codes, address, frame_slot(frame, V8_SLOT_CLOSURE));
	if (bytecode) {
		/* The offset is from the tagged pointer. */
		int64_t at = (int64_t)v8_integer(offset) + 1 - v8->heap.layout->bytecode_data;
		add_function(v8, frame, &bytecode->function,
			     offset && v8_is_integer(offset) ?
				     v8_positions_find(&bytecode->positions, at) :
				     V8_NO_POSITION);
	} else if (v8_type(&v8->heap, address) == v8->heap.layout->types.bytecode) {
		add_unknown(v8, frame);
	} else {
		return false;
	}
	return true;
}

/* Array.prototype.map and its like are builtins with a function of their own. */
static bool add_by_closure(struct v8 *v8, const struct frame *frame, bool is_return)
{
	uint64_t closure = frame_slot(frame, V8_SLOT_CLOSURE);
	uint64_t shared = v8_closure_shared(&v8->heap, closure);
	struct v8_function function = v8_function_of(&v8->functions, shared);
	const uint32_t *last = index_map_find(&v8->builtins, closure);
	if (function.id && !function.script) {
		v8->heap.kept_bytes += last ? 0 : sizeof(struct index_map_entry);
		*index_map_insert(&v8->builtins, closure, NULL) = function.id;
	} else if (last && !v8_field(&v8->heap, closure, 0)) {
		function.id = *last;
	} else if (is_return || !function.id) {
		return false;
	}
	add_function(v8, frame, &function, V8_NO_POSITION);
	return true;
}

/* For a frame whose objects are gone: whether its slots are like those of the interpreter's. */
static bool looks_interpreted(const struct v8 *v8, const struct frame *frame)
{
	uint64_t offset = frame_slot(frame, V8_SLOT_BYTECODE_OFFSET);
	return v8_is_object(frame_slot(frame, V8_SLOT_BYTECODE)) && v8_is_integer(offset) &&
	       v8_integer(offset) >= v8->heap.layout->bytecode_data - 2;
}

static void add_frame(struct v8 *v8, const struct frame *frame)
{
	const struct unwind_frame *native = &frame->sample->native[frame->index];
	bool is_generated = native->note == NOTE_GENERATED;
	uint64_t pc = native->pc - native->is_return;
	if (is_generated && add_compiled(v8, frame, v8_code_at(&v8->codes, pc), pc))
		return;
	uint64_t context = frame_slot(frame, V8_SLOT_CONTEXT);
	if (is_generated && context == v8->heap.layout->wasm_marker)
		add_label(v8, frame, "[WebAssembly]");
	if (v8_is_object(context) && !add_interpreted(v8, frame) &&
	    !add_by_closure(v8, frame, native->is_return) &&
	    (is_generated || looks_interpreted(v8, frame)))
		add_unknown(v8, frame);
}

/* A frame's record is its caller's frame pointer and the return address, just below the caller. */
static uint64_t frame_pointer_of(const struct runtime_sample *sample, size_t index)
{
	size_t caller = index + 1;
	while (caller < sample->native_count && !sample->native[caller].pc)
		caller++;
	if (caller >= sample->native_count)
		return 0;
	/* A builtin without a frame may have pushed anything there. */
	uint64_t pointer = sample->native[caller].stack_pointer - 16, outer;
	return pointer > sample->native[index].stack_pointer &&
			       runtime_stack_word(&sample->stack, pointer, 8, &outer) &&
			       outer - pointer < FRAME_SIZE_MAX ?
		       pointer :
		       0;
}

static void read_stack(void *instance, const struct runtime_sample *sample,
		       struct runtime_stack *out)
{
	struct v8 *v8 = instance;
	if (v8->heap.kept_bytes > KEPT_BYTES_MAX)
		forget_objects(v8);
	v8->heap.now_ns = MAX(v8->heap.now_ns, sample->time_ns);
	for (uint32_t i = 0; i < sample->native_count; i++) {
		if (sample->native[i].note == NOTE_GENERATED ||
		    v8_is_builtin(v8->heap.layout, sample->addresses[i]))
			add_frame(v8,
				  &(struct frame){ sample, i, frame_pointer_of(sample, i), out });
	}
}

/* The libraries that are linked into Node, such as libuv and OpenSSL, are shown. */
static bool folds(const char *function, const char *binary_name)
{
	static const char *const prefixes[] = { "Builtins_",	"v8::",	  "node::",
						"heap::base::", "absl::", "Absl" };
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(function, prefixes[i]))
			return true;
	/* In a stripped binary, the builtins have only their addresses. */
	return text_starts_with(function, binary_name) &&
	       text_starts_with(function + strlen(binary_name), "+0x");
}

static bool is_library(const char *function, const char *file)
{
	return !*file || text_starts_with(file, "node:");
}

#define COLLECTING(name)                                                  \
	{                                                                 \
		"v8::internal::" name, .activity = "[garbage collection]" \
	}
#define COMPILING(name)                                          \
	{                                                        \
		"v8::internal::" name, .activity = "[compiling]" \
	}

static const struct runtime_clue native_clues[] = {
	COLLECTING("Heap::CollectGarbage"),
	COLLECTING("IncrementalMarking::"),
	COLLECTING("ConcurrentMarking::"),
	COLLECTING("ScavengerCollector::"),
	COLLECTING("ScavengerJobTask::"),
	COLLECTING("Scavenger::"),
	COLLECTING("Sweeper::"),
	COLLECTING("ArrayBufferSweeper::"),
	COLLECTING("PageEvacuationJob::"),
	COLLECTING("PointersUpdatingJob::"),
	COLLECTING("MarkCompactCollector::"),
	COMPILING("Compiler::"),
	COMPILING("OptimizingCompile"),
	COMPILING("OptimizedCompilationJob::"),
	COMPILING("maglev::MaglevConcurrentDispatcher::"),
	COMPILING("baseline::BaselineBatchCompiler::"),
	COMPILING("wasm::WasmCompilationUnit::"),
	{ "v8::internal::IrregexpInterpreter::", .activity = REGEXP_LABEL },
	/* Pools of threads that have nothing to do, and the thread that waits for SIGUSR1. */
	{ "node::TaskQueue<", REASON_PARKED },
	{ "uv_cond_wait", REASON_PARKED, .caller = "worker" },
	{ "node::(anonymous namespace)::PlatformWorkerThread", REASON_PARKED },
	{ "node::inspector::(anonymous namespace)::StartIoThreadMain", REASON_PARKED },
	{ 0 },
};

const struct runtime v8_runtime = {
	.name = "[javascript]",
	.detect = detect,
	.attach = attach,
	.detach = detach,
	.step = step,
	.step_in_binary = step_in_binary,
	.read_stack = read_stack,
	.folds = folds,
	.is_library = is_library,
	.own_heap = "JavaScript",
	.generates_code = true,
	.native_clues = native_clues,
};
