/* An invented goroutine that waits for a mutex, with the input's changes to it and its functions.
 */
#include "fuzz.h"
#include "runtime/go/goroutine.h"
#include "tests/runtime/invented_process.h"

#define TEXT 0x400000
#define FUNCTION_SIZE 64
#define STACK_SIZE 256
#define MUTEX 0x500000

static const char *const callers[] = { "runtime.semacquire1", "sync.runtime_SemacquireMutex",
				       "sync.(*Mutex).lockSlow" };

/* Pairs of a start and a record's offset, then the records, then the names. */
static struct go_table invent_functions(struct invented_process *p)
{
	uint64_t table = invented_alloc(p, 8 * (ARRAY_SIZE(callers) + 1));
	invented_put(p, table + 8 * ARRAY_SIZE(callers), FUNCTION_SIZE * ARRAY_SIZE(callers));
	for (uint64_t i = 0; i < ARRAY_SIZE(callers); i++) {
		uint64_t record = invented_alloc(p, 48);
		invented_put(p, record, (invented_string(p, callers[i]) - table) << 32);
		invented_put(p, table + 8 * i, (record - table) << 32 | FUNCTION_SIZE * i);
	}
	return (struct go_table){ { invented_at(p, table), p->used, table },
				  p->binary.arch,
				  ARRAY_SIZE(callers),
				  TEXT,
				  .field_size = 4 };
}

static uint64_t invent_goroutine(struct invented_process *p)
{
	uint64_t low = invented_alloc(p, STACK_SIZE), high = low + STACK_SIZE, sp = low + 32;
	uint64_t g = INVENTED_BASE + p->used;
	const uint64_t fields[26] = { low, high,      [7] = sp,		TEXT,
				      g,   [13] = sp, [16] = high - 16, [18] = 4 };
	const uint64_t sudog[] = { g, 0, 0, MUTEX + 4 };
	invented_copy(p, fields, sizeof(fields));
	for (uint64_t i = 0; i < ARRAY_SIZE(callers); i++) {
		invented_put(p, sp + 48 * i, sp + 48 * (i + 1));
		invented_put(p, sp + 48 * i + 8, TEXT + FUNCTION_SIZE * i + 8);
	}
	invented_put(p, sp + 24, invented_copy(p, sudog, sizeof(sudog)));
	return g;
}

void fuzz_goroutines(const uint8_t *data, size_t size)
{
	AUTO(mem_free) struct invented_process *p = NEW(struct invented_process);
	invented_process_init(p, size % 2 ? ARCH_ARM64 : ARCH_X86_64);
	struct go_table functions = invent_functions(p);
	uint64_t g = invent_goroutine(p);
	invented_damage(p, data, size);

	struct goroutine_copy copy = { 0 };
	struct runtime_goroutine seen = { 0 };
	bool waits = goroutine_read(&p->process, &functions, g, &copy, &seen);
	if ((size < 3 && (!waits || seen.cause.lock_address != MUTEX)) ||
	    seen.stack.size > copy.stack.capacity)
		abort();
	vector_deinit(&copy.stack);
	invented_process_deinit(p);
}
