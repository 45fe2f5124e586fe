/*
 * CPython's frames, from an invented process that the input damages. Its first byte chooses the
 * layout. Each five after it are a place in the heap, what to write there, and a value.
 */
#include "fuzz.h"
#include "tests/runtime/python_process.h"

#define SAMPLES_MAX 4

static void sample_and_check(struct invented_python *python, uint64_t futex_address)
{
	invented_python_sample(python, NULL);
	uint32_t native = 0;
	vector_for_each(frame, &python->stack.frames) {
		if (frame->function - 1 >= python->functions.list.count || frame->native < native)
			abort();
		native = frame->native;
	}
	struct runtime_wait wait = { INVENTED_TID, .cause = { REASON_SEMAPHORE, futex_address } };
	python_runtime.explain_wait(python->instance, &wait);
}

void fuzz_python(const uint8_t *data, size_t size)
{
	struct cursor c = cursor_over(data, size);
	AUTO(invented_python_release)
	struct invented_python *python = invented_python_create(cursor_u8(&c) % INVENTED_LAYOUTS);
	for (int samples = 0; cursor_left(&c) >= 5 && samples < SAMPLES_MAX;) {
		uint64_t place = INVENTED_HEAP + cursor_u16(&c) % sizeof(python->heap);
		uint8_t what = cursor_u8(&c) % 5;
		uint64_t value = cursor_u16(&c);
		const uint64_t words[] = { value, -value, INVENTED_HEAP + value % 2048 * 8 };
		if (what < ARRAY_SIZE(words))
			invented_python_put(python, place / 8 * 8, words[what], 8);
		else if (what == ARRAY_SIZE(words))
			invented_python_put(python, place, value, 2);
		else
			sample_and_check(python, INVENTED_STACK + value + samples++);
	}
	sample_and_check(python, INVENTED_HEAP);
}
