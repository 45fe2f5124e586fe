/*
 * Allocation and scope guards.
 *
 * Counts that come from outside are checked against their input before they size anything, so an
 * allocation that fails means that the machine is out of memory. These functions then say so and
 * abort; they never return NULL.
 */
#ifndef BASE_MEMORY_H
#define BASE_MEMORY_H

#include <dirent.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

#undef MIN
#undef MAX
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* -1, 0 or 1, for qsort() and bsearch(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* Runs fn(&variable) when the variable leaves its scope. */
#define AUTO(fn) __attribute__((cleanup(fn), unused))

/* Moves a pointer, or a descriptor, out of a guarded variable. */
#define TAKE(p)                         \
	({                              \
		typeof(p) taken_ = (p); \
		(p) = NULL;             \
		taken_;                 \
	})
#define TAKE_FD(fd)                \
	({                         \
		int taken_ = (fd); \
		(fd) = -1;         \
		taken_;            \
	})

/* Defines name_release(), the guard for a `struct name *` that name_destroy() frees. */
#define DEFINE_RELEASE(name)                                  \
	static inline void name##_release(struct name **slot) \
	{                                                     \
		name##_destroy(*slot);                        \
	}

/* What they call then. libhotwait has its own, which fails the call that it is in. */
_Noreturn void mem_exhausted(void);

/* Zeroed room for `count` items. */
__attribute__((returns_nonnull, malloc)) void *mem_alloc(size_t count, size_t size);
/* Like reallocarray(): what is added is not zeroed. */
__attribute__((returns_nonnull)) void *mem_resize(void *items, size_t count, size_t size);
__attribute__((returns_nonnull)) void *mem_copy(const void *bytes, size_t size);
__attribute__((returns_nonnull)) char *string_copy(const char *text);
/* At most `length` bytes of `text`, terminated. */
__attribute__((returns_nonnull)) char *string_copy_n(const char *text, size_t length);
__attribute__((returns_nonnull)) PRINTF_LIKE(1, 2) char *string_format(const char *format, ...);
__attribute__((returns_nonnull))
PRINTF_LIKE(1, 0) char *string_vformat(const char *format, va_list args);

#define NEW(type) ((type *)mem_alloc(1, sizeof(type)))

/* The guard for any pointer that free() takes. */
static inline void mem_free(void *slot)
{
	free(*(void **)slot);
}

static inline void fd_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline void stream_close(FILE **stream)
{
	if (*stream)
		fclose(*stream);
}

static inline void dir_close(DIR **dir)
{
	if (*dir)
		closedir(*dir);
}

#endif
