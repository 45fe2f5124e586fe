/* Cuts a recording into stretches of time that each hold a bounded number of samples. */
#include "base/search.h"
#include "profile/file.h"
#include "profile/profile.h"

#define WINDOW_SAMPLES 65536
/* A chunk is read for each window that it touches: on average no more often than this. */
#define READINGS_MAX 3

static void cut(const struct profile_file *file, uint64_t window_samples, struct time_ranges *out)
{
	out->count = 0;
	uint64_t from_ns = 0, latest_ns = 0, samples = 0;
	vector_for_each(chunk, &file->sample_chunks) {
		if (samples >= window_samples && latest_ns > from_ns) {
			vector_push(out, { from_ns, latest_ns });
			from_ns = latest_ns;
			samples = 0;
		}
		latest_ns = MAX(latest_ns, chunk->latest_ns);
		samples += chunk->sample_count;
	}
	vector_push(out, { from_ns, 0 });
}

static size_t window_at(const struct time_ranges *windows, uint64_t time_ns)
{
	return COUNT_LEADING(i, windows->count - 1, windows->items[i].to_ns <= time_ns);
}

static uint64_t samples_read(const struct profile_file *file, const struct time_ranges *windows)
{
	uint64_t samples = 0;
	vector_for_each(chunk, &file->sample_chunks)
		samples +=
			(uint64_t)chunk->sample_count * (1 + window_at(windows, chunk->latest_ns) -
							 window_at(windows, chunk->earliest_ns));
	return samples;
}

void profile_windows(const struct profile *profile, struct time_ranges *out)
{
	/* Where long waits tie many chunks together, memory gives way so that time stays linear. */
	for (uint64_t window_samples = WINDOW_SAMPLES;; window_samples *= 2) {
		cut(profile->file, window_samples, out);
		if (samples_read(profile->file, out) <= READINGS_MAX * profile->sample_count)
			return;
	}
}
