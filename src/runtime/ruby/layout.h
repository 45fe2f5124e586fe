/* Where Ruby keeps things, on 64-bit machines. The names are those of Ruby's vm_core.h. */
#ifndef RUNTIME_RUBY_LAYOUT_H
#define RUNTIME_RUBY_LAYOUT_H

#include "capture/frames/program.h"
#include "symbol/binary.h"

/* The same in every version. */
enum {
	RUBY_VM_MAIN_THREAD = 40,
	RUBY_THREAD_NEXT = 0, /* in a ring that also passes through the ractor */
	RUBY_THREAD_RACTOR = 24,
	RUBY_THREAD_VM = 32,
	RUBY_CONTEXT_STACK = 0, /* rb_execution_context_t */
	RUBY_CONTEXT_STACK_WORDS = 8,
	RUBY_CONTEXT_FRAME = 16,
	RUBY_FRAME_PC = 0, /* rb_control_frame_t */
	RUBY_FRAME_ISEQ = 16,
	RUBY_FRAME_SELF = 24,
	RUBY_FRAME_ENVIRONMENT = 32,
	RUBY_ENVIRONMENT_FLAGS = 0,
	RUBY_ENVIRONMENT_OUTER = -8,
	RUBY_ENVIRONMENT_METHOD = -16,
	RUBY_FLAG_LOCAL = 2, /* the environment is a method's, not a block's */
};

struct ruby_offsets {
	uint8_t major, minor;
	uint8_t frame_size;
	uint16_t thread_native; /* 0 where a thread has no separate rb_native_thread */
	uint16_t native_id, native_condition;
	uint16_t thread_context, thread_blocking_region, thread_interrupt_lock;
	uint16_t body_lines; /* insns_info, in rb_iseq_constant_body */
	uint16_t class_path, class_attached; /* 0 where they are instance variables */
	uint16_t singleton_flag;
};

struct ruby_layout {
	unsigned int major, minor;
	const struct ruby_offsets *offsets; /* NULL if this build is not known */
	uint64_t vm_pointer, symbols; /* link-time addresses, or 0 in a stripped binary */
};

/* NULL if the binary holds no Ruby. The caller frees it. */
struct ruby_layout *ruby_layout_read(const struct binary *binary);

static inline bool ruby_is_at_least(const struct ruby_offsets *offsets, int major, int minor)
{
	return offsets->major != major ? offsets->major > major : offsets->minor >= minor;
}

/* What the program emits first, unless the thread is none of Ruby's. */
struct ruby_thread_reading {
	uint64_t thread, native_thread, ractor;
	uint64_t blocking_region; /* not 0 while it has let go of the global lock */
	uint64_t self; /* of the innermost frame */
};

/* And then for each frame, from the innermost on. */
struct ruby_frame_reading {
	uint64_t iseq, pc, flags;
	uint64_t method; /* of the frame, or of the method that its block is in */
};

/* `vm_pointer` is the run-time address of ruby_current_vm_ptr. The caller frees the program. */
struct frame_program *ruby_program_create(const struct ruby_offsets *at, uint64_t vm_pointer);

#endif
