#include "run/stat/table.h"

#include "base/text.h"
#include "event/generic.h"
#include "run/stat/metrics.h"

struct stat_event *stat_table_add_event(struct stat_table *table, const struct event *event)
{
	const char *unit = event->is_clock ? "ns" : event->unit;
	return vector_push(&table->events,
			   (struct stat_event){ .name = string_copy(event->name),
						.unit = unit ? string_copy(unit) : NULL,
						.is_clock = event->is_clock });
}

struct stat_row *stat_table_add_row(struct stat_table *table, const char *name, uint32_t id)
{
	struct stat_row row = { .name = name ? string_copy(name) : NULL,
				.id = id,
				.counts = mem_alloc(table->events.count, sizeof(*row.counts)) };
	return vector_push(&table->rows, row);
}

void stat_table_clear(struct stat_table *table)
{
	vector_for_each(row, &table->rows) {
		free(row->name);
		free(row->counts);
	}
	vector_deinit(&table->rows);
	free(table->whole.counts);
	table->whole.counts = mem_alloc(table->events.count, sizeof(*table->whole.counts));
}

void stat_table_init(struct stat_table *table, const struct event_list *events)
{
	for (size_t id = 0; id < events->id_count; id++)
		stat_table_add_event(table, event_list_named(events, id));
	stat_table_clear(table);
}

void stat_table_deinit(struct stat_table *table)
{
	stat_table_clear(table);
	free(TAKE(table->whole.counts));
	vector_for_each(event, &table->events) {
		free(event->name);
		free(event->unit);
		free(event->reason);
	}
	vector_deinit(&table->events);
}

void stat_result_deinit(struct stat_result *result)
{
	free(TAKE(result->subject));
	stat_table_deinit(&result->counters);
	stat_table_deinit(&result->syscalls);
	stat_table_deinit(&result->regions);
	metrics_deinit(&result->metrics);
	vector_deinit(&result->run_wall_ns);
}

void stat_event_refuse(struct stat_event *event, struct error *err)
{
	if (event->reason)
		error_destroy(err);
	else
		event->reason = error_take_text(err);
}

void stat_count_add(struct stat_count *count, double value, double share)
{
	moments_add(&count->runs, value);
	count->share += (share - count->share) / (double)count->runs.count;
}

void stat_count_add_reading(struct stat_count *count, struct counter_reading reading, double scale)
{
	double share = reading_share(reading);
	count->running_ns = reading.running_ns;
	if (share > 0)
		stat_count_add(count, (double)reading.value * scale / share, share);
	else
		count->reason =
			"it never got a counter; count fewer events, or use --exact with stat";
}

static const struct ratio {
	const char *event, *per;
	double factor;
	const char *unit;
} ratios[] = {
	{ "instructions", "cycles", 1, "instructions per cycle" },
	{ "stalled-cycles-frontend", "cycles", 100, "% of cycles stalled in the front end" },
	{ "stalled-cycles-backend", "cycles", 100, "% of cycles stalled in the back end" },
	{ "branch-misses", "branches", 100, "% of branches" },
	{ "cache-misses", "cache-references", 100, "% of cache references" },
	{ "L1-dcache-load-misses", "L1-dcache-loads", 100, "% of L1 data loads" },
	{ "L1-dcache-store-misses", "L1-dcache-stores", 100, "% of L1 data stores" },
	{ "L1-dcache-prefetch-misses", "L1-dcache-prefetches", 100, "% of L1 data prefetches" },
	{ "L1-icache-load-misses", "L1-icache-loads", 100, "% of L1 instruction loads" },
	{ "LLC-load-misses", "LLC-loads", 100, "% of last-level loads" },
	{ "LLC-store-misses", "LLC-stores", 100, "% of last-level stores" },
	{ "dTLB-load-misses", "dTLB-loads", 100, "% of data TLB loads" },
	{ "dTLB-store-misses", "dTLB-stores", 100, "% of data TLB stores" },
	{ "iTLB-load-misses", "iTLB-loads", 100, "% of instruction TLB loads" },
};

/* An event's generic name, if it has one, and its modifiers: only like is divided by like. */
struct role {
	struct generic_event generic;
	const char *modifiers;
};

static struct role role_of(const struct stat_event *event)
{
	struct role role = { .modifiers = strchrnul(event->name, ':') };
	AUTO(mem_free) char *head =
		string_copy_n(event->name, (size_t)(role.modifiers - event->name));
	generic_event_find(head, &role.generic);
	return role;
}

static bool derive_ratio(const struct stat_table *table, const struct role *roles,
			 struct stat_count *counts, size_t index)
{
	for (const struct ratio *ratio = ratios; ratio < ratios + ARRAY_SIZE(ratios); ratio++) {
		if (!text_equal(ratio->event, roles[index].generic.name))
			continue;
		for (size_t other = 0; other < table->events.count; other++) {
			if (!text_equal(ratio->per, roles[other].generic.name) ||
			    !text_equal(roles[index].modifiers, roles[other].modifiers) ||
			    counts[other].runs.mean <= 0)
				continue;
			counts[index].metric =
				ratio->factor * counts[index].runs.mean / counts[other].runs.mean;
			counts[index].metric_unit = ratio->unit;
			return true;
		}
	}
	return false;
}

static void complete_row(const struct stat_table *table, const struct role *roles,
			 struct stat_row *row, double wall_ns)
{
	double cpu_ns = 0;
	for (size_t i = 0; i < table->events.count && cpu_ns <= 0; i++)
		cpu_ns = table->events.items[i].is_clock ? row->counts[i].runs.mean : 0;

	for (size_t i = 0; i < table->events.count; i++) {
		const struct stat_event *event = &table->events.items[i];
		struct stat_count *count = &row->counts[i];
		if (!stat_count_is_known(count)) {
			count->reason = event->reason ?: count->reason ?: "it was not measured";
			continue;
		}
		count->reason = NULL;
		if (derive_ratio(table, roles, row->counts, i) || wall_ns <= 0 || cpu_ns <= 0)
			continue;
		bool is_cycles = text_equal(roles[i].generic.name, "cycles");
		if (event->is_clock) {
			count->metric = count->runs.mean / wall_ns;
			count->metric_unit = "CPUs busy";
		} else if (is_cycles && !event->user_only && !*roles[i].modifiers) {
			count->metric = count->runs.mean / cpu_ns;
			count->metric_unit = "GHz";
		} else if (!event->unit) {
			count->metric = count->runs.mean / cpu_ns * 1e9;
			count->metric_unit = "per CPU second";
		}
	}
}

void stat_table_complete(struct stat_table *table, double wall_ns)
{
	AUTO(mem_free) struct role *roles = mem_alloc(table->events.count, sizeof(*roles));
	for (size_t i = 0; i < table->events.count; i++)
		roles[i] = role_of(&table->events.items[i]);
	if (table->whole.counts)
		complete_row(table, roles, &table->whole, wall_ns);
	vector_for_each(row, &table->rows)
		complete_row(table, roles, row, wall_ns);
}
