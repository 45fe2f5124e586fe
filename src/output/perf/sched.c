#include "output/perf/sched.h"

#include <inttypes.h>

#include "analysis/query/totals.h"
#include "base/clock.h"

/* The pieces of one wait are no further apart than this. */
#define PIECE_GAP_NS 1000
/* Where the waits that were not sampled add up to more, nobody knows when a run ended. */
#define UNLISTED_MAX_NS (200 * NS_PER_US)

/* A stretch off the CPU, from its pieces. */
struct absence {
	uint64_t start_ns, end_ns;
	uint64_t delay_ns; /* the part that was spent waiting for a CPU */
	uint64_t run_ns; /* of the run that followed, or UINT64_MAX */
	uint32_t thread, comm, cpu;
};

DEFINE_VECTOR(absences, struct absence);

struct latency {
	uint32_t thread;
	uint64_t rank;
	struct absence worst;
};

static double ms(uint64_t ns)
{
	return (double)ns / NS_PER_MS;
}

static double clock_seconds(const struct profile *profile, uint64_t time_ns)
{
	return (double)(profile->recording.clock_start_ns + time_ns) / NS_PER_S;
}

static int compare_by_thread(const void *left, const void *right)
{
	const struct absence *a = left, *b = right;
	return COMPARE(a->thread, b->thread) ?: COMPARE(a->start_ns, b->start_ns);
}

/* By thread, and then by time. */
static void list_absences(const struct query *query, struct absences *out)
{
	AUTO(query_reader_deinit) struct query_reader reader;
	query_reader_init(&reader, query);
	for (const struct sample *sample; (sample = query_reader_next(&reader));)
		vector_push(out, { sample->time_ns, sample_end_ns(sample),
				   sample->state == STATE_RUNNABLE ? sample->duration_ns : 0,
				   UINT64_MAX, sample->thread, sample->comm, sample->cpu });
	vector_sort(out, compare_by_thread);
	size_t count = 0;
	vector_for_each(piece, out) {
		struct absence *last = count ? &out->items[count - 1] : NULL;
		if (last && last->thread == piece->thread &&
		    elapsed_ns(last->end_ns, piece->start_ns) < PIECE_GAP_NS) {
			last->end_ns = MAX(last->end_ns, piece->end_ns);
			last->delay_ns += piece->delay_ns;
		} else {
			out->items[count++] = *piece;
		}
	}
	out->count = count;
}

static void find_totals(const struct query *query, struct totals *totals)
{
	AUTO(vector_deinit) struct group_list groups;
	query_gather(query, (struct grouping){ .thread = true }, &groups);
	totals_init(totals, query, &groups);
}

/* "name:12" or "name[12/10]" */
static void print_task(FILE *stream, const char *name, const char *ids, int width)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	text_append_printable(&text, name);
	buffer_append_text(&text, ids);
	fprintf(stream, "  %-*s", width, buffer_text(&text));
}

static int compare_latencies(const void *left, const void *right)
{
	const struct latency *a = left, *b = right;
	return COMPARE(b->rank, a->rank) ?: COMPARE(a->thread, b->thread);
}

static uint64_t average_delay_ns(const struct thread_totals *totals)
{
	return totals->ns[STATE_RUNNABLE] / MAX(totals->switches, 1);
}

static void print_latency(FILE *stream, const struct profile *profile,
			  const struct latency *latency, const struct thread_totals *own)
{
	const struct profile_thread *thread = &profile->threads.items[latency->thread];
	const struct absence *worst = &latency->worst;
	AUTO(mem_free) char *ids = string_format(":%" PRIu32, thread->tid);
	print_task(stream, profile_string(profile, thread->name), ids, 22);
	fprintf(stream, "|%11.3f ms |%9" PRIu64 " | avg:%8.3f ms | ", ms(own->ns[STATE_RUNNING]),
		own->switches, ms(average_delay_ns(own)));
	/* Short waits are sampled, so the longest may be one that was not seen. */
	if (!worst->delay_ns || worst->delay_ns < average_delay_ns(own) / 2)
		fputs("max: unknown    |\n", stream);
	else
		fprintf(stream, "max:%8.3f ms | max start: %12.6f s | max end: %12.6f s\n",
			ms(worst->delay_ns),
			clock_seconds(profile, worst->end_ns - worst->delay_ns),
			clock_seconds(profile, worst->end_ns));
}

void sched_print_latency(FILE *stream, const struct query *query, enum latency_order order)
{
	static const char rule[] =
		" ----------------------------------------------------------------"
		"--------------------------------------------------------------\n";
	const struct profile *profile = query->profile;
	AUTO(totals_deinit) struct totals totals;
	find_totals(query, &totals);
	AUTO(vector_deinit) struct absences absences = { 0 };
	list_absences(query, &absences);
	AUTO(vector_deinit) VECTOR(struct latency) latencies = { 0 };
	vector_resize(&latencies, profile->threads.count);
	vector_for_each(absence, &absences)
		if (absence->delay_ns > latencies.items[absence->thread].worst.delay_ns)
			latencies.items[absence->thread].worst = *absence;
	for (uint32_t i = 0; i < latencies.count; i++) {
		const struct thread_totals *own = &totals.of_thread[i];
		uint64_t ranks[] = { average_delay_ns(own), latencies.items[i].worst.delay_ns,
				     own->switches, own->ns[STATE_RUNNING] };
		latencies.items[i].thread = i;
		latencies.items[i].rank = ranks[order];
	}
	vector_sort(&latencies, compare_latencies);

	fprintf(stream,
		"\n%s  Task                  |   Runtime ms  | Switches | Avg delay ms    | "
		"Max delay ms    | Max delay start           | Max delay end\n%s",
		rule, rule);
	uint64_t switches = 0;
	vector_for_each(latency, &latencies) {
		const struct thread_totals *own = &totals.of_thread[latency->thread];
		if (!own->seen || (profile->threads.items[latency->thread].flags & THREAD_IDLE))
			continue;
		print_latency(stream, profile, latency, own);
		switches += own->switches;
	}
	fprintf(stream, "%s  TOTAL:                |%11.3f ms |%9" PRIu64 " |\n%s\n", rule,
		ms(totals.ns[STATE_RUNNING]), switches, rule);
}

static void find_runs(const struct query *query, struct absences *absences)
{
	const struct profile *profile = query->profile;
	AUTO(totals_deinit) struct totals totals;
	find_totals(query, &totals);
	AUTO(mem_free) uint64_t *listed_ns = mem_alloc(profile->threads.count, sizeof(*listed_ns));
	vector_for_each(absence, absences)
		listed_ns[absence->thread] += absence->end_ns - absence->start_ns;
	vector_for_each(absence, absences) {
		const uint64_t *ns = totals.of_thread[absence->thread].ns;
		if (query_filter_splits_threads(&query->filter) ||
		    elapsed_ns(listed_ns[absence->thread], ns[STATE_RUNNABLE] + ns[STATE_BLOCKED]) >
			    UNLISTED_MAX_NS + ns[STATE_RUNNING] / 100)
			continue;
		bool is_last =
			absence == vector_last(absences) || absence[1].thread != absence->thread;
		uint64_t until_ns = is_last ? profile->threads.items[absence->thread].end_ns :
					      absence[1].start_ns;
		uint64_t run_ns = elapsed_ns(absence->end_ns, until_ns);
		/* A stretch that is longer than all of its running has a pause in it. */
		if (run_ns <= ns[STATE_RUNNING] + ns[STATE_RUNNING] / 100 + UNLISTED_MAX_NS)
			absence->run_ns = run_ns;
	}
}

/* perf has the end of the run that followed. Where that is not known, its start stands in. */
static uint64_t shown_time_ns(const struct absence *absence)
{
	return absence->end_ns + (absence->run_ns == UINT64_MAX ? 0 : absence->run_ns);
}

static int compare_by_shown_time(const void *left, const void *right)
{
	return COMPARE(shown_time_ns(left), shown_time_ns(right)) ?: compare_by_thread(left, right);
}

void sched_print_history(FILE *stream, const struct query *query)
{
	const struct profile *profile = query->profile;
	AUTO(vector_deinit) struct absences absences = { 0 };
	list_absences(query, &absences);
	find_runs(query, &absences);
	vector_sort(&absences, compare_by_shown_time);
	fputs("           time    cpu  task name                       wait time  sch delay   run time\n"
	      "                        [tid/pid]                          (msec)     (msec)     (msec)\n"
	      "--------------- ------  ------------------------------  ---------  ---------  ---------\n",
	      stream);
	vector_for_each(absence, &absences) {
		const struct profile_thread *thread = &profile->threads.items[absence->thread];
		fprintf(stream, "%15.6f ", clock_seconds(profile, shown_time_ns(absence)));
		if (absence->cpu == CPU_UNKNOWN)
			fputs("[   ?]", stream);
		else
			fprintf(stream, "[%04" PRIu32 "]", absence->cpu);
		AUTO(mem_free) char *ids = thread->tid == thread->pid ?
						   string_format("[%" PRIu32 "]", thread->tid) :
						   string_format("[%" PRIu32 "/%" PRIu32 "]",
								 thread->tid, thread->pid);
		print_task(stream, profile_string(profile, absence->comm), ids, 30);
		fprintf(stream, "  %9.3f  %9.3f  ", ms(absence->end_ns - absence->start_ns),
			ms(absence->delay_ns));
		if (absence->run_ns == UINT64_MAX)
			fputs("  unknown\n", stream);
		else
			fprintf(stream, "%9.3f\n", ms(absence->run_ns));
	}
}
