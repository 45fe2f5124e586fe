/* Where CPython keeps what we read. The comments give its own names, from its headers. */
#ifndef RUNTIME_PYTHON_LAYOUT_H
#define RUNTIME_PYTHON_LAYOUT_H

#include "symbol/exports.h"

/* Offsets in bytes, for a 64-bit process. Those that a version lacks are 0. */
struct python_layout {
	unsigned int minor; /* the 11 of 3.11 */
	bool free_threaded;

	uint32_t interpreters; /* _PyRuntimeState.interpreters.head */
	/* ceval.gil: in _PyRuntimeState; from 3.12 on, a pointer in PyInterpreterState. */
	uint32_t gil;
	uint32_t next_interpreter, threads; /* PyInterpreterState: next, threads.head */

	/* PyThreadState: next, interp, thread_id, native_thread_id, and cframe in 3.10 to 3.12. */
	uint32_t next_thread, interpreter, pthread, tid, cframe;
	uint32_t frame; /* its innermost; in 3.11 and 3.12 that is _PyCFrame.current_frame */
	uint32_t outer_cframe; /* _PyCFrame.previous, in 3.10 and 3.11 */

	/* PyFrameObject, and from 3.11 on _PyInterpreterFrame. */
	uint32_t caller, code, locals;
	uint32_t instruction; /* f_lasti; from 3.11 on a pointer */
	uint32_t entry_mark; /* is_entry in 3.11, and then owner */

	/* PyCodeObject: co_qualname or co_name, co_filename, co_firstlineno, co_linetable. */
	uint32_t name, file, first_line, lines;
	uint32_t bytecode, bytecode_copies; /* co_code_adaptive, co_tlbc */

	uint32_t object_size; /* of PyObject, which all other objects begin with */
	uint32_t ascii_size, unicode_size; /* of PyASCIIObject and PyCompactUnicodeObject */
	uint32_t shared_keys; /* PyHeapTypeObject.ht_cached_keys, from 3.11 on */
};

struct python_binary {
	struct python_layout layout;
	uint64_t runtime; /* the address of _PyRuntime */
	struct binary_symbol evaluator; /* _PyEval_EvalFrameDefault */
	char problem[160]; /* why its frames cannot be read, or "" */
};

/* False if the binary holds no CPython. */
bool python_binary_read(const struct binary *binary, struct python_binary *out);

/* For a version before 3.13, whose binary does not describe itself; else NULL. */
const struct python_layout *python_known_layout(unsigned int minor);

/* In struct _gil_runtime_state. A free-threaded build has one more field before these. */
static inline uint32_t python_gil_holder(const struct python_layout *layout)
{
	return layout->free_threaded ? 16 : 8;
}

static inline uint32_t python_gil_locked(const struct python_layout *layout)
{
	return python_gil_holder(layout) + 8;
}

#endif
