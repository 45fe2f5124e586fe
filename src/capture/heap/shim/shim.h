/*
 * The shim: a library that `--heap` preloads. It stands in front of the program's allocator,
 * samples its blocks, and writes each with its stack to the recorder's ring (../area.h).
 *
 * It is linked with no C library, so that one file serves glibc and musl, and it makes its own
 * system calls, so that errno never changes. It takes no lock and never calls the allocator for
 * itself. A signal handler may enter any of it, at any point.
 */
#ifndef CAPTURE_HEAP_SHIM_SHIM_H
#define CAPTURE_HEAP_SHIM_SHIM_H

#include <linux/futex.h>
#include <stddef.h>

#include "capture/heap/area.h"

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define INLINE static inline __attribute__((always_inline, unused))
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)
#define CALLER ((uintptr_t)__builtin_return_address(0))
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

/* Defines what the program knows as `name`, clear of the C library's declaration of that. */
#define HOOK_DECLARATION(type, name, ...) \
	__attribute__((visibility("default"))) type hook_##name(__VA_ARGS__) __asm__(#name)
#define HOOK(type, name, ...)                      \
	HOOK_DECLARATION(type, name, __VA_ARGS__); \
	type hook_##name(__VA_ARGS__)

#pragma GCC visibility push(hidden)

/* symbols.c */

struct library {
	const char *path;
	uintptr_t start, end;
};

/* Like dlsym(RTLD_NEXT), which allocates, and is not in an old glibc. `home` may be NULL. */
void *symbol_find_next(const char *name, struct library *home);
/* The same in every object, the program too. */
void *symbol_find(const char *name);
struct library symbol_own_library(void);
/* Takes a hook out of the shim's exports, for all that is not bound to it yet. */
void symbol_withdraw(const char *name);
/* Binds every use of a function to `hook`, now and later. Says whether the system allowed it. */
bool symbol_redirect(const char *name, void *hook);
/* What follows `prefix` in `text`, or NULL if it does not start with that. */
const char *text_after(const char *text, const char *prefix);

/* start.c */

struct shim {
	struct heap_area *area; /* NULL if nobody records */
	bool is_ready;
	bool is_bypassed; /* the program, or a library before us, has a malloc() of its own */
	bool has_quit; /* see sandbox_quit() */
	uint8_t draw_shift; /* 64, less the logarithm of the interval */
	struct library self, allocator;
	uintptr_t main_stack_top;
	const struct shim_thread *main_thread;
};

struct shim_thread {
	uint64_t random; /* 0 until it is seeded, and then odd */
	/* It is in a hook that reports the block itself, should the allocator call another. */
	bool is_nested;
	uint32_t tid, tid_owner; /* `tid` holds in the process of that pid */
	uintptr_t stack_low, stack_floor; /* for stack.c */
	uint64_t frames_kept; /* for frames.c */
};

extern struct shim shim;
extern __thread struct shim_thread shim_thread;

void shim_start(void);
uint64_t shim_now_ns(void);

/* The loader and other libraries allocate before our constructor has its turn. */
INLINE void shim_require(void)
{
	if (UNLIKELY(!__atomic_load_n(&shim.is_ready, __ATOMIC_ACQUIRE)))
		shim_start();
}

/* Each finds the functions that its hooks stand in front of. */
void malloc_hooks_start(void);
void new_hooks_start(void);
void mmap_hooks_start(void);
void exec_hooks_start(void);
void sandbox_hooks_start(void);
/* Only once the loader has relocated every object. Says whether no free can pass unseen. */
bool jemalloc_hooks_start(void);
/* Says whether the process has CPython. */
bool python_hooks_start(void);
/* Whether the script is over. The interpreter then frees all that it left, leaks included. */
bool python_has_finished(void);

/* For new.c: the same as the hooks of these names, but with the caller to blame. */
void *shim_malloc(size_t size, uintptr_t caller);
void *shim_memalign(size_t alignment, size_t size, uintptr_t caller);
void shim_free(void *block);

/* sandbox.c */

/* Tells the recorder that this process is no longer seen, and makes no system call ever after. */
void sandbox_quit(void);

/* ring.c */

/* What is less important may fill less of the ring, so that there is room for frees. */
#define ROOM_FOR_STACKS (HEAP_RING_SIZE / 2 + HEAP_RING_SIZE / 8)
#define ROOM_FOR_BLOCKS (HEAP_RING_SIZE - HEAP_RING_SIZE / 4)
#define ROOM_FOR_FREES (HEAP_RING_SIZE - HEAP_RECORD_ALIGN)

struct heap_area *ring_open(void);
/* As the recorder knows it. The first call in a process announces that process. */
uint32_t ring_pid(void);
uint32_t ring_tid(void);
/* A zeroed record, or NULL if the ring would then hold more than `room`. */
void *ring_reserve(size_t size, uint32_t room);
void ring_commit(struct heap_record *record, enum heap_record_kind kind);
/* A record that is only its head. */
void ring_write_mark(enum heap_record_kind kind);
void ring_write_free(enum heap_record_kind kind, uint64_t id, uint64_t size);
/* Waits, for about a second at most, until the recorder has come as far as this. */
void ring_await_reader(uint64_t time_ns);

INLINE bool ring_is_open(void)
{
	return shim.area && (LOAD(shim.area->reader) & FUTEX_TID_MASK) && !LOAD(shim.has_quit);
}

/* sample.c */

/*
 * A block is sampled with the chance size / interval, and then stands for the interval; a larger
 * one always is, and stands for itself. So every sum is unbiased, however the interval changes.
 * This makes the draw, and says whether sample_block() needs to look at it.
 */
INLINE bool sample_draw(size_t size, uint64_t *draw)
{
	*draw = shim_thread.random;
	/* A multiplicative generator with Knuth's factor, of which only the high bits are used. */
	shim_thread.random = *draw * UINT64_C(6364136223846793005);
	return UNLIKELY(*draw >> LOAD(shim.draw_shift) <= size);
}

/* Returns `block`, which may be NULL. */
void *sample_block(void *block, size_t size, uint64_t draw, uintptr_t caller);
void sample_mapping(uintptr_t address, size_t size, uintptr_t caller);
void sample_remapping(uintptr_t address, size_t size, uintptr_t old_address, size_t old_size);

INLINE void *sample_maybe(void *block, size_t size, uintptr_t caller)
{
	uint64_t draw;
	return sample_draw(size, &draw) ? sample_block(block, size, draw, caller) : block;
}

/* Yields what `call` does, with nothing sampled inside it. It must not throw. */
#define NESTED(call)                                      \
	({                                                \
		bool was_nested_ = shim_thread.is_nested; \
		shim_thread.is_nested = true;             \
		void *result_ = (call);                   \
		shim_thread.is_nested = was_nested_;      \
		result_;                                  \
	})

/* blocks.c: the sampled blocks that are live. */

#define BLOCK_FILTER_BITS 15

/* How many have each hash. Nearly every free() ends here, at a zero. */
extern uint16_t block_filter[1 << BLOCK_FILTER_BITS];
extern uint32_t block_count;

/* Neighbours share a count, so that a small heap needs only a few lines of the cache. */
INLINE uint16_t *block_filter_of(const void *block)
{
	uintptr_t granule = (uintptr_t)block >> 10;
	return &block_filter[(granule + (granule >> BLOCK_FILTER_BITS)) % (1 << BLOCK_FILTER_BITS)];
}

/* A slot that is neither free nor found by its block. */
struct block_claim {
	uintptr_t *slot; /* NULL for none */
	uint32_t id;
};

struct block_claim block_claim_new(const void *block);
struct block_claim block_claim_existing(const void *block);
/* These three end a claim, which must have a slot. */
void block_keep(struct block_claim claim, const void *block);
void block_abandon(struct block_claim claim);
void block_report_freed(struct block_claim claim);
/* Reports them all as freed, the claimed ones too. */
void blocks_disown(void);

INLINE struct block_claim block_claim(const void *block)
{
	return UNLIKELY(LOAD(*block_filter_of(block))) ? block_claim_existing(block) :
							 (struct block_claim){ 0 };
}

/* Call it before the allocator has the block back. */
INLINE void block_forget(const void *block)
{
	struct block_claim claim = block_claim(block);
	if (claim.slot)
		block_report_freed(claim);
}

/* Yields what `call` does, which resizes `block` or leaves it as it was. */
#define RESIZED(block, size, call)                              \
	({                                                      \
		struct block_claim claim_ = block_claim(block); \
		void *resized_ = NESTED(call);                  \
		if (claim_.slot && (resized_ || !(size)))       \
			block_report_freed(claim_);             \
		else if (claim_.slot)                           \
			block_keep(claim_, block);              \
		sample_maybe(resized_, size, CALLER);           \
	})

/* stack.c */

bool page_is_readable(uintptr_t address);
/* Writes a record that is like `block`, with the caller's stack. Says whether there was room. */
bool stack_write_record(enum heap_record_kind kind, const struct heap_block_record *block);

/* frames.c */

/* The recorder reads the names of interpreted functions from our memory, so that must last. */
void frames_await_naming(void);
/* The calling thread's interpreted frames, or NULL. */
struct frame_machine *frames_read(void);
void frames_release(struct frame_machine *machine);

#pragma GCC visibility pop

#endif
