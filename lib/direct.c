#include "lib/direct.h"

#include "base/file.h"

#if defined(__x86_64__) || defined(__i386__)

void direct_request(struct event *event)
{
}

static bool read_register(uint32_t number, uint64_t *value)
{
	uint32_t low, high;
	/* rdpmc does not wait for earlier instructions by itself. */
	__asm__ volatile("lfence; rdpmc; lfence" : "=a"(low), "=d"(high) : "c"(number) : "memory");
	*value = (uint64_t)high << 32 | low;
	return true;
}

#elif defined(__aarch64__)

/* Documentation/arch/arm64/perf.rst */
#define CONFIG1_USER_ACCESS 2
#define CYCLE_COUNTER 31

void direct_request(struct event *event)
{
	if (event_is_hardware(event) && file_read_number("/proc/sys/kernel/perf_user_access", 0))
		event->attr.config1 |= CONFIG1_USER_ACCESS;
}

#define READ(name) __asm__ volatile("isb; mrs %0, " name : "=r"(*value) : : "memory")
#define COUNTER(n)                          \
	case n:                             \
		READ("pmevcntr" #n "_el0"); \
		return true;
#define FIVE(a, b, c, d, e) COUNTER(a) COUNTER(b) COUNTER(c) COUNTER(d) COUNTER(e)

static bool read_register(uint32_t number, uint64_t *value)
{
	switch (number) {
		FIVE(0, 1, 2, 3, 4)
		FIVE(5, 6, 7, 8, 9)
		FIVE(10, 11, 12, 13, 14)
		FIVE(15, 16, 17, 18, 19)
		FIVE(20, 21, 22, 23, 24)
		FIVE(25, 26, 27, 28, 29)
		COUNTER(30)
	case CYCLE_COUNTER:
		READ("pmccntr_el0");
		return true;
	default:
		return false;
	}
}

#else

void direct_request(struct event *event)
{
}

static bool read_register(uint32_t number, uint64_t *value)
{
	*value = 0;
	return false;
}

#endif

bool direct_read(const volatile struct perf_event_mmap_page *page, struct counter_reading *out)
{
	uint32_t sequence;
	do {
		sequence = page->lock;
		uint32_t index = page->index;
		uint64_t raw;
		out->enabled_ns = page->time_enabled;
		out->running_ns = page->time_running;
		if (!page->cap_user_rdpmc || !index || out->enabled_ns != out->running_ns ||
		    !read_register(index - 1, &raw))
			return false;
		unsigned int spare_bits = 64 - page->pmc_width;
		out->value =
			(uint64_t)(page->offset + ((int64_t)(raw << spare_bits) >> spare_bits));
	} while (page->lock != sequence);
	return true;
}
