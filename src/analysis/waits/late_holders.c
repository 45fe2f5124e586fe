#include "analysis/waits/late_holders.h"

#include "base/map.h"
#include "base/search.h"

/* The first piece of a thread's wait to follow some that were marked SAMPLE_HOLD_GOES_ON. */
struct late_holder {
	uint32_t waiter, holder;
	uint64_t time_ns;
};

void late_holders_deinit(struct late_holders *holders)
{
	vector_deinit(&holders->known);
}

static int compare_holders(const void *left, const void *right)
{
	const struct late_holder *a = left, *b = right;
	return COMPARE(a->waiter, b->waiter) ?: COMPARE(a->time_ns, b->time_ns);
}

static void read_samples(struct late_holders *holders)
{
	AUTO(index_map_deinit) struct index_map undecided = { 0 };
	AUTO(sample_reader_deinit) struct sample_reader reader;
	sample_reader_init(&reader, holders->profile);
	for (const struct sample *sample; (sample = sample_reader_next(&reader));) {
		if (sample->state != STATE_BLOCKED)
			continue;
		if (sample->flags & SAMPLE_HOLD_GOES_ON) {
			index_map_insert(&undecided, sample->thread, NULL);
		} else if (index_map_find(&undecided, sample->thread)) {
			index_map_remove(&undecided, sample->thread);
			vector_push(&holders->known,
				    { sample->thread, sample->earlier_ns ? sample->holder : 0,
				      sample->time_ns });
		}
	}
	vector_sort(&holders->known, compare_holders);
	holders->is_read = true;
}

uint32_t late_holders_find(struct late_holders *holders, const struct sample *wait)
{
	if (!(wait->flags & SAMPLE_HOLD_GOES_ON))
		return wait->holder;
	if (!holders->is_read)
		read_samples(holders);
	struct late_holder key = { wait->thread, .time_ns = wait->time_ns };
	size_t next = COUNT_LEADING(i, holders->known.count,
				    compare_holders(&holders->known.items[i], &key) <= 0);
	bool found =
		next < holders->known.count && holders->known.items[next].waiter == wait->thread;
	return found ? holders->known.items[next].holder : 0;
}
