#include "profile/pauses.h"

#include "base/clock.h"
#include "base/statistics.h"

void pauses_deinit(struct pauses *pauses)
{
	vector_deinit(&pauses->holds);
	vector_deinit(&pauses->ranges);
	vector_deinit(&pauses->pieces);
}

void pauses_set(struct pauses *pauses, uint64_t time_ns, bool paused)
{
	struct time_range *last = pauses->ranges.count ? vector_last(&pauses->ranges) : NULL;
	if (last && last->to_ns >= time_ns)
		last->to_ns = paused ? UINT64_MAX : MAX(time_ns, last->from_ns);
	else if (paused)
		vector_push(&pauses->ranges, { time_ns, UINT64_MAX });
}

void pauses_hold(struct pauses *pauses, uint64_t from_ns, uint64_t to_ns)
{
	if (pauses->ranges.count && vector_last(&pauses->ranges)->to_ns > from_ns)
		return;
	vector_push(&pauses->ranges, { from_ns, to_ns });
	vector_push(&pauses->holds, { from_ns, to_ns });
}

/* The first pause that ends after this time. What is asked about is recent, so look from the end.
 */
static size_t first_after(const struct pauses *pauses, uint64_t time_ns)
{
	size_t index = pauses->ranges.count;
	while (index && pauses->ranges.items[index - 1].to_ns > time_ns)
		index--;
	return index;
}

uint64_t pauses_within(const struct pauses *pauses, uint64_t from_ns, uint64_t to_ns)
{
	uint64_t sum_ns = 0;
	for (size_t i = first_after(pauses, from_ns); i < pauses->ranges.count; i++) {
		struct time_range pause = pauses->ranges.items[i];
		sum_ns += elapsed_ns(MAX(pause.from_ns, from_ns), MIN(pause.to_ns, to_ns));
	}
	return sum_ns;
}

static uint64_t part_of(uint64_t amount, uint64_t part, uint64_t whole)
{
	return part == whole ? amount : whole_part((double)amount * (double)part / (double)whole);
}

static void add_piece(struct pauses *pauses, const struct sample *sample, uint64_t from_ns,
		      uint64_t to_ns)
{
	if (to_ns <= from_ns)
		return;
	struct sample *piece = vector_push(&pauses->pieces, *sample);
	piece->time_ns = from_ns;
	piece->duration_ns = to_ns - from_ns;
	piece->weight = part_of(sample->weight, piece->duration_ns, sample->duration_ns);
	if (from_ns != sample->time_ns)
		piece->earlier_ns = 0;
}

void pauses_cut_sample(struct pauses *pauses, const struct sample *sample)
{
	const struct time_ranges *ranges = &pauses->ranges;
	uint64_t from_ns = sample->time_ns, end_ns = sample_end_ns(sample);
	size_t next = first_after(pauses, from_ns);
	pauses->pieces.count = 0;
	if (next == ranges->count || ranges->items[next].from_ns > end_ns) {
		vector_push(&pauses->pieces, *sample);
		return;
	}
	for (; next < ranges->count && ranges->items[next].from_ns < end_ns; next++) {
		add_piece(pauses, sample, from_ns, ranges->items[next].from_ns);
		from_ns = ranges->items[next].to_ns;
	}
	add_piece(pauses, sample, from_ns, end_ns);
}

bool pauses_cut_interval(const struct pauses *pauses, struct profile_interval *interval)
{
	uint64_t span_ns = elapsed_ns(interval->start_ns, interval->end_ns);
	uint64_t kept_ns = span_ns - pauses_within(pauses, interval->start_ns, interval->end_ns);
	uint64_t held_ns = pauses_within(&(struct pauses){ .ranges = pauses->holds },
					 interval->start_ns, interval->end_ns);
	span_ns -= held_ns;
	interval->blocked_ns -= MIN(held_ns, interval->blocked_ns);
	interval->running_ns = part_of(interval->running_ns, kept_ns, span_ns);
	interval->runnable_ns = part_of(interval->runnable_ns, kept_ns, span_ns);
	interval->blocked_ns = part_of(interval->blocked_ns, kept_ns, span_ns);
	interval->switches = (uint32_t)part_of(interval->switches, kept_ns, span_ns);
	return kept_ns || !span_ns;
}
