/*
 * CPython cuts small objects out of arenas of its own, so malloc() never sees them. These hooks go
 * in front of that allocator, through the interface that tracemalloc uses.
 */
#include <fcntl.h>

#include "capture/heap/shim/shim.h"
#include "capture/heap/shim/system.h"

/* PyMemAllocatorEx and PyMemAllocatorDomain, unchanged since 3.5. */
struct python_allocator {
	void *context;
	void *(*malloc)(void *context, size_t size);
	void *(*calloc)(void *context, size_t count, size_t size);
	void *(*realloc)(void *context, void *block, size_t size);
	void (*free)(void *context, void *block);
};

enum { DOMAIN_MEMORY = 1, DOMAIN_OBJECTS, DOMAIN_COUNT };

static struct python_allocator originals[DOMAIN_COUNT];
/* NULL where another program embeds the interpreter, and may go on without it. */
static int (*is_finalizing)(void);
static bool has_finished;

static void *python_malloc(void *context, size_t size)
{
	const struct python_allocator *next = context;
	return sample_maybe(NESTED(next->malloc(next->context, size)), size, CALLER);
}

static void *python_calloc(void *context, size_t count, size_t size)
{
	const struct python_allocator *next = context;
	return sample_maybe(NESTED(next->calloc(next->context, count, size)), count * size, CALLER);
}

static void *python_realloc(void *context, void *block, size_t size)
{
	const struct python_allocator *next = context;
	return RESIZED(block, size, next->realloc(next->context, block, size));
}

static void python_free(void *context, void *block)
{
	const struct python_allocator *next = context;
	block_forget(block);
	next->free(next->context, block);
}

static bool is_python_itself(void)
{
	char path[512] = "";
	SYSTEM_CALL(SYS_readlinkat, AT_FDCWD, "/proc/self/exe", path, sizeof(path) - 1);
	const char *name = path;
	for (const char *at = path; *at; at++)
		name = *at == '/' ? at + 1 : name;
	return text_after(name, "python");
}

bool python_has_finished(void)
{
	if (!is_finalizing || !is_finalizing())
		return false;
	if (!__atomic_exchange_n(&has_finished, true, __ATOMIC_RELAXED))
		frames_await_naming();
	return true;
}

bool python_hooks_start(void)
{
	typedef void accessor(int domain, struct python_allocator *allocator);
	accessor *get = symbol_find("PyMem_GetAllocator"), *set = symbol_find("PyMem_SetAllocator");
	/* Only 3.5 and later have this one. */
	if (!get || !set || !symbol_find("PyMem_Calloc"))
		return false;
	if (is_python_itself())
		is_finalizing = symbol_find("Py_IsFinalizing") ?: symbol_find("_Py_IsFinalizing");
	for (int domain = DOMAIN_MEMORY; domain < DOMAIN_COUNT; domain++) {
		get(domain, &originals[domain]);
		if (originals[domain].malloc)
			set(domain, &(struct python_allocator){ &originals[domain], python_malloc,
								python_calloc, python_realloc,
								python_free });
	}
	return true;
}
