#include "lib/counters.h"

#include <errno.h>

#include "lib/failure.h"

/* How many forks lie between the first process and this one. */
static unsigned int forks;

static void count_fork(void)
{
	forks++;
}

static void watch_forks(void)
{
	pthread_atfork(NULL, NULL, count_fork);
}

int options_copy(void *options, size_t size, const void *given)
{
	if (!given)
		return 0;
	size_t given_size = *(const size_t *)given;
	if (given_size < sizeof(given_size))
		return failure_set(EINVAL, "the options have no size; set it to their sizeof");
	for (size_t at = size; at < given_size; at++)
		if (((const uint8_t *)given)[at])
			return failure_set(EINVAL, "an option is set that this libhotwait lacks");
	memcpy(options, given, MIN(size, given_size));
	return 0;
}

struct opening {
	const char *events;
	struct hotwait_open_options options;
	struct hotwait_counters *counters;
};

static struct error *open_counters(void *context)
{
	struct opening *opening = context;
	if (!opening->events)
		return error_usage("the list of events is NULL");

	struct hotwait_counters *counters = opening->counters = NEW(struct hotwait_counters);
	counters->thread = pthread_self();
	counters->forks = forks;
	struct counter_set_options options = { .direct = !opening->options.always_use_syscall };
	TRY(counter_set_init(&counters->set, opening->events, options));

	size_t count = counters->count = counters->set.events.id_count;
	counters->start = mem_alloc(count, sizeof(*counters->start));
	counters->now = mem_alloc(count, sizeof(*counters->now));
	counters->shares = mem_alloc(count, sizeof(*counters->shares));
	for (int way = 0; way < READ_WAY_COUNT; way++)
		counters->costs[way] = mem_alloc(count, sizeof(uint64_t));
	return counters_calibrate(counters);
}

struct hotwait_counters *hotwait_counters_open_with(const char *events,
						    const struct hotwait_open_options *options)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, watch_forks);

	struct opening opening = { .events = events };
	if (options_copy(&opening.options, sizeof(opening.options), options))
		return NULL;
	if (!failure_guard(open_counters, &opening))
		return opening.counters;
	int errnum = errno;
	hotwait_counters_close(opening.counters);
	errno = errnum;
	return NULL;
}

struct hotwait_counters *hotwait_counters_open(const char *events)
{
	return hotwait_counters_open_with(events, NULL);
}

void hotwait_counters_close(struct hotwait_counters *counters)
{
	if (!counters)
		return;
	if (counters->forks != forks)
		counter_set_forget_pages(&counters->set);
	counter_set_deinit(&counters->set);
	free(counters->start);
	free(counters->now);
	free(counters->shares);
	for (int way = 0; way < READ_WAY_COUNT; way++)
		free(counters->costs[way]);
	free(counters);
}

/* Returns the way that it read them, or -1. */
static int take_readings(struct hotwait_counters *counters, struct counter_reading *readings)
{
	if (counters->forks != forks)
		return failure_set(EBADF,
				   "these counters count the parent; open new ones after fork()");
	bool is_own = pthread_equal(counters->thread, pthread_self());
	if (!is_own && counters->set.uses_rusage)
		return failure_set(
			EACCES,
			"without privilege, only the thread that opened these counters can read its context switches");
	if (is_own && counters->direct && counter_set_read_directly(&counters->set, readings))
		return READ_DIRECTLY;
	if (counter_set_read(&counters->set, readings))
		return READ_BY_SYSCALL;
	return failure_set(EIO, "the counters cannot be read: were their descriptors closed?");
}

int hotwait_counters_start(struct hotwait_counters *counters)
{
	if (!counters)
		return failure_set(EINVAL, "the counters are NULL");
	int way = take_readings(counters, counters->start);
	counters->started = way >= 0;
	counters->start_way = way;
	return way < 0 ? -1 : 0;
}

int hotwait_counters_stop(struct hotwait_counters *counters, uint64_t *values)
{
	if (!counters || !values)
		return failure_set(EINVAL, "the counters or the values are NULL");
	if (!counters->started)
		return failure_set(EINVAL, "the counters were not started");
	int way = take_readings(counters, counters->now);
	if (way < 0)
		return -1;

	int status = 0;
	for (size_t i = 0; i < counters->count; i++) {
		struct counter_reading change = reading_since(counters->start[i], counters->now[i]);
		double share = counters->shares[i] = reading_share(change);
		uint64_t value = change.value;
		if (share <= 0)
			status = failure_set(EBUSY,
					     "%s had no counter in that time; use fewer events",
					     hotwait_counters_name(counters, i));
		else if (share < 1)
			value = (uint64_t)((double)value / share);
		uint64_t cost =
			(counters->costs[counters->start_way][i] + counters->costs[way][i]) / 2;
		values[i] = value > cost ? value - cost : 0;
	}
	return status;
}

int hotwait_counters_read(struct hotwait_counters *counters, uint64_t *values)
{
	if (!counters || !values)
		return failure_set(EINVAL, "the counters or the values are NULL");
	if (take_readings(counters, counters->now) < 0)
		return -1;
	for (size_t i = 0; i < counters->count; i++)
		values[i] = counters->now[i].value;
	return 0;
}

size_t hotwait_counters_count(const struct hotwait_counters *counters)
{
	return counters ? counters->count : 0;
}

int hotwait_counters_are_direct(const struct hotwait_counters *counters)
{
	return counters && counters->direct;
}

static bool has_index(const struct hotwait_counters *counters, size_t index)
{
	return counters && index < counters->count;
}

const char *hotwait_counters_name(const struct hotwait_counters *counters, size_t index)
{
	return has_index(counters, index) ? event_list_named(&counters->set.events, index)->name :
					    NULL;
}

int hotwait_counters_user_only(const struct hotwait_counters *counters, size_t index)
{
	return has_index(counters, index) &&
	       event_is_user_only(event_list_named(&counters->set.events, index));
}

uint64_t hotwait_counters_cost(const struct hotwait_counters *counters, size_t index)
{
	if (!has_index(counters, index))
		return 0;
	return counters->costs[counters->direct ? READ_DIRECTLY : READ_BY_SYSCALL][index];
}

double hotwait_counters_running_share(const struct hotwait_counters *counters, size_t index)
{
	return has_index(counters, index) ? counters->shares[index] : 0;
}
