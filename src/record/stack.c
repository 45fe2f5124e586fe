#include "record/stack.h"

#include "capture/heap/preload.h"
#include "record/mappings.h"

/* The kernel's own limit on a chain is far lower. */
#define KERNEL_DEPTH_MAX 1024
#define USER_DEPTH_MAX (STACK_DEPTH_MAX - KERNEL_DEPTH_MAX)
#define FIRST_CAPACITY 512
/* The default of kernel.perf_event_max_stack, which counts the kernel's frames too. */
#define CHAIN_DEPTH_MAX 127
/* The outermost frame of a stack whose outer frames are from another moment than its sample. */
#define READ_LATE_LABEL "[callers read later]"
#define READ_LATE_PC UINT64_MAX
/* Stands for the callers in a stack of the recorder's own, and for the work of the heap's shim. */
#define OWN_WORK_LABEL "[recording]"
#define OWN_WORK_PC (UINT64_MAX - 1)

/* What the unwinder's callbacks need. */
struct walk {
	const struct host *host;
	const struct process *process;
	struct stacks *stacks;
	const struct language_process *languages;
};

void stacks_deinit(struct stacks *stacks)
{
	jits_deinit(&stacks->jits);
	languages_deinit(&stacks->languages);
	space_deinit(&stacks->kernel);
	vector_deinit(&stacks->frames);
	for (size_t i = 0; i < ARRAY_SIZE(stacks->late_reads); i++)
		vector_deinit(&stacks->late_reads[i].bytes);
}

void stacks_add_kernel_map(struct stacks *stacks, const struct raw_map *map)
{
	struct object *object = objects_find(stacks->objects, RAW_KERNEL_PID, map);
	stacks->kernel_is_mapped |= object == stacks->objects->kernel && map->size;
	space_add(&stacks->kernel, map, object);
}

void stacks_add_map(struct stacks *stacks, struct process *process, const struct raw_map *map)
{
	mappings_add(stacks->objects, &stacks->jits, process, map);
	if (stacks->options->source->heap && text_starts_with(map->path, HEAP_SHIM_PATH)) {
		process->shim_start = map->start;
		process->shim_size = map->size;
	}
	languages_add_mapping(&stacks->languages, process, space_find(&process->space, map->start));
}

void stacks_fork(struct stacks *stacks, const struct process *parent, struct process *child)
{
	child->shim_start = parent->shim_start;
	child->shim_size = parent->shim_size;
	jits_fork(&stacks->jits, parent, child);
	languages_fork(&stacks->languages, parent, child);
}

void stacks_end_process(struct stacks *stacks, struct process *process)
{
	process->shim_size = 0;
	jits_end_process(&stacks->jits, process,
			 languages_end_process(&stacks->languages, process));
}

static void find_code(void *context, uint64_t pc, struct unwind_code *out)
{
	const struct walk *walk = context;
	const struct mapping *mapping = space_find(&walk->process->space, pc);
	if (!mapping)
		return;
	*out = (struct unwind_code){ .start = mapping->start,
				     .end = mapping->end,
				     .bias = mapping->bias,
				     .table = object_unwind_table(mapping->object) };
	if (out->table)
		out->kind = UNWIND_CODE_FILE;
	else if (mapping->object->kind == OBJECT_FILE && object_is_unreadable(mapping->object))
		out->kind = UNWIND_CODE_UNREADABLE;
	else
		out->kind = mapping->holds_trampolines ? UNWIND_CODE_TRAMPOLINES :
							 UNWIND_CODE_ANONYMOUS;
}

static size_t read_memory(void *context, uint64_t address, size_t size, void *out)
{
	const struct walk *walk = context;
	return walk->host->read_memory(walk->host->context, walk->process->pid, address, size, out);
}

/* A process's last samples are unwound after its end, and then the reading before has to do. */
static size_t read_stack(void *context, uint64_t address, size_t size, void *out)
{
	const struct walk *walk = context;
	uint32_t pid = walk->process->pid;
	struct late_read *last = &walk->stacks->late_reads[(address / 4096 + pid) %
							   ARRAY_SIZE(walk->stacks->late_reads)];
	size_t got = read_memory(context, address, size, out);
	if (got) {
		last->pid = pid;
		last->address = address;
		last->bytes.count = 0;
		buffer_append(&last->bytes, out, got);
	} else if (last->pid == pid && last->address == address && last->bytes.count) {
		got = MIN(size, last->bytes.count);
		memcpy(out, last->bytes.items, got);
	}
	return got;
}

static enum unwind_step_result step_generated(void *context, struct unwind_step *step)
{
	const struct walk *walk = context;
	const struct mapping *mapping =
		step->file_address ? space_find(&walk->process->space, step->registers.pc) : NULL;
	return languages_step(walk->languages, mapping ? mapping->object : NULL, step);
}

/* Once is enough: the pages stay mapped, and the copies that follow are whole. */
static void touch_missing_pages(const struct host *host, struct thread *thread,
				const struct raw_stack *raw)
{
	const struct registers *registers = raw->registers;
	uint64_t end = registers->values[arch_info(registers->arch)->stack_pointer] + raw->size;
	if (!host->touch_stack || raw->size >= raw->size_wanted || end == thread->touched_address)
		return;
	thread->touched_address = end;
	host->touch_stack(host->context, thread->process->pid, end, raw->size_wanted - raw->size);
}

static enum stack_end unwind_copy(struct stacks *stacks, struct thread *thread,
				  const struct raw_stack *raw)
{
	const struct host *host = stacks->options->host;
	struct walk walk = { host, thread->process, stacks,
			     languages_find(&stacks->languages, thread->process) };
	struct unwind_space space = { .find_code = find_code, .context = &walk };
	if (walk.languages)
		space.step_generated = step_generated;
	if (host->read_memory) {
		space.read_memory = read_memory;
		space.read_stack = read_stack;
	}
	struct unwind_thread state = { raw->registers,
				       raw->bytes,
				       raw->size,
				       { raw->other_bytes, raw->other_size, raw->other_address },
				       raw->precise };

	enum stack_end end;
	size_t capacity = MIN(MAX(stacks->frames.capacity, FIRST_CAPACITY), USER_DEPTH_MAX);
	for (;; capacity = MIN(capacity * 8, USER_DEPTH_MAX)) {
		vector_reserve(&stacks->frames, capacity);
		end = unwind_walk(&space, &state, stacks->frames.items, capacity,
				  &stacks->frames.count);
		if (end != STACK_TOO_DEEP || capacity == USER_DEPTH_MAX)
			break;
	}
	bool read_late = vector_last(&stacks->frames)->read_late;
	if (end == STACK_OUT_OF_BYTES || read_late)
		touch_missing_pages(host, thread, raw);
	if (read_late && stacks->frames.count < USER_DEPTH_MAX)
		vector_push(&stacks->frames, { .pc = READ_LATE_PC });
	return end;
}

/*
 * Code without frame pointers leaves anything in that register, so a chain may end in noise. If it
 * leaves its caller's there, the chain skips that caller, and the gap is marked.
 */
static enum stack_end follow_chain(struct stacks *stacks, const struct thread *thread,
				   const struct raw_stack *raw)
{
	const struct mapping *last = NULL;
	struct unwind_table *table = NULL;
	size_t depth = MIN(raw->user_depth, USER_DEPTH_MAX / 2), i;
	for (i = 0; i < depth; i++) {
		uint64_t pc = raw->user_chain[i];
		bool is_near = last && pc >= last->start && pc < last->end;
		const struct mapping *mapping =
			is_near ? last : space_find(&thread->process->space, pc);
		if (!mapping && i)
			break;
		if (table &&
		    unwind_table_hides_caller(table, raw->user_chain[i - 1] - last->bias, i > 1))
			vector_push(&stacks->frames, { 0 });
		vector_push(&stacks->frames, { .pc = pc, .is_return = i > 0 });
		if (!is_near)
			table = mapping ? object_unwind_table(mapping->object) : NULL;
		last = mapping;
	}
	if (table && unwind_table_is_root(table, vector_last(&stacks->frames)->pc - last->bias))
		return STACK_WHOLE;
	if (i == depth && raw->kernel_depth + depth >= CHAIN_DEPTH_MAX)
		return STACK_TOO_DEEP;
	return last && last->object->kind == OBJECT_FILE && !table ? STACK_NO_BINARY :
								     STACK_BROKEN_CHAIN;
}

static bool user_pc(const struct raw_stack *raw, uint64_t *pc)
{
	bool has_registers = raw->registers && raw->registers->arch != ARCH_UNKNOWN;
	if (raw->user_depth)
		*pc = raw->user_chain[0];
	else if (has_registers)
		*pc = raw->registers->pc &
		      (raw->registers->arch == ARCH_ARM ? ~UINT64_C(1) : UINT64_MAX);
	return raw->user_depth || has_registers;
}

/* Leaves the user frames in `stacks->frames`. */
static enum stack_end walk_user(struct stacks *stacks, struct thread *thread,
				const struct raw_stack *raw)
{
	stacks->frames.count = 0;
	uint64_t pc;
	bool has_user_side = user_pc(raw, &pc);
	/* Within exec the old program is gone, and the new one has not begun. */
	if (has_user_side && thread->in_exec) {
		thread->in_exec = raw->kernel_depth && !space_find(&thread->process->space, pc);
		has_user_side = !thread->in_exec;
	}

	if ((!stacks->options->source->stacks && !raw->is_allocation) || raw->leaf_only) {
		if (has_user_side && !raw->kernel_depth)
			vector_push(&stacks->frames, { .pc = pc });
		return STACK_NOT_WALKED;
	}
	if (!has_user_side)
		return raw->kernel_depth ? STACK_WHOLE : STACK_NOT_WALKED;
	/* If a sample of ours took a period to unwind, each would cause another, without end. */
	if (thread->process->pid == stacks->options->own_pid && stacks->options->own_pid) {
		vector_push(&stacks->frames, { .pc = pc });
		vector_push(&stacks->frames, { .pc = OWN_WORK_PC });
		return STACK_WHOLE;
	}
	if (raw->registers && raw->registers->arch != ARCH_UNKNOWN &&
	    (raw->size || !raw->user_depth))
		return unwind_copy(stacks, thread, raw);
	return follow_chain(stacks, thread, raw);
}

static uint32_t intern_frame(struct stacks *stacks, struct object *object, uint64_t offset,
			     uint64_t address, bool is_return)
{
	bool added;
	uint32_t frame =
		profile_intern_frame(stacks->options->writer, object_index(stacks->objects, object),
				     offset, is_return, &added);
	bool in_kernel = object->kind == OBJECT_KERNEL || object->kind == OBJECT_MODULE;
	if (added && (object->binary || in_kernel))
		namer_ask_frame(stacks->namer, frame, object, address - is_return);
	return frame;
}

static uint32_t intern_user_frame(struct stacks *stacks, struct thread *thread, uint64_t pc,
				  bool is_return)
{
	if (pc == READ_LATE_PC)
		return profile_intern_label(stacks->options->writer, READ_LATE_LABEL);
	if (pc == OWN_WORK_PC)
		return profile_intern_label(stacks->options->writer, OWN_WORK_LABEL);
	const struct mapping *mapping = space_find(&thread->process->space, pc - is_return);
	if (!mapping)
		return intern_frame(stacks, stacks->objects->unknown, pc, pc, is_return);
	if (mapping->object->kind == OBJECT_JIT) {
		/* What these addresses mean changes with time: the next stack must not reuse it. */
		thread->levels_version--;
		return jits_intern_frame(&stacks->jits, thread->process, pc, is_return);
	}
	uint32_t frame =
		intern_frame(stacks, mapping->object, pc - mapping->start + mapping->file_offset,
			     pc - mapping->bias, is_return);
	jits_note_file_frame(&stacks->jits, thread->process, mapping, frame, pc - is_return);
	return frame;
}

static uint32_t intern_kernel_frame(struct stacks *stacks, uint64_t pc, bool is_return)
{
	const struct mapping *mapping = space_find(&stacks->kernel, pc);
	struct object *object = stacks->objects->kernel;
	if (pc == RAW_GUEST_ADDRESS)
		object = stacks->objects->guest;
	else if (mapping)
		object = mapping->object;
	else if (stacks->kernel_is_mapped)
		object = stacks->objects->unknown_kernel;
	return intern_frame(stacks, object, pc, pc, is_return);
}

static void intern_level(struct stacks *stacks, struct thread *thread, uint32_t parent,
			 struct stack_level *level)
{
	uint32_t frame;
	if (level->in_language)
		frame = languages_intern_frame(&stacks->languages, (uint32_t)(level->pc >> 32),
					       (uint32_t)level->pc);
	else if (level->in_kernel)
		frame = intern_kernel_frame(stacks, level->pc, level->is_return);
	else
		frame = intern_user_frame(stacks, thread, level->pc, level->is_return);
	level->stack = profile_intern_stack(stacks->options->writer, parent, frame);
}

/* The stack that is `parent` and one level more, at `depth`. The thread's last stack may know. */
static ALWAYS_INLINE uint32_t extend(struct stacks *stacks, struct thread *thread, size_t depth,
				     uint32_t parent, struct stack_level wanted)
{
	struct stack_level *level = &thread->levels.items[depth];
	if (depth < thread->levels.count && level->pc == wanted.pc &&
	    level->is_return == wanted.is_return && level->in_language == wanted.in_language)
		return level->stack;
	*level = wanted;
	thread->levels.count = depth + 1;
	intern_level(stacks, thread, parent, level);
	return level->stack;
}

/* Leaves the frames that the process's runtimes find in `stacks->languages.stack`. */
static void read_languages(struct stacks *stacks, struct thread *thread,
			   const struct raw_stack *raw, enum stack_end end)
{
	struct runtime_stack *found = &stacks->languages.stack;
	found->frames.count = 0;
	struct language_process *process = languages_find(&stacks->languages, thread->process);
	if (!process || !stacks->frames.count)
		return;
	struct runtime_sample sample = {
		.tid = thread->row.tid,
		.namespace_tid = thread->row.namespace_tid ?: thread->row.tid,
		.name = thread->row.name,
		.time_ns = stacks->jits.event_ns,
		.raw = raw,
		.stack = { raw->bytes, raw->bytes ? raw->size : 0,
			   stacks->frames.items[0].stack_pointer },
		.native = stacks->frames.items,
		.native_count = stacks->frames.count,
		.is_whole = end == STACK_WHOLE,
	};
	languages_read_stack(&stacks->languages, process, thread, &sample);
	found->frames.count = MIN(found->frames.count, USER_DEPTH_MAX - stacks->frames.count);
}

static bool is_in_shim(const struct process *process, const struct unwind_frame *frame)
{
	return frame->pc - process->shim_start < process->shim_size;
}

/*
 * Adds the user frames from the outermost on, each followed by those that it executes. A hook of
 * the heap's shim only passes a call on, and is left out.
 */
static uint32_t extend_by_user(struct stacks *stacks, struct thread *thread, uint32_t stack)
{
	const struct runtime_frame *in_language = stacks->languages.stack.frames.items;
	size_t depth = 0, left = stacks->languages.stack.frames.count;
	for (size_t i = stacks->frames.count;; i--) {
		for (; left && in_language[left - 1].native >= i; left--) {
			const struct runtime_frame *frame = &in_language[left - 1];
			stack = extend(stacks, thread, depth++, stack,
				       (struct stack_level){ key_pair(frame->function, frame->line),
							     .in_language = true });
		}
		if (!i)
			return stack;
		const struct unwind_frame *frame = &stacks->frames.items[i - 1];
		if (!is_in_shim(thread->process, frame))
			stack = extend(
				stacks, thread, depth++, stack,
				(struct stack_level){ frame->pc, .is_return = frame->is_return });
	}
}

/* Whether the thread is in the heap's shim, or in the vdso to read the clock for it. */
static bool works_for_shim(const struct stacks *stacks, const struct process *process)
{
	if (!process->shim_size)
		return false;
	vector_for_each(frame, &stacks->frames) {
		const struct mapping *mapping = space_find(&process->space, frame->pc);
		if (!mapping || mapping->object->kind != OBJECT_VDSO)
			return is_in_shim(process, frame);
	}
	return false;
}

/* In a recording without stacks, an allocation has only the function that asked for it. */
static enum stack_end keep_caller(struct stacks *stacks, const struct process *process)
{
	size_t count = 1;
	while (count < stacks->frames.count &&
	       is_in_shim(process, &stacks->frames.items[count - 1]))
		count++;
	stacks->frames.count = MIN(count, stacks->frames.count);
	return STACK_NOT_WALKED;
}

uint32_t stacks_intern(struct stacks *stacks, struct thread *thread, const struct raw_stack *raw)
{
	mappings_add_listed(stacks->objects, &stacks->jits, thread->process);
	uint32_t stack = walk_user(stacks, thread, raw);
	if (stack != STACK_WHOLE && stacks->frames.count &&
	    mappings_add_moved(stacks->objects, &stacks->jits, thread->process,
			       vector_last(&stacks->frames)->pc))
		stack = walk_user(stacks, thread, raw);
	if (!raw->is_allocation && works_for_shim(stacks, thread->process))
		return stacks_intern_label(stacks, thread, OWN_WORK_LABEL, NULL);
	if (raw->is_allocation && !stacks->options->source->stacks)
		stack = keep_caller(stacks, thread->process);
	thread->process->jit.stack_count++;
	read_languages(stacks, thread, raw, stack);
	uint32_t version = thread->process->space.version + stacks->kernel.version;
	if (!stacks->frames.count && !raw->kernel_depth)
		return stack;
	if (thread->levels_root != stack || thread->levels_version != version)
		thread->levels.count = 0;
	thread->levels_root = stack;
	thread->levels_version = version;

	size_t kernel_depth =
		MIN(raw->kernel_depth, stacks->options->source->stacks ? KERNEL_DEPTH_MAX : 1);
	size_t depth = stacks->frames.count + stacks->languages.stack.frames.count;
	vector_reserve(&thread->levels, depth + kernel_depth);
	stack = extend_by_user(stacks, thread, stack);
	for (size_t i = kernel_depth; i-- > 0;)
		stack = extend(stacks, thread, depth++, stack,
			       (struct stack_level){ raw->kernel_chain[i], .is_return = i > 0,
						     .in_kernel = true });
	return stack;
}

struct raw_cause stacks_explain_wait(struct stacks *stacks, const struct thread *thread,
				     const struct raw_cause *cause)
{
	return languages_explain_wait(&stacks->languages, thread, cause, stacks->jits.event_ns);
}

uint32_t stacks_rotate(struct stacks *stacks, struct thread *thread, uint32_t old_stack)
{
	size_t depth = thread->levels.count;
	while (depth && thread->levels.items[depth - 1].stack != old_stack)
		depth--;
	uint32_t stack = depth ? thread->levels_root : STACK_NOT_WALKED;
	thread->levels.count = depth;
	vector_for_each(level, &thread->levels) {
		intern_level(stacks, thread, stack, level);
		stack = level->stack;
	}
	return stack;
}

uint32_t stacks_intern_label(struct stacks *stacks, struct thread *thread, const char *label,
			     const struct raw_stack *raw)
{
	struct profile_writer *writer = stacks->options->writer;
	uint32_t stack =
		profile_intern_stack(writer, STACK_NOT_WALKED, profile_intern_label(writer, label));
	uint64_t pc;
	if (!raw || !user_pc(raw, &pc))
		return stack;
	return profile_intern_stack(writer, stack, intern_user_frame(stacks, thread, pc, false));
}
