/* The hooks for anonymous memory that a program maps for itself. */
#include <sys/auxv.h>

#include "capture/heap/shim/shim.h"
#include "capture/heap/shim/system.h"

/* The offset is one word, or on 32-bit ARM an aligned pair after it. All three are passed on. */
typedef void *mmap_function(void *wanted, size_t size, int access, int flags, int fd,
			    uintptr_t offset, uintptr_t offset_low, uintptr_t offset_high);

static struct {
	mmap_function *mmap, *mmap64;
	int (*munmap)(void *address, size_t size);
	void *(*mremap)(void *address, size_t old_size, size_t size, int flags, ...);
} next;

static size_t page_size;
static bool has_reported;

void mmap_hooks_start(void)
{
	next.mmap = symbol_find_next("mmap", NULL);
	next.mmap64 = (mmap_function *)symbol_find_next("mmap64", NULL) ?: next.mmap;
	next.munmap = symbol_find_next("munmap", NULL);
	next.mremap = symbol_find_next("mremap", NULL);
	page_size = getauxval(AT_PAGESZ);
}

static size_t whole_pages(size_t size)
{
	return (size + page_size - 1) & -page_size;
}

/* What the allocator maps is counted as it is handed out. */
static bool is_programs_own(uintptr_t caller)
{
	return ring_is_open() && !python_has_finished() && !shim_thread.is_nested &&
	       (caller < shim.allocator.start || caller >= shim.allocator.end);
}

static void report_unmapping(void *address, size_t size)
{
	if (LOAD(has_reported) && !((uintptr_t)address & (page_size - 1)))
		ring_write_free(HEAP_UNMAP, (uintptr_t)address, whole_pages(size));
}

/* Memory that cannot be written is only reserved. */
static void *report_mapping(void *address, size_t size, int access, int flags, uintptr_t caller)
{
	if (address == MAP_FAILED || !is_programs_own(caller))
		return address;
	if (flags & MAP_FIXED)
		report_unmapping(address, size);
	if ((flags & MAP_ANONYMOUS) && (access & PROT_WRITE)) {
		STORE(has_reported, true);
		sample_mapping((uintptr_t)address, whole_pages(size), caller);
	}
	return address;
}

#define MMAP_HOOK(name)                                                                        \
	HOOK(void *, name, void *wanted, size_t size, int access, int flags, int fd,           \
	     uintptr_t offset, uintptr_t offset_low, uintptr_t offset_high)                    \
	{                                                                                      \
		shim_require();                                                                \
		void *address = next.name(wanted, size, access, flags, fd, offset, offset_low, \
					  offset_high);                                        \
		return report_mapping(address, size, access, flags, CALLER);                   \
	}

MMAP_HOOK(mmap)
MMAP_HOOK(mmap64)

HOOK(int, munmap, void *address, size_t size)
{
	shim_require();
	report_unmapping(address, size);
	return next.munmap(address, size);
}

HOOK(void *, mremap, void *old_address, size_t old_size, size_t size, int flags, void *wanted)
{
	shim_require();
	void *address = next.mremap(old_address, old_size, size, flags, wanted);
	if (address != MAP_FAILED && LOAD(has_reported) && is_programs_own(CALLER))
		sample_remapping((uintptr_t)address, whole_pages(size), (uintptr_t)old_address,
				 whole_pages(old_size));
	return address;
}
