/*
 * One running JVM, and what has been read from it so far.
 *
 * The JVM frees compiled code and unloads classes, and then reuses their addresses. So whatever is
 * remembered by address is checked against the process again once in each epoch. When the process
 * has ended, what is remembered stands.
 */
#ifndef RUNTIME_HOTSPOT_VM_H
#define RUNTIME_HOTSPOT_VM_H

#include "base/buffer.h"
#include "runtime/hotspot/layout.h"

#define HOTSPOT_EPOCH_NS 50000000
#define HOTSPOT_HEAPS_MAX 8

/* What tells a method from one that had its address before. It has no padding. */
struct method_identity {
	uint64_t constants; /* its ConstMethod */
	uint64_t name, class_name; /* their Symbols */
	uint64_t class_name_head; /* which holds a random hash */
};

struct line_start {
	uint32_t bci, line; /* a bytecode index */
};

struct java_method {
	struct method_identity identity;
	uint64_t epoch;
	uint32_t function;
	uint64_t bytecode, bytecode_size;
	VECTOR(struct line_start) lines;
};

/* A Java frame with those that it is inlined into. Its id is what a native frame has for a note. */
struct java_frame {
	uint32_t function, line;
	uint32_t caller; /* or 0 */
};

enum blob_kind {
	BLOB_COMPILED, /* a Java method, or the wrapper of a native one */
	BLOB_INTERPRETER,
	BLOB_ADAPTER, /* it passes a call on, and has no frame */
	BLOB_CONTINUATION, /* the stubs that resume virtual threads */
	BLOB_STUB,
};

struct pc_scope {
	uint32_t offset; /* from the blob's `code` */
	uint32_t scope; /* an offset into the blob's `scopes`, or 0 */
	uint32_t frame; /* once it is known */
};

/* A piece of the code cache: a CodeBlob. */
struct blob {
	uint64_t start, end, code;
	uint64_t name; /* a pointer */
	uint64_t epoch;
	enum blob_kind kind;
	uint32_t frame_size; /* in bytes, with the return address; 0 if it has none of a fixed size
			      */

	/* The rest is for BLOB_COMPILED. */
	uint64_t method;
	uint32_t compile_id;
	uint32_t frame; /* of its method, with no line */
	uint64_t entry, frame_complete;
	uint64_t loop_entry; /* where the interpreter hands over a running loop, or 0 */
	uint64_t stubs; /* these follow the method's own code */
	uint32_t original_pc_offset; /* in a frame that has been deoptimized */
	VECTOR(struct pc_scope) pcs; /* by rising offset */
	struct buffer scopes, metadata;
};

struct code_heap {
	uint64_t start, end;
	uint64_t segment_map;
	unsigned int segment_shift;
};

/* The part of one of the interpreter's method entries that runs before the frame is complete. */
struct method_entry {
	uint64_t start, end;
	uint64_t framed; /* from here on, the frame pointer is the new frame's */
};

struct interpreter {
	uint64_t start;
	struct buffer code;
	VECTOR(struct method_entry) entries;
};

enum java_lock_kind { JAVA_LOCK_NONE, JAVA_LOCK_MONITOR, JAVA_LOCK_SYNCHRONIZER };

/* The lock that a thread is taking. */
struct wanted_lock {
	uint32_t tid;
	enum java_lock_kind kind;
	uint64_t address; /* 0 if it was not found */
	const char *name;
};

struct known_locks {
	uint64_t epoch;
	uint64_t heap_start, heap_size; /* of Java's objects */
	bool compressed_oops, compressed_classes, compact_headers;
	uint64_t oop_base, class_base;
	unsigned int oop_shift, class_shift;
	/* By an address with its kind in the low bits: an id in `names`, or 0 if it is no such
	 * lock. */
	struct index_map by_address;
	struct string_table names;
};

DEFINE_MAP(java_method_map, uint64_t, struct java_method);
DEFINE_MAP(java_frame_map, struct java_frame, uint32_t);
DEFINE_MAP(blob_map, uint64_t, struct blob *);
DEFINE_MAP(segment_map, uint64_t, uint64_t);

enum hotspot_state { HOTSPOT_UNREAD, HOTSPOT_READY, HOTSPOT_UNREADABLE };

struct hotspot {
	struct runtime_process *process;
	const struct hotspot_exports *exports;
	enum hotspot_state state;
	struct hotspot_layout layout;
	uint64_t epoch;

	struct code_heap heaps[HOTSPOT_HEAPS_MAX];
	size_t heap_count;
	struct blob_map blobs; /* by start */
	struct segment_map blob_starts; /* by the address of a segment: a hint */
	struct interpreter interpreter;
	uint64_t call_stub_return;

	struct java_method_map methods;
	VECTOR(struct java_frame) frames; /* id 1 first */
	struct java_frame_map frame_ids;

	struct wanted_lock wanted_lock; /* on the last stack that was read */
	struct known_locks known_locks;
};

/* A field of `size` bytes, or with an `object` of 0, a static. 0 if it cannot be read. */
static inline uint64_t vm_field(const struct hotspot *vm, uint64_t object, enum hotspot_entry field,
				size_t size)
{
	uint64_t offset = vm->layout.of[field];
	return offset == VM_ABSENT ? 0 : runtime_read_number(vm->process, object + offset, size);
}

static inline uint64_t vm_pointer(const struct hotspot *vm, uint64_t object,
				  enum hotspot_entry field)
{
	return vm_field(vm, object, field, 8);
}

static inline bool vm_has(const struct hotspot *vm, enum hotspot_entry entry)
{
	return vm->layout.of[entry] != VM_ABSENT;
}

/* The same as vm_field(), from a copy of the object. */
static inline uint64_t vm_copied_field(const struct hotspot *vm, struct cursor copy,
				       enum hotspot_entry field, size_t size)
{
	cursor_seek(&copy, vm->layout.of[field]);
	return size == 1 ? cursor_u8(&copy) :
	       size == 2 ? cursor_u16(&copy) :
			   cursor_word(&copy, (unsigned int)size);
}

/* Whether the process is still there to be read. */
static inline bool vm_is_alive(const struct hotspot *vm)
{
	return vm_field(vm, 0, VM_VERSION, 4);
}

/* Replaces the buffer's contents. It is left empty if the bytes are unreadable, or too many. */
static inline void vm_copy(const struct hotspot *vm, uint64_t start, uint64_t end,
			   struct buffer *out)
{
	enum { COPY_MAX = 4 << 20 };
	out->count = 0;
	if (end - start > COPY_MAX || end == start)
		return;
	vector_reserve(out, (size_t)(end - start));
	if (runtime_read(vm->process, start, (size_t)(end - start), out->items))
		out->count = (size_t)(end - start);
}

#endif
