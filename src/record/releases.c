#include "record/releases.h"

#include "base/search.h"

#define RELEASES_KEPT 8192

static size_t count_until(const struct releases *releases, uint64_t time_ns)
{
	return COUNT_LEADING(i, releases->list.count, releases->list.items[i].time_ns <= time_ns);
}

/* A wait is told of when its thread runs again, so they come a little out of order. */
static void add(struct releases *releases, struct release release)
{
	if (releases->list.count == 2 * (size_t)RELEASES_KEPT) {
		struct release *kept = releases->list.items + RELEASES_KEPT;
		releases->complete_from_ns = kept->time_ns;
		memcpy(releases->list.items, kept, RELEASES_KEPT * sizeof(*kept));
		releases->list.count = RELEASES_KEPT;
	}
	size_t at = count_until(releases, release.time_ns);
	vector_push(&releases->list, release);
	struct release *place = releases->list.items + at;
	memmove(place + 1, place, (releases->list.count - 1 - at) * sizeof(*place));
	*place = release;
}

void releases_explain(struct releases *releases, const struct sample *wait, struct lock_holds *out)
{
	uint64_t from_ns = MAX(wait->time_ns, releases->complete_from_ns);
	uint64_t end_ns = sample_end_ns(wait);
	bool follows_sampled = false;
	if (wait->waker)
		add(releases, (struct release){ end_ns, wait->lock, wait->waker,
						wait->weight > wait->duration_ns });
	for (size_t i = count_until(releases, from_ns), end = count_until(releases, end_ns);
	     i < end; i++) {
		const struct release *release = &releases->list.items[i];
		if (release->lock != wait->lock)
			continue;
		bool is_assumed = follows_sampled || release->is_sampled;
		if (release->thread != wait->thread)
			vector_push(out, { from_ns, release->time_ns, release->thread,
					   .flags = is_assumed ? SAMPLE_HOLDER_ASSUMED : 0 });
		from_ns = release->time_ns;
		follows_sampled = release->is_sampled;
	}
	if (wait->flags & SAMPLE_UNFINISHED)
		vector_push(out, { from_ns, end_ns, .flags = SAMPLE_HOLD_GOES_ON });
}
