#include "run/stat/tally.h"

#include <math.h>

#include "base/clock.h"
#include "capture/procfs.h"

void tally_add_rows(const struct scope *scope, struct stat_table *table)
{
	vector_for_each(place, &scope->places) {
		struct procfs_stat stat = { 0 };
		uint32_t tid = (uint32_t)place->pid;
		if (scope->is_cpus)
			stat_table_add_row(table, NULL, (uint32_t)place->cpu);
		else
			stat_table_add_row(table,
					   procfs_read_stat(tid, tid, &stat) ? stat.comm : "", tid);
	}
}

static bool sum_places(const struct counters *counters, const struct counter_reading *readings,
		       size_t id, struct counter_reading *sum)
{
	bool found = false;
	*sum = (struct counter_reading){ 0 };
	for (size_t place = 0; place < counters->scope->places.count; place++) {
		found |= counters_have(counters, place, id);
		reading_add(sum, readings[place * counters->plan->events.id_count + id]);
	}
	return found;
}

/* Nothing runs for a while without a cycle. */
static bool is_pmu_dead(const struct counters *counters, const struct counter_reading *readings)
{
	vector_for_each(event, &counters->plan->events) {
		struct counter_reading sum;
		if (event->is_cycles && counters->scope->is_our_child &&
		    !event->attr.exclude_user && !event->attr.exclude_host &&
		    sum_places(counters, readings, event->id, &sum) && sum.running_ns && !sum.value)
			return true;
	}
	return false;
}

void tally_readings(const struct counters *counters, const struct counter_reading *readings,
		    struct stat_table *table)
{
	const struct event_list *events = &counters->plan->events;
	bool pmu_is_dead = is_pmu_dead(counters, readings);
	for (size_t id = 0; id < events->id_count; id++) {
		const struct event *event = event_list_named(events, id);
		struct counter_reading sum;
		if (!sum_places(counters, readings, id, &sum))
			continue;
		if (pmu_is_dead && event_is_hardware(event)) {
			stat_event_refuse(&table->events.items[id], error_create(EVENT_DEAD_PMU));
			continue;
		}
		stat_count_add_reading(&table->whole.counts[id], sum, event->scale);
		for (size_t place = 0; place < table->rows.count; place++) {
			struct stat_count *count = &table->rows.items[place].counts[id];
			if (counters_have(counters, place, id))
				stat_count_add_reading(count,
						       readings[place * events->id_count + id],
						       event->scale);
			else
				count->reason = "it does not count there";
		}
	}
}

static double usage_value(const struct event *event, const struct target_result *ended)
{
	if (event->is_clock)
		return (double)target_cpu_ns(ended);
	if (event_is_context_switches(event))
		return (double)target_switches(ended);
	/* The accounting does not say in which mode a fault happened. */
	if (event->attr.type != PERF_TYPE_SOFTWARE || event->attr.exclude_user ||
	    event->attr.exclude_kernel)
		return NAN;
	const struct rusage *usage = &ended->usage;
	switch (event->attr.config) {
	case PERF_COUNT_SW_PAGE_FAULTS:
		return (double)(usage->ru_minflt + usage->ru_majflt);
	case PERF_COUNT_SW_PAGE_FAULTS_MIN:
		return (double)usage->ru_minflt;
	case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
		return (double)usage->ru_majflt;
	default:
		return NAN;
	}
}

void tally_usage(const struct plan *plan, const struct target_result *ended,
		 struct stat_table *table)
{
	for (size_t id = 0; id < table->events.count; id++) {
		struct stat_event *event = &table->events.items[id];
		double value = usage_value(event_list_named(&plan->events, id), ended);
		if (!event->reason || isnan(value))
			continue;
		event->from_rusage = true;
		stat_count_add(&table->whole.counts[id], value, 1);
	}
}
