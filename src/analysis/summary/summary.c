#include "analysis/summary/parts.h"

struct error *summary_create(const struct profile *profile, const struct query_filter *filter,
			     struct summary **out)
{
	struct query_filter everything = *filter;
	everything.view = VIEW_WALL;
	everything.all_events = true;
	everything.no_idle = false;
	AUTO(summary_release) struct summary *summary = NEW(struct summary);
	TRY(query_create(profile, &everything, &summary->query));

	/* Groups of every stack in every thread would grow with the length of the recording. */
	AUTO(vector_deinit) struct group_list groups;
	AUTO(vector_deinit) struct group_list threads;
	query_gather_with_threads(
		summary->query,
		(struct grouping){ .blocked_thread = true, .lock = true, .wait_labels = true },
		&groups, &threads);
	totals_init(&summary->totals, summary->query, &threads);
	vector_deinit(&threads);
	summary_add_running(summary, &groups);
	lock_list_init(&summary->locks, summary->query, &groups);
	summary_add_blocked(summary, &groups);
	summary_add_commands(summary);
	summary->heap = heap_overview_of(summary->query);
	summary_add_findings(summary);
	*out = TAKE(summary);
	return NULL;
}

struct error *summary_find_locks(struct summary *summary)
{
	return lock_list_measure(&summary->locks, summary->query);
}

void summary_destroy(struct summary *summary)
{
	if (!summary)
		return;
	vector_for_each(finding, &summary->findings)
		free(finding->text);
	vector_deinit(&summary->findings);
	hangs_deinit(&summary->hangs);
	vector_deinit(&summary->commands);
	string_table_deinit(&summary->texts);
	lock_list_deinit(&summary->locks);
	for (int kind = 0; kind < WAIT_KIND_COUNT; kind++)
		vector_deinit(&summary->blocked[kind]);
	vector_for_each(row, &summary->causes)
		free(row->cause);
	vector_deinit(&summary->causes);
	vector_deinit(&summary->functions);
	totals_deinit(&summary->totals);
	query_destroy(summary->query);
	free(summary);
}
