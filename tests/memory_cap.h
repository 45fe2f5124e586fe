/* For tests which show that bad input is refused before it has cost much memory. */
#ifndef TESTS_MEMORY_CAP_H
#define TESTS_MEMORY_CAP_H

#include <sys/resource.h>

#include "base/file.h"
#include "tests/unit.h"

#define MIB (UINT64_C(1) << 20)

/*
 * Weak, so NULL unless AddressSanitizer is linked, which keeps what is freed and maps as it likes.
 */
__attribute__((weak)) int __asan_address_is_poisoned(const volatile void *address); // NOLINT

/*
 * Until the next call, or the end of the test, the process dies of "out of memory" if it grows by
 * more than `bytes`.
 */
static inline void cap_memory(uint64_t bytes)
{
	struct rlimit limit;
	uint64_t pages = (uint64_t)file_read_number("/proc/self/statm", 0);
	assert_int_equal(getrlimit(RLIMIT_AS, &limit), 0);
	limit.rlim_cur = MIN(pages * (uint64_t)getpagesize() + bytes, limit.rlim_max);
	if (!__asan_address_is_poisoned)
		assert_int_equal(setrlimit(RLIMIT_AS, &limit), 0);
}

static inline int lift_memory_cap(void **state)
{
	struct rlimit limit;
	getrlimit(RLIMIT_AS, &limit);
	limit.rlim_cur = limit.rlim_max;
	return setrlimit(RLIMIT_AS, &limit);
}

#define CAPPED_TEST(name) cmocka_unit_test_teardown(name, lift_memory_cap)

#endif
