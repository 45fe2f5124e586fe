#include "runtime/ruby/layout.h"

#include "runtime/assembler.h"
#include "symbol/exports.h"

/* None of these follows a pthread_mutex_t, whose size differs between processors. */
static const struct ruby_offsets versions[] = {
	{ 3, 1, .frame_size = 64, .native_id = 80, .native_condition = 120, .thread_context = 40,
	  .thread_blocking_region = 168, .thread_interrupt_lock = 208, .body_lines = 120,
	  .singleton_flag = 0x1000 },
	{ 3, 2, .frame_size = 64, .thread_native = 40, .native_id = 8, .native_condition = 32,
	  .thread_context = 48, .thread_blocking_region = 120, .thread_interrupt_lock = 160,
	  .body_lines = 112, .singleton_flag = 0x1000 },
	{ 3, 3, .frame_size = 56, .thread_native = 40, .native_id = 16, .native_condition = 40,
	  .thread_context = 48, .thread_blocking_region = 248, .thread_interrupt_lock = 288,
	  .body_lines = 112, .class_path = 152, .class_attached = 128, .singleton_flag = 0x1000 },
	{ 3, 4, .frame_size = 56, .thread_native = 40, .native_id = 16, .native_condition = 40,
	  .thread_context = 48, .thread_blocking_region = 248, .thread_interrupt_lock = 288,
	  .body_lines = 112, .class_path = 152, .class_attached = 128, .singleton_flag = 0x2000 },
	{ 4, 0, .frame_size = 56, .thread_native = 40, .native_id = 16, .native_condition = 40,
	  .thread_context = 48, .thread_blocking_region = 264, .thread_interrupt_lock = 304,
	  .body_lines = 112, .class_path = 152, .class_attached = 136, .singleton_flag = 0x2000 },
};

struct ruby_layout *ruby_layout_read(const struct binary *binary)
{
	struct binary_symbol symbol;
	struct binary_bytes bytes;
	if (!binary_find_export(binary, "ruby_api_version", &symbol) ||
	    !binary_bytes_at(binary, symbol.address, &bytes) ||
	    !binary_find_export(binary, "rb_funcallv", &symbol))
		return NULL;
	struct ruby_layout *layout = NEW(struct ruby_layout);
	struct cursor c = binary_cursor(binary, bytes);
	layout->major = cursor_u32(&c);
	layout->minor = cursor_u32(&c);
	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].major == layout->major && versions[i].minor == layout->minor &&
		    binary->word_size == 8 && !binary->big_endian)
			layout->offsets = &versions[i];
	if (binary_find_symbol(binary, "ruby_current_vm_ptr", &symbol))
		layout->vm_pointer = symbol.address;
	if (binary_find_symbol(binary, "ruby_global_symbols", &symbol))
		layout->symbols = symbol.address;
	return layout;
}

struct frame_program *ruby_program_create(const struct ruby_offsets *at, uint64_t vm_pointer)
{
	enum { THREAD = FRAME_KEPT, FIRST = FRAME_FIRST_FREE, NEXT, NATIVE, CONTEXT };
	enum { FRAME = CONTEXT + 1, LAST, ENVIRONMENT, A, B };
	enum { TRY_THREAD, NEXT_THREAD, FOUND, EACH_FRAME, EACH_BLOCK, IN_METHOD, MORE, END };
	struct assembler out = { 0 };
	/* Try the last run's thread, and then each in the main ractor. */
	assemble(&out, FRAME_JUMP_IF_EQUAL, FRAME_THREAD, FRAME_ZERO, END, 0);
	assemble(&out, FRAME_LOAD, FIRST, FRAME_ZERO, vm_pointer, 8);
	assemble(&out, FRAME_JUMP_IF_EQUAL, FIRST, FRAME_ZERO, END, 0);
	assemble(&out, FRAME_LOAD, FIRST, FIRST, RUBY_VM_MAIN_THREAD, 8);
	assemble(&out, FRAME_ADD, NEXT, FIRST, 0, 0);
	assemble(&out, FRAME_ADD, B, FRAME_ZERO, 2 * FRAME_THREAD_REACH, 0);

	assemble_label(&out, TRY_THREAD);
	assemble(&out, at->thread_native ? FRAME_LOAD : FRAME_ADD, NATIVE, THREAD,
		 at->thread_native, 8);
	assemble(&out, FRAME_LOAD, A, NATIVE, at->native_id, 8);
	assemble(&out, FRAME_SUBTRACT, A, FRAME_THREAD, 0, 0);
	assemble(&out, FRAME_ADD, A, A, FRAME_THREAD_REACH, 0);
	assemble(&out, FRAME_JUMP_IF_BELOW, B, A, NEXT_THREAD, 0);
	assemble(&out, FRAME_LOAD, CONTEXT, THREAD, at->thread_context, 8);
	assemble(&out, FRAME_LOAD, FRAME, CONTEXT, RUBY_CONTEXT_FRAME, 8);
	assemble(&out, FRAME_JUMP_IF_BELOW, FRAME_ZERO, FRAME, FOUND, 0);
	/* One in the ring has yet to start. The last run's has ended, and passed its pthread on. */
	assemble(&out, FRAME_JUMP_IF_BELOW, NEXT, FIRST, FOUND, 0);
	assemble(&out, FRAME_JUMP_IF_BELOW, FIRST, NEXT, FOUND, 0);

	assemble_label(&out, NEXT_THREAD);
	assemble(&out, FRAME_JUMP_IF_EQUAL, NEXT, FRAME_ZERO, END, 0);
	assemble(&out, FRAME_ADD, THREAD, NEXT, 0, 0);
	assemble(&out, FRAME_LOAD, NEXT, NEXT, RUBY_THREAD_NEXT, 8);
	assemble(&out, FRAME_JUMP_IF_BELOW, NEXT, FIRST, TRY_THREAD, 0);
	assemble(&out, FRAME_JUMP_IF_BELOW, FIRST, NEXT, TRY_THREAD, 0);
	assemble(&out, FRAME_ADD, NEXT, FRAME_ZERO, 0, 0);
	assemble(&out, FRAME_JUMP_IF_EQUAL, FRAME_ZERO, FRAME_ZERO, TRY_THREAD, 0);

	assemble_label(&out, FOUND);
	assemble(&out, FRAME_EMIT, THREAD, 0, 0, 0);
	assemble(&out, FRAME_EMIT, NATIVE, 0, 0, 0);
	assemble(&out, FRAME_EMIT_LOAD, 0, THREAD, RUBY_THREAD_RACTOR, 8);
	assemble(&out, FRAME_EMIT_LOAD, 0, THREAD, at->thread_blocking_region, 8);
	assemble(&out, FRAME_EMIT_LOAD, 0, FRAME, RUBY_FRAME_SELF, 8);
	assemble(&out, FRAME_JUMP_IF_EQUAL, FRAME, FRAME_ZERO, END, 0);
	/* Frames grow down from a dummy at the stack's end, 8 times its size further on. */
	assemble(&out, FRAME_LOAD, LAST, CONTEXT, RUBY_CONTEXT_STACK, 8);
	assemble(&out, FRAME_LOAD, B, CONTEXT, RUBY_CONTEXT_STACK_WORDS, 8);
	assemble(&out, FRAME_ADD, A, FRAME_ZERO, 0, 0);
	assemble(&out, FRAME_SUBTRACT, A, B, 0, 0);
	assemble(&out, FRAME_SUBTRACT, B, A, 0, 0); /* 2 */
	assemble(&out, FRAME_SUBTRACT, A, B, 0, 0); /* -3 */
	assemble(&out, FRAME_SUBTRACT, B, A, 0, 0); /* 5 */
	assemble(&out, FRAME_SUBTRACT, A, B, 0, 0); /* -8 */
	assemble(&out, FRAME_SUBTRACT, LAST, A, 0, 0);
	assemble(&out, FRAME_ADD, LAST, LAST, -(uint64_t)at->frame_size, 0);
	assemble(&out, FRAME_JUMP_IF_EQUAL, FRAME_ZERO, FRAME_ZERO, MORE, 0);

	assemble_label(&out, EACH_FRAME);
	assemble(&out, FRAME_EMIT_LOAD, 0, FRAME, RUBY_FRAME_ISEQ, 8);
	assemble(&out, FRAME_EMIT_LOAD, 0, FRAME, RUBY_FRAME_PC, 8);
	assemble(&out, FRAME_LOAD, ENVIRONMENT, FRAME, RUBY_FRAME_ENVIRONMENT, 8);
	assemble(&out, FRAME_LOAD, A, ENVIRONMENT, RUBY_ENVIRONMENT_FLAGS, 8);
	assemble(&out, FRAME_EMIT, A, 0, 0, 0);
	assemble_label(&out, EACH_BLOCK);
	assemble(&out, FRAME_AND, A, A, RUBY_FLAG_LOCAL, 0);
	assemble(&out, FRAME_JUMP_IF_BELOW, FRAME_ZERO, A, IN_METHOD, 0);
	assemble(&out, FRAME_LOAD, ENVIRONMENT, ENVIRONMENT, RUBY_ENVIRONMENT_OUTER, 8);
	assemble(&out, FRAME_AND, ENVIRONMENT, ENVIRONMENT, ~UINT64_C(3), 0);
	assemble(&out, FRAME_LOAD, A, ENVIRONMENT, RUBY_ENVIRONMENT_FLAGS, 8);
	assemble(&out, FRAME_JUMP_IF_BELOW, FRAME_ZERO, ENVIRONMENT, EACH_BLOCK, 0);
	assemble_label(&out, IN_METHOD);
	assemble(&out, FRAME_EMIT_LOAD, 0, ENVIRONMENT, RUBY_ENVIRONMENT_METHOD, 8);
	assemble(&out, FRAME_ADD, FRAME, FRAME, at->frame_size, 0);
	assemble_label(&out, MORE);
	assemble(&out, FRAME_JUMP_IF_BELOW, FRAME, LAST, EACH_FRAME, 0);
	assemble_label(&out, END);
	return assembler_finish(&out);
}
