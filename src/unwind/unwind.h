/*
 * The unwinder: registers, stack bytes and unwind tables in, frames out.
 *
 * It performs no I/O, and unwinds every architecture on every host. A table is not thread-safe:
 * walks fill its cache.
 */
#ifndef UNWIND_UNWIND_H
#define UNWIND_UNWIND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/arch.h"
#include "base/memory.h"
#include "base/vocabulary.h"

/* Part of a binary, and the address that it was linked at. Zeroed where there is none. */
struct unwind_bytes {
	const uint8_t *data;
	size_t size;
	uint64_t address;
};

#define UNWIND_MAX_SEGMENTS 8

struct unwind_sections {
	enum arch arch;
	/* Without section headers, `eh_frame` may be left out if it lies in `eh_frame_segment`. */
	struct unwind_bytes eh_frame, eh_frame_hdr;
	struct unwind_bytes eh_frame_segment; /* optional: the PT_LOAD that holds .eh_frame_hdr */
	struct unwind_bytes debug_frame; /* decompressed */
	struct unwind_bytes arm_exidx, arm_extab;
	struct unwind_bytes gopclntab; /* .gopclntab, or .data.rel.ro.gopclntab */
	uint64_t go_text_address; /* optional: since Go 1.26 the table no longer holds it */
	struct unwind_bytes code[UNWIND_MAX_SEGMENTS]; /* the executable segments */
	struct unwind_bytes data[UNWIND_MAX_SEGMENTS]; /* the others */
	uint64_t entry; /* e_entry, with the Thumb bit */
};

/* One binary's tables, and the rules worked out from them so far. Processes share it. */
struct unwind_table;

/* Cheap: nothing is parsed until it is needed. The bytes must outlive the table. */
struct unwind_table *unwind_table_create(const struct unwind_sections *sections);
void unwind_table_destroy(struct unwind_table *table);
DEFINE_RELEASE(unwind_table)

/*
 * The function around a link-time address, as the tables see it: for naming stripped code. Unlike
 * walks, it may be called from any thread, and during a walk.
 */
bool unwind_table_function_range(struct unwind_table *table, uint64_t address, uint64_t *start,
				 uint64_t *end);

enum unwind_code_kind {
	UNWIND_CODE_UNMAPPED,
	UNWIND_CODE_FILE, /* a binary, or the vdso: it has a table */
	UNWIND_CODE_ANONYMOUS, /* JIT code, or pages of the kernel's such as [sigpage] */
	UNWIND_CODE_TRAMPOLINES, /* see unwind_code_is_trampolines() */
	UNWIND_CODE_UNREADABLE, /* a file that could not be opened */
};

/*
 * Whether anonymous code that starts with these bytes is CPython's copies of one trampoline, which
 * on x86-64 keeps no frame pointer.
 */
#define UNWIND_TRAMPOLINE_SIZE 16
bool unwind_code_is_trampolines(const uint8_t bytes[UNWIND_TRAMPOLINE_SIZE]);

/* What is mapped at a run-time address. */
struct unwind_code {
	enum unwind_code_kind kind;
	uint64_t start, end; /* the mapping: a walk does not ask again for addresses within it */
	uint64_t bias; /* run-time address minus link-time address */
	struct unwind_table *table; /* for UNWIND_CODE_FILE */
};

/* A frame in generated code, which the runtime that made the code is asked to leave. */
struct unwind_step {
	struct registers registers; /* the frame's, to be replaced by its caller's */
	bool is_return; /* the frame is making a call: it is not the innermost, nor interrupted */
	const struct unwind_bytes *stack; /* the copy */
	uint64_t file_address; /* the pc at link time, if the code is a file's; else 0 */
	uint64_t note; /* for the runtime's own use: kept in the frame, whatever the result */
};

enum unwind_step_result {
	UNWIND_STEP_DECLINED, /* the unwinder follows the frame pointer */
	UNWIND_STEP_TAKEN, /* `registers.known` holds only those that are the caller's */
	UNWIND_STEP_OUT_OF_BYTES,
	UNWIND_STEP_LOST, /* the caller cannot be known, and the frame pointer would mislead */
	UNWIND_STEP_SEARCH, /* the code was called from a file, and may keep no frame pointer */
};

/* The process that a stack belongs to. */
struct unwind_space {
	/* `out` arrives zeroed, which says that nothing is mapped there. */
	void (*find_code)(void *context, uint64_t pc, struct unwind_code *out);
	/*
	 * Optional: reads memory outside the copies, and returns how many bytes it got. It is asked
	 * for code that has no file, and for where a PLT entry leads.
	 */
	size_t (*read_memory)(void *context, uint64_t address, size_t size, void *out);
	void *context;
	/*
	 * Optional: reads stack that the copies lack: beyond a huge frame, or where the
	 * thread came from to this stack. Frames from it count only if they lead to a first frame.
	 */
	size_t (*read_stack)(void *context, uint64_t address, size_t size, void *out);
	/*
	 * Optional: asked first for each frame in UNWIND_CODE_ANONYMOUS, and for those of a file
	 * that no table covers. A walk may try several ways, so it can be asked about a frame
	 * twice, or about one that the stack ends up without.
	 */
	enum unwind_step_result (*step_generated)(void *context, struct unwind_step *step);
};

/*
 * A thread at one instant. The pc and the stack pointer must be known. A blocked thread that is
 * known by nothing else is unwound too: where a rule needs the frame pointer or the link register,
 * the walk goes on only if the code and the stack leave one answer.
 */
struct unwind_thread {
	const struct registers *registers;
	const uint8_t *stack; /* from the stack pointer up */
	size_t stack_size;
	struct unwind_bytes other_stack; /* optional: more of it, copied at the same instant */
	bool precise; /* the other registers may be from after the instruction at the pc */
};

/* A frame whose pc is 0 marks a gap, where callers may be missing. */
struct unwind_frame {
	uint64_t pc; /* at run time; without the Thumb bit or a pointer authentication code */
	uint64_t stack_pointer; /* or 0 */
	bool is_return; /* `pc` follows a call, and so pc - 1 says where the frame is */
	bool read_late; /* it comes from read_stack(), and so from another moment than the sample */
	uint64_t note; /* from step_generated(), or 0 */
};

/*
 * Fills `frames`, leaf first, and says why it stopped. There is always at least the leaf, so
 * `capacity` must not be 0. It allocates only for an address that its table has not seen yet.
 */
enum stack_end unwind_walk(const struct unwind_space *space, const struct unwind_thread *thread,
			   struct unwind_frame *frames, size_t capacity, size_t *count);

/*
 * Whether a table says that the frame pointer is not the function's own at this link-time address,
 * so that a chain of frame pointers skips its caller.
 */
bool unwind_table_hides_caller(struct unwind_table *table, uint64_t address, bool is_return);
/* Whether a frame-pointer chain that ends at this link-time return address is whole. */
bool unwind_table_is_root(struct unwind_table *table, uint64_t return_address);

#endif
