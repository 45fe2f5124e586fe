#include "capture/perf/sizing.h"

#include <errno.h>
#include <sys/resource.h>

#include "base/file.h"
#include "base/privilege.h"
#include "capture/perf/pinned_readers.h"
#include "capture/perf/sampling.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

#define MAX_SAMPLE_RING (16 * MIB)
/* All rings together: at most this, and this share of the machine's memory. */
#define MAX_TOTAL ((sizeof(long) == 4 ? 8 : 128) * MIB)
#define MEMORY_SHARE 32

static const struct {
	size_t usual, least;
	size_t thrift; /* the ring that is largest when multiplied by this is the next to shrink */
} roles[ROLE_COUNT] = {
	[ROLE_SAMPLES] = { 256 * KIB, 128 * KIB, 1 },
	[ROLE_SWITCHES] = { 2 * MIB, 16 * KIB, 2 },
	[ROLE_TASKS] = { 256 * KIB, 16 * KIB, 4 },
};

static uint64_t allowance_per_cpu(size_t cpu_count, uint64_t lockable)
{
	uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
	uint64_t total = MIN(MIN(memory / MEMORY_SHARE, MAX_TOTAL), lockable);
	long long free_kib = file_read_number("/proc/sys/kernel/perf_event_mlock_kb", 0);
	return total / cpu_count + (uint64_t)free_kib * KIB;
}

/* Root's limit is not enforced; another user's is raised as far as it goes. */
static uint64_t raise_lockable_bytes(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0)
		return UINT64_MAX;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_MEMLOCK, &limit);
	return geteuid() == 0 ? UINT64_MAX : limit.rlim_max;
}

static uint64_t size_per_cpu(const size_t sizes[ROLE_COUNT])
{
	uint64_t total = 0;
	for (int role = 0; role < ROLE_COUNT; role++)
		total += sizes[role] ? sizes[role] + (size_t)getpagesize() : 0;
	return total;
}

static bool shrink(size_t sizes[ROLE_COUNT])
{
	size_t *chosen = NULL, largest = 0;
	for (int role = 0; role < ROLE_COUNT; role++) {
		size_t least = MAX(roles[role].least, (size_t)getpagesize());
		if (sizes[role] > least && sizes[role] * roles[role].thrift > largest) {
			largest = sizes[role] * roles[role].thrift;
			chosen = &sizes[role];
		}
	}
	if (chosen)
		*chosen /= 2;
	return chosen;
}

static void shrink_to(size_t sizes[ROLE_COUNT], uint64_t allowance)
{
	while (size_per_cpu(sizes) > allowance && shrink(sizes))
		continue;
}

static struct error *map_all(struct perf_feed *feeds, const size_t sizes[ROLE_COUNT],
			     uint64_t sample_bytes_per_second, const struct raw_sink *sink)
{
	for (int role = 0; role < ROLE_COUNT; role++)
		perf_feed_unmap(&feeds[role]);
	for (int role = 0; role < ROLE_COUNT; role++) {
		/* A new mapping's file, or a new command line, must be read while its process
		 * lives. */
		size_t wake_bytes = role == ROLE_TASKS ? 1 : sizes[role] / 8;
		if (role == ROLE_SAMPLES)
			wake_bytes = (size_t)MIN(
				wake_bytes,
				sample_bytes_per_second / PINNED_READINGS_PER_SECOND + 1);
		TRY(perf_feed_map(&feeds[role], sizes[role], (uint32_t)wake_bytes, sink));
	}
	return NULL;
}

struct error *sizing_map_feeds(struct perf_feed *feeds, uint64_t sample_bytes_per_second,
			       const struct raw_sink *sink, bool *short_of_locked_memory)
{
	size_t sizes[ROLE_COUNT];
	for (int role = 0; role < ROLE_COUNT; role++)
		sizes[role] = feeds[role].events.count ? roles[role].usual : 0;
	while (sizes[ROLE_SAMPLES] <
	       MIN(sample_bytes_per_second / SAMPLE_RINGS_PER_SECOND, MAX_SAMPLE_RING))
		sizes[ROLE_SAMPLES] *= 2;

	size_t cpu_count = feeds[ROLE_TASKS].cpus.count;
	shrink_to(sizes, allowance_per_cpu(cpu_count, UINT64_MAX));
	size_t unlimited_size = sizes[ROLE_SAMPLES];
	shrink_to(sizes, allowance_per_cpu(cpu_count, raise_lockable_bytes()));
	/* This user's other recordings draw on the same allowance, so only trying tells. */
	for (;;) {
		struct error *err = map_all(feeds, sizes, sample_bytes_per_second, sink);
		*short_of_locked_memory = sizes[ROLE_SAMPLES] < unlimited_size;
		if (!err || (err->errnum != EPERM && err->errnum != ENOMEM))
			return err;
		if (!shrink(sizes))
			return error_advise(
				error_wrap(err, "too little locked memory is allowed"),
				"raise `ulimit -l`, or run: %ssysctl kernel.perf_event_mlock_kb=4096",
				privilege_sudo());
		error_destroy(err);
	}
}
