#include "runtime/placement.h"

/* A function's frame is known by a pc this near to its start; its cold part may come before that.
 */
#define FUNCTION_REACH (256 * 1024)

static bool is_interpreters(const struct runtime_process *process, uint64_t address)
{
	vector_for_each(segment, &process->binary->segments)
		if (address - process->bias - segment->address < segment->memory_size)
			return true;
	return false;
}

/* Moves to the interpreter's outermost frame among the `count` innermost, if it has one. */
static void enter_interpreter(struct placement *placement, size_t count)
{
	while (count--) {
		if (placement->sample->addresses[count]) {
			placement->native = (uint32_t)count;
			return;
		}
	}
}

struct placement placement_begin(const struct runtime_process *process,
				 const struct runtime_sample *sample, struct runtime_stack *out)
{
	struct placement placement = { process, sample, out, (uint32_t)sample->native_count };
	/* The first frame of a program calls the C library, which calls main(). */
	if (sample->is_whole)
		enter_interpreter(&placement, sample->native_count - 1);
	return placement;
}

void placement_add(struct placement *placement, uint32_t function, uint32_t line,
		   uint64_t c_function)
{
	vector_push(&placement->out->frames, { function, line, placement->native });
	if (!c_function || is_interpreters(placement->process, c_function))
		return;
	for (size_t i = placement->native; i-- > 0;) {
		uint64_t pc = placement->sample->native[i].pc;
		if (pc - c_function + FUNCTION_REACH < 2 * (uint64_t)FUNCTION_REACH &&
		    !placement->sample->addresses[i]) {
			enter_interpreter(placement, i);
			return;
		}
	}
}

void placement_add_label(struct placement *placement, const char *label)
{
	placement_add(placement, runtime_intern_function(placement->process, label, "", 0), 0, 0);
}

void placement_end(struct placement *placement)
{
	struct runtime_frame *frames = placement->out->frames.items;
	size_t count = placement->out->frames.count;
	for (size_t i = 0; i < count / 2; i++) {
		struct runtime_frame outer = frames[i];
		frames[i] = frames[count - 1 - i];
		frames[count - 1 - i] = outer;
	}
}
