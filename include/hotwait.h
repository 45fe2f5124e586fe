/*
 * libhotwait: performance counters and named regions inside your own program.
 * Build with `pkg-config --cflags --libs hotwait`.
 *
 * A function that fails returns NULL or -1, sets errno, and leaves its reason for
 * hotwait_last_error(). Nothing here prints, exits, aborts or touches signals.
 */
#ifndef HOTWAIT_H
#define HOTWAIT_H

#include <stddef.h>
#include <stdint.h>

/* Without the PLT, the dynamic linker's first lookup does not land inside a measurement. */
#if defined(__has_attribute)
#if __has_attribute(noplt)
#define HOTWAIT_API __attribute__((visibility("default"), noplt))
#endif
#endif
#ifndef HOTWAIT_API
#define HOTWAIT_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Why this thread's last failed call failed, and the smallest fix. Valid until its next failure. */
HOTWAIT_API const char *hotwait_last_error(void);

/*
 * Counters of the thread that opened them. One thread at a time may use them, and the child of a
 * fork may only close them.
 */
struct hotwait_counters;

/* `events` is a list as for `hotwait stat -e`, such as "cycles,page-faults". */
HOTWAIT_API struct hotwait_counters *hotwait_counters_open(const char *events);

struct hotwait_open_options {
	size_t size; /* sizeof(struct hotwait_open_options) */
	int always_use_syscall; /* even where the kernel lets a thread read its counters itself */
};

/* `options` may be NULL. Here and below, options whose `size` is not set are refused. */
HOTWAIT_API struct hotwait_counters *hotwait_counters_open_with(
	const char *events, const struct hotwait_open_options *options);
/* Accepts NULL. */
HOTWAIT_API void hotwait_counters_close(struct hotwait_counters *counters);

/* In all of these, `values` has room for hotwait_counters_count() numbers, in the list's order. */
HOTWAIT_API int hotwait_counters_start(struct hotwait_counters *counters);
/* What happened since the start, less the cost of measuring. */
HOTWAIT_API int hotwait_counters_stop(struct hotwait_counters *counters, uint64_t *values);
/* The raw running totals. */
HOTWAIT_API int hotwait_counters_read(struct hotwait_counters *counters, uint64_t *values);

/* How many events there are: a wildcard may stand for several. */
HOTWAIT_API size_t hotwait_counters_count(const struct hotwait_counters *counters);
/* Whether they are read with rdpmc or its arm64 equivalent, rather than with a system call. */
HOTWAIT_API int hotwait_counters_are_direct(const struct hotwait_counters *counters);

/* These describe one event, and give NULL or 0 for an index past the last. */
HOTWAIT_API const char *hotwait_counters_name(const struct hotwait_counters *counters,
					      size_t index);
/* Whether it fell back to counting user code only, because the kernel's share is not allowed. */
HOTWAIT_API int hotwait_counters_user_only(const struct hotwait_counters *counters, size_t index);
/* What a start and a stop with nothing between them count: the cost that is subtracted. */
HOTWAIT_API uint64_t hotwait_counters_cost(const struct hotwait_counters *counters, size_t index);
/* The share of the last start-to-stop in which it had a counter. Below 1, its value was scaled. */
HOTWAIT_API double hotwait_counters_running_share(const struct hotwait_counters *counters,
						  size_t index);

struct hotwait_measure_options {
	size_t size; /* sizeof(struct hotwait_measure_options) */
	double precision; /* the wanted half-width of each interval, as a share; 0 for 0.01 */
	double max_seconds; /* when to settle for less; 0 for 1 */
};

struct hotwait_estimate {
	double per_call;
	double low, high; /* its 95% confidence interval */
	uint64_t calls; /* how often the function ran in all */
	int stable; /* whether the interval reached the precision */
};

/*
 * Calls function(argument) again and again, until what one call counts is known precisely enough.
 * The cost of calling an empty function is subtracted. Fills one estimate for each event.
 * `options` may be NULL.
 */
HOTWAIT_API int hotwait_measure(struct hotwait_counters *counters, void (*function)(void *),
				void *argument, const struct hotwait_measure_options *options,
				struct hotwait_estimate *estimates);

/*
 * A named stretch of one thread's work, which `hotwait stat` and `hotwait record` pick up. Regions
 * nest. Ending one also ends those left open inside it. The name is copied, and errno is kept.
 * When neither command is watching, each call is a test and a return.
 */
HOTWAIT_API void hotwait_region_begin(const char *name);
HOTWAIT_API void hotwait_region_end(const char *name);

#ifdef __cplusplus
}

/* A region that lasts as long as its scope. The name must last as long too. */
class hotwait_scoped_region
{
      public:
	explicit hotwait_scoped_region(const char *name) : name_(name)
	{
		hotwait_region_begin(name_);
	}
	~hotwait_scoped_region()
	{
		hotwait_region_end(name_);
	}

      private:
	hotwait_scoped_region(const hotwait_scoped_region &);
	void operator=(const hotwait_scoped_region &);
	const char *name_;
};
#endif

#endif
