#include "analysis/heap/plot.h"

#include "analysis/query/heap.h"

struct plot {
	uint64_t from_ns;
	double columns_per_ns;
	size_t count;
	struct heap_column *columns;
};

static size_t column_at(const struct plot *plot, uint64_t time_ns)
{
	uint64_t column = whole_part((double)(time_ns - plot->from_ns) * plot->columns_per_ns);
	return (size_t)MIN(column, plot->count - 1);
}

static void draw_level(void *context, const struct heap_level *level)
{
	const struct plot *plot = context;
	for (size_t i = column_at(plot, level->from_ns); i <= column_at(plot, level->to_ns - 1);
	     i++) {
		struct heap_column *column = &plot->columns[i];
		column->heap_bytes =
			MAX(column->heap_bytes, whole_part(level->bytes - level->doubt));
		column->resident_bytes = MAX(column->resident_bytes, whole_part(level->resident));
	}
}

void heap_plot(const struct query *query, size_t count, struct heap_column *out)
{
	const struct recording *recording = &query->profile->recording;
	struct time_range range = query->filter.time;
	uint64_t to_ns = MIN(range.to_ns ?: UINT64_MAX, recording->end_ns);
	memset(out, 0, count * sizeof(*out));
	if (!(recording->flags & RECORDING_HEAP) || to_ns <= range.from_ns || !count)
		return;
	struct plot plot = { range.from_ns, (double)count / (double)(to_ns - range.from_ns), count,
			     out };
	heap_visit_levels(query->profile, &query->filter, draw_level, &plot);
}
