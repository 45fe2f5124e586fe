/*
 * The hooks for C++'s operators new and delete, by their mangled names.
 *
 * jemalloc, tcmalloc and mimalloc define them without calling malloc(), so ours do call it. They
 * leave to the next definition what only that can do, the new-handler and the exception, and all of
 * the work where a library has replaced the operators with its own.
 *
 * An operator that nothing defines at the start is withdrawn, or ours would take the place of the
 * one that a plugin brings.
 */
#include "capture/heap/shim/shim.h"

#if UINTPTR_MAX > UINT32_MAX
#define SIZE "m"
#else
#define SIZE "j"
#endif
#define ALIGN "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

/*
 * X(our name, the mangled name, whether it has an alignment). The standard library defines the
 * derived forms in terms of the basic ones, which the program may have replaced.
 */
#define BASIC_NEWS(X)                    \
	X(new_plain, "_Znw" SIZE, false) \
	X(new_aligned, "_Znw" SIZE ALIGN, true)
#define DERIVED_NEWS(X)                                         \
	X(new_nothrow, "_Znw" SIZE NOTHROW, false)              \
	X(new_aligned_nothrow, "_Znw" SIZE ALIGN NOTHROW, true) \
	X(new_array, "_Zna" SIZE, false)                        \
	X(new_array_nothrow, "_Zna" SIZE NOTHROW, false)        \
	X(new_array_aligned, "_Zna" SIZE ALIGN, true)           \
	X(new_array_aligned_nothrow, "_Zna" SIZE ALIGN NOTHROW, true)
#define BASIC_DELETES(X)                 \
	X(delete_plain, "_ZdlPv", false) \
	X(delete_aligned, "_ZdlPv" ALIGN, true)
#define DERIVED_DELETES(X)                                       \
	X(delete_sized, "_ZdlPv" SIZE, false)                    \
	X(delete_nothrow, "_ZdlPv" NOTHROW, false)               \
	X(delete_sized_aligned, "_ZdlPv" SIZE ALIGN, true)       \
	X(delete_aligned_nothrow, "_ZdlPv" ALIGN NOTHROW, true)  \
	X(delete_array, "_ZdaPv", false)                         \
	X(delete_array_sized, "_ZdaPv" SIZE, false)              \
	X(delete_array_nothrow, "_ZdaPv" NOTHROW, false)         \
	X(delete_array_aligned, "_ZdaPv" ALIGN, true)            \
	X(delete_array_sized_aligned, "_ZdaPv" SIZE ALIGN, true) \
	X(delete_array_aligned_nothrow, "_ZdaPv" ALIGN NOTHROW, true)

/* Every form takes at most three arguments, all in registers, so one type serves for each. */
typedef void *new_function(size_t size, uintptr_t second, uintptr_t third);
typedef void delete_function(void *block, uintptr_t second, uintptr_t third);

static void *allocate(size_t size, uintptr_t second, uintptr_t third, const char *mangled,
		      bool is_aligned, uintptr_t caller)
{
	void *block = is_aligned ? shim_memalign(second, size, caller) : shim_malloc(size, caller);
	if (LIKELY(block))
		return block;
	new_function *next = symbol_find_next(mangled, NULL);
	return next ? next(size, second, third) : NULL;
}

/* Each `next_` is NULL where the hook does the work. */
#define DEFINE_NEW(name, mangled, is_aligned)                                                    \
	static new_function *next_##name;                                                        \
	__attribute__((visibility("default"))) new_function name __asm__(mangled);               \
	void *name(size_t size, uintptr_t second, uintptr_t third)                               \
	{                                                                                        \
		shim_require();                                                                  \
		return next_##name ? next_##name(size, second, third) :                          \
				     allocate(size, second, third, mangled, is_aligned, CALLER); \
	}
#define DEFINE_DELETE(name, mangled, is_aligned)                                      \
	static delete_function *next_##name;                                          \
	__attribute__((visibility("default"))) delete_function name __asm__(mangled); \
	void name(void *block, uintptr_t second, uintptr_t third)                     \
	{                                                                             \
		if (next_##name)                                                      \
			next_##name(block, second, third);                            \
		else                                                                  \
			shim_free(block);                                             \
	}

BASIC_NEWS(DEFINE_NEW)
DERIVED_NEWS(DEFINE_NEW)
BASIC_DELETES(DEFINE_DELETE)
DERIVED_DELETES(DEFINE_DELETE)

static bool is_standard_library(const char *path)
{
	for (; *path; path++)
		if (text_after(path, "/libstdc++.so") || text_after(path, "/libc++"))
			return true;
	return false;
}

static void *find_unless_ours(const char *mangled, bool is_basic)
{
	struct library home;
	void *next = symbol_find_next(mangled, &home);
	if (!next)
		symbol_withdraw(mangled);
	if (!next || shim.is_bypassed)
		return next;
	bool is_ours =
		home.start == shim.allocator.start || (is_basic && is_standard_library(home.path));
	return is_ours ? NULL : next;
}

void new_hooks_start(void)
{
#define FIND_BASIC(name, mangled, is_aligned) next_##name = find_unless_ours(mangled, true);
#define FIND_DERIVED(name, mangled, is_aligned) next_##name = find_unless_ours(mangled, false);
	BASIC_NEWS(FIND_BASIC)
	DERIVED_NEWS(FIND_DERIVED)
	BASIC_DELETES(FIND_BASIC)
	DERIVED_DELETES(FIND_DERIVED)
}
