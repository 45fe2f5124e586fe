/* The hooks for the malloc family, and for jemalloc's own forms of it. */
#include "capture/heap/shim/shim.h"

static void free_slowly(void *block);

static struct {
	void *(*malloc)(size_t size);
	void (*free)(void *block);
	void *(*calloc)(size_t count, size_t size);
	void *(*realloc)(void *block, size_t size);
	int (*posix_memalign)(void **block, size_t alignment, size_t size);
	void *(*aligned_alloc)(size_t alignment, size_t size);
	void *(*memalign)(size_t alignment, size_t size);
	void *(*valloc)(size_t size);
	void *(*pvalloc)(size_t size);
	/* These are NULL without jemalloc. */
	void *(*mallocx)(size_t size, int flags);
	void *(*rallocx)(void *block, size_t size, int flags);
	void (*dallocx)(void *block, int flags);
	void (*sdallocx)(void *block, size_t size, int flags);
} next = { .free = free_slowly }; /* which starts the shim */

/* Those that the program calls: our hooks, unless another allocator comes before the shim. */
static struct {
	void (*free)(void *block);
	void *(*realloc)(void *block, size_t size);
} first;

HOOK_DECLARATION(void *, realloc, void *block, size_t size);

void malloc_hooks_start(void)
{
	next.malloc = symbol_find_next("malloc", &shim.allocator);
#define FIND(name) next.name = symbol_find_next(#name, NULL)
	FIND(free);
	FIND(calloc);
	FIND(realloc);
	FIND(posix_memalign);
	FIND(aligned_alloc);
	FIND(memalign);
	FIND(valloc);
	FIND(pvalloc);
	FIND(mallocx);
	FIND(rallocx);
	FIND(dallocx);
	FIND(sdallocx);
	shim.is_bypassed = symbol_find("malloc") != (void *)next.malloc;
	first.free = shim.is_bypassed ? symbol_find("free") : (void *)shim_free;
	first.realloc = shim.is_bypassed ? symbol_find("realloc") : (void *)hook_realloc;
}

/*
 * The two hot paths end in a jump to the allocator. They need no frame, as all that they seldom do
 * is in these functions.
 */
__attribute__((noinline)) static void *malloc_slowly(size_t size, uint64_t draw, uintptr_t caller)
{
	shim_require();
	return sample_block(next.malloc(size), size, draw, caller);
}

__attribute__((noinline)) static void free_slowly(void *block)
{
	shim_require();
	block_forget(block);
	next.free(block);
}

/* A thread's first draw is 0, so that it finds the shim started or starts it. */
INLINE void *allocate(size_t size, uintptr_t caller)
{
	uint64_t draw;
	return sample_draw(size, &draw) ? malloc_slowly(size, draw, caller) : next.malloc(size);
}

INLINE void release(void *block)
{
	if (UNLIKELY(LOAD(*block_filter_of(block))))
		free_slowly(block);
	else
		next.free(block);
}

void *shim_malloc(size_t size, uintptr_t caller)
{
	return allocate(size, caller);
}

void shim_free(void *block)
{
	release(block);
}

void *shim_memalign(size_t alignment, size_t size, uintptr_t caller)
{
	shim_require();
	return sample_maybe(NESTED(next.memalign(alignment, size)), size, caller);
}

HOOK(void *, malloc, size_t size)
{
	return allocate(size, CALLER);
}

HOOK(void, free, void *block)
{
	release(block);
}

HOOK(void, free_sized, void *block, size_t size)
{
	shim_require();
	first.free(block);
}

HOOK(void, free_aligned_sized, void *block, size_t alignment, size_t size)
{
	hook_free_sized(block, size);
}

HOOK(void *, calloc, size_t count, size_t size)
{
	shim_require();
	return sample_maybe(NESTED(next.calloc(count, size)), count * size, CALLER);
}

void *hook_realloc(void *block, size_t size)
{
	shim_require();
	return RESIZED(block, size, next.realloc(block, size));
}

HOOK(void *, reallocarray, void *block, size_t count, size_t size)
{
	shim_require();
	/* Too large a size has the allocator set errno. */
	size_t total;
	return first.realloc(block, __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total);
}

HOOK(int, posix_memalign, void **block, size_t alignment, size_t size)
{
	shim_require();
	int failure;
	void *made =
		NESTED((failure = next.posix_memalign(block, alignment, size)) ? NULL : *block);
	sample_maybe(made, size, CALLER);
	return failure;
}

HOOK(void *, aligned_alloc, size_t alignment, size_t size)
{
	shim_require();
	return sample_maybe(NESTED(next.aligned_alloc(alignment, size)), size, CALLER);
}

HOOK(void *, memalign, size_t alignment, size_t size)
{
	return shim_memalign(alignment, size, CALLER);
}

HOOK(void *, valloc, size_t size)
{
	shim_require();
	return sample_maybe(NESTED(next.valloc(size)), size, CALLER);
}

HOOK(void *, pvalloc, size_t size)
{
	shim_require();
	return sample_maybe(NESTED((next.pvalloc ?: next.valloc)(size)), size, CALLER);
}

static void *hook_mallocx(size_t size, int flags)
{
	return sample_maybe(NESTED(next.mallocx(size, flags)), size, CALLER);
}

static void *hook_rallocx(void *block, size_t size, int flags)
{
	return RESIZED(block, size, next.rallocx(block, size, flags));
}

static void hook_dallocx(void *block, int flags)
{
	block_forget(block);
	next.dallocx(block, flags);
}

static void hook_sdallocx(void *block, size_t size, int flags)
{
	block_forget(block);
	next.sdallocx(block, size, flags);
}

/* They are not exported: programs take these names as a sign of jemalloc, or load it later. */
bool jemalloc_hooks_start(void)
{
#define REDIRECT(name) \
	(!next.name || symbol_find(#name) != next.name || symbol_redirect(#name, hook_##name))
	return REDIRECT(dallocx) && REDIRECT(sdallocx) && REDIRECT(rallocx) && REDIRECT(mallocx);
}
