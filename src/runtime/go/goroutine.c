/*
 * The layouts are those of g, gobuf and sudog in Go's runtime/runtime2.go, on 64 bits. Where they
 * have changed, the values themselves show which it is, so no version or debug information is
 * needed.
 */
#include "runtime/go/goroutine.h"

#include "base/text.h"

/* Places in a g, in words. Go 1.23 added a field before the stack's top, and 1.25 removed one. */
enum {
	G_STACK_LOW,
	G_STACK_HIGH,
	G_SAVED_SP = 7,
	G_SAVED_PC,
	G_SELF,
	G_SAVED_FP = 12, /* or the next */
	G_TOP_SP = 16, /* or the next */
	G_WORDS = 26,
};

/* After the stack's top, in words. The second ends with a count of the times that it has run. */
#define STATUS_AFTER_TOP 2
#define SEQUENCE_AFTER_TOP 7

#define STATUS_WAITING 4
#define STATUS_SCANNED 0x1000
#define TOP_FRAME_SIZE_MAX 128
#define STACK_COPY_MAX 65536
#define CALLERS_READ 3
#define SEMAPHORE_FRAME_SIZE_MAX 256
#define SUDOG_ELEMENT 3

/* Where the semaphores lie in a sync.Mutex and a sync.RWMutex. */
#define MUTEX_SEMAPHORE 4
#define WRITER_SEMAPHORE 8
#define READER_SEMAPHORE 12

struct parked {
	uint64_t sp, pc, fp, stack_high;
	uint64_t sequence;
};

bool goroutine_is_at(const struct runtime_process *process, uint64_t address)
{
	return address && runtime_read_pointer(process, address + 8 * G_SELF) == address;
}

static bool read_parked(const struct runtime_process *process, uint64_t address, struct parked *out)
{
	uint64_t g[G_WORDS];
	if (!runtime_read(process, address, sizeof(g), g) || g[G_SELF] != address)
		return false;
	uint64_t low = g[G_STACK_LOW], high = g[G_STACK_HIGH];
	size_t top = G_TOP_SP + (high - g[G_TOP_SP] > TOP_FRAME_SIZE_MAX);
	*out = (struct parked){ g[G_SAVED_SP], g[G_SAVED_PC], g[G_SAVED_FP] ?: g[G_SAVED_FP + 1],
				high, g[top + SEQUENCE_AFTER_TOP] >> 32 };
	return high - g[top] <= TOP_FRAME_SIZE_MAX && out->sp >= low && out->sp < high &&
	       ((uint32_t)g[top + STATUS_AFTER_TOP] & ~(uint32_t)STATUS_SCANNED) == STATUS_WAITING;
}

/* A function above runtime.gopark, and the part of the stack that its frame has. */
struct caller {
	const char *name;
	uint64_t start, end;
};

static void find_callers(const struct go_table *functions, uint64_t bias,
			 const struct unwind_bytes *stack, uint64_t fp, struct caller *out)
{
	for (size_t i = 0; i < CALLERS_READ; i++) {
		struct go_function function;
		uint64_t pc, start = fp;
		runtime_stack_word(stack, fp + 8, 8, &pc);
		runtime_stack_word(stack, fp, 8, &fp);
		bool is_known = go_find_function(functions, pc - 1 - bias, &function);
		out[i] = (struct caller){ is_known ? function.name : "", start, fp };
	}
}

/* The frame of semacquire1() holds its sudog, which points to the goroutine and the semaphore. */
static uint64_t find_semaphore(const struct runtime_process *process, uint64_t goroutine,
			       const struct unwind_bytes *stack, const struct caller *frame)
{
	uint64_t size = MIN(frame->end - frame->start, SEMAPHORE_FRAME_SIZE_MAX);
	for (uint64_t offset = 0; offset < size; offset += 8) {
		uint64_t word, sudog[SUDOG_ELEMENT + 1];
		if (runtime_stack_word(stack, frame->start + offset, 8, &word) && word >> 20 &&
		    word % 8 == 0 && runtime_read(process, word, sizeof(sudog), sudog) &&
		    sudog[0] == goroutine && sudog[SUDOG_ELEMENT])
			return sudog[SUDOG_ELEMENT];
	}
	return 0;
}

/* Where the lock has its semaphore; 0 for what is no lock, such as a WaitGroup. */
static unsigned int semaphore_offset(const char *acquirer, const char *its_caller)
{
	if (text_ends_with(acquirer, ".runtime_SemacquireRWMutexR"))
		return READER_SEMAPHORE;
	if (text_ends_with(acquirer, ".runtime_SemacquireRWMutex"))
		return WRITER_SEMAPHORE;
	if (!text_ends_with(acquirer, ".runtime_SemacquireMutex"))
		return 0;
	/* Up to Go 1.19 both kinds of lock call this one, and RLock() is mostly inlined. */
	if (text_ends_with(its_caller, "sync.(*Mutex).lockSlow"))
		return MUTEX_SEMAPHORE;
	return text_equal(its_caller, "sync.(*RWMutex).Lock") ? WRITER_SEMAPHORE : READER_SEMAPHORE;
}

static struct raw_cause find_cause(const struct runtime_process *process, uint64_t goroutine,
				   const struct unwind_bytes *stack, const struct caller *callers)
{
	const char *parker = callers[0].name;
	if (text_equal(parker, "runtime.chansend"))
		return (struct raw_cause){ REASON_CHANNEL_SEND };
	if (text_equal(parker, "runtime.chanrecv"))
		return (struct raw_cause){ REASON_CHANNEL_RECEIVE };
	if (text_equal(parker, "runtime.selectgo"))
		return (struct raw_cause){ REASON_CHANNEL_SELECT };
	unsigned int offset = semaphore_offset(callers[1].name, callers[2].name);
	if (!text_equal(parker, "runtime.semacquire1") || !offset)
		return (struct raw_cause){ REASON_NONE };
	uint64_t semaphore = find_semaphore(process, goroutine, stack, &callers[0]);
	return (struct raw_cause){ offset == MUTEX_SEMAPHORE ? REASON_MUTEX : REASON_RWLOCK,
				   semaphore ? semaphore - offset : 0 };
}

bool goroutine_read(const struct runtime_process *process, const struct go_table *functions,
		    uint64_t address, struct goroutine_copy *copy, struct runtime_goroutine *out)
{
	struct parked before, after;
	if (!read_parked(process, address, &before))
		return false;
	/* On arm64 a frame's record lies just below its stack pointer. */
	uint64_t start = before.sp - 8;
	size_t size = (size_t)MIN(before.stack_high - start, STACK_COPY_MAX);
	vector_reserve(&copy->stack, size);
	if (size < 8 || !runtime_read(process, start, size, copy->stack.items))
		return false;
	struct unwind_bytes stack = { copy->stack.items, size, start };
	struct caller callers[CALLERS_READ];
	find_callers(functions, process->bias, &stack, before.fp, callers);
	struct raw_cause cause = find_cause(process, address, &stack, callers);
	if (!cause.reason || !read_parked(process, address, &after) ||
	    memcmp(&before, &after, sizeof(before)) != 0)
		return false;

	const struct arch_info *info = arch_info(process->binary->arch);
	copy->registers = (struct registers){ process->binary->arch, .pc = before.pc };
	registers_set(&copy->registers, info->stack_pointer, before.sp);
	registers_set(&copy->registers, info->frame_pointer, before.fp);
	out->cause = cause;
	out->sequence = (uint32_t)before.sequence;
	out->stack = (struct raw_stack){ .registers = &copy->registers,
					 .bytes = stack.data + 8,
					 .size = (uint32_t)size - 8 };
	return true;
}
