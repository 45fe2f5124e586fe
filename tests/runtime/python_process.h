/* An invented CPython process, in any layout: a heap, and one thread whose frames can be read. */
#ifndef TESTS_RUNTIME_PYTHON_PROCESS_H
#define TESTS_RUNTIME_PYTHON_PROCESS_H

#include "runtime/python/layout.h"
#include "runtime/python/python.h"

#define INVENTED_HEAP UINT64_C(0x7f1200000000)
#define INVENTED_STACK UINT64_C(0x7ffd00000000)
#define INVENTED_TID 77

/*
 * The thread is called "wörker", and holds the GIL. It is in inner(), at line 21 of app.py, which C
 * code called from outer(), at line 11, which was called from threading's _bootstrap().
 */
struct invented_python {
	uint8_t heap[16384];
	size_t used;
	struct python_binary detected;
	uint64_t gil, state, inner_frame, inner_code, inner_name;
	uint32_t known_name; /* the recorder's number for the thread's name */

	struct binary binary;
	struct runtime_functions functions;
	struct runtime_process process;
	void *instance;
	struct runtime_stack stack;
};

/* Those of 3.8 to 3.12, then one of 3.13 or later with a GIL, and one without. */
#define INVENTED_LAYOUTS 7

struct invented_python *invented_python_create(unsigned int layout);
void invented_python_destroy(struct invented_python *python);
DEFINE_RELEASE(invented_python)

void invented_python_put(struct invented_python *python, uint64_t address, uint64_t value,
			 size_t size);

/*
 * Runs the frame program, calls `meanwhile` unless that is NULL, and leaves what the runtime then
 * makes of it in `python->stack`. Native frames 0 and 2 are the evaluator's.
 */
void invented_python_sample(struct invented_python *python,
			    void (*meanwhile)(struct invented_python *python));

#endif
