/* What a reader should know before trusting a recording, and what to do next. */
#include <inttypes.h>

#include "analysis/locks.h"
#include "analysis/summary_parts.h"
#include "base/clock.h"

/* The share from which a trouble is worth a line. */
#define NOTABLE 0.05
/* Below this, a share of the time is the noise of starting a process. */
#define NOTABLE_NS (10 * NS_PER_MS)

/* Each check writes its finding's text, or nothing. It returns whether the finding matters here. */
typedef bool check(const struct summary *summary, struct buffer *text);

static const struct recording *recording_of(const struct summary *summary)
{
	return &summary->query->profile->recording;
}

static const char *function_name(const struct summary *summary, uint32_t function)
{
	return summary->query->functions.items[function].name;
}

static const char *object_name(const struct summary *summary, uint32_t object)
{
	const struct profile *profile = summary->query->profile;
	uint32_t name = profile->objects.items[object].name;
	return name ? profile_string(profile, name) : "[unknown]";
}

static bool incomplete_file(const struct summary *summary, struct buffer *text)
{
	const char *damage = summary->query->profile->damage;
	if (damage || !(recording_of(summary)->flags & RECORDING_FINISHED))
		buffer_printf(text,
			      "The file is incomplete (%s): only its first %s are shown. Record "
			      "again to see the rest.",
			      damage ?: "the recorder was killed or is still at work",
			      format_duration(recording_of(summary)->end_ns).text);
	return true;
}

static bool is_waiting_mostly(const struct summary *summary)
{
	const struct totals *totals = &summary->totals;
	uint64_t blocked_ns = summary->blocked[WAIT_MATTERS].ns;
	return totals->has_running && blocked_ns >= NOTABLE_NS &&
	       blocked_ns > totals->ns[STATE_RUNNING] &&
	       totals->ns[STATE_RUNNING] < totals->wall_ns / 2 &&
	       share_of(totals->ns[STATE_RUNNING] + totals->ns[STATE_RUNNABLE], totals->wall_ns) <
		       0.9 &&
	       blocked_ns > totals->wall_ns / 4 &&
	       !(recording_of(summary)->flags & RECORDING_SYSTEM_WIDE);
}

static bool too_few_samples(const struct summary *summary, struct buffer *text)
{
	if (summary_has_shares(summary))
		return false;
	uint64_t samples = summary->running.samples;
	const struct query *query = summary->query;
	uint64_t recorded = query->profile->events.count ?
				    query->profile->events.items[query->event].samples :
				    0;
	if (recorded >= ENOUGH_SAMPLES && recorded > samples + summary->idle.samples) {
		buffer_printf(
			text,
			"The filters leave %" PRIu64
			" of %s samples, too few to show shares. Widen them, or record for longer.",
			samples, format_count(recorded).text);
		return true;
	}
	if (samples)
		buffer_printf(text, "%" PRIu64 " %s nothing about where the %s. ", samples,
			      samples == 1 ? "sample shows" : "samples show",
			      query->unit == UNIT_NS ? "CPU time went" : "events happened");
	else
		buffer_append_text(text, "0 samples show nothing: none was taken. ");

	const struct recording *recording = recording_of(summary);
	if (recording->flags & (RECORDING_ATTACHED | RECORDING_SYSTEM_WIDE | RECORDING_IMPORTED))
		buffer_append_text(text, "Record for longer, or at a higher rate (-F).");
	else if (recording->runs > 1 && recording->wall_ns > 10 * NS_PER_S)
		buffer_append_text(text, "Record at a higher rate (-F).");
	else
		buffer_printf(text,
			      "To rerun the program until there are enough (its side effects "
			      "repeat): hotwait --repeat auto %s",
			      summary->query->profile->withheld ?
				      "COMMAND" :
				      profile_string(summary->query->profile, recording->command));
	return true;
}

static bool lock_contention(const struct summary *summary, struct buffer *text)
{
	const struct blocked_rows *rows = &summary->blocked[WAIT_MATTERS];
	const struct blocked_row *worst = NULL;
	uint64_t ns = 0;
	vector_for_each(row, rows) {
		if (row->reason == REASON_MUTEX || row->reason == REASON_RWLOCK ||
		    row->reason == REASON_KERNEL_LOCK ||
		    (row->reason == REASON_FUTEX && row->lock && row->threads > 1)) {
			worst = worst ?: row;
			ns += row->ns;
		}
	}
	const struct totals *totals = &summary->totals;
	if (!worst || ns < NOTABLE_NS || share_of(ns, totals->wall_ns) < 2 * NOTABLE ||
	    share_of(ns, rows->ns + totals->ns[STATE_RUNNING]) < NOTABLE)
		return false;

	const struct profile *profile = summary->query->profile;
	AUTO(mem_free) char *name = lock_global_name(profile, worst->lock, worst->reason);
	buffer_printf(text, "%s thread%s waited %s for ", format_count(worst->threads).text,
		      worst->threads == 1 ? "" : "s", format_duration(worst->ns).text);
	if (*name)
		buffer_printf(text, "the %s %s", wait_reason_name(worst->reason), name);
	else
		buffer_printf(text, "a %s in %s", wait_reason_name(worst->reason),
			      function_name(summary, worst->site.function));
	if (worst->holder)
		buffer_printf(text, " while %s held it", function_name(summary, worst->holder));
	if (worst->holder && worst->holder_reason == REASON_SLEEP)
		buffer_append_text(text, " and slept");
	else if (worst->holder && worst->holder_reason > REASON_OTHER)
		buffer_printf(text, " and waited too (%s)", wait_reason_name(worst->holder_reason));
	buffer_append_text(text, ". See: hotwait locks");
	return true;
}

static bool mostly_waiting(const struct summary *summary, struct buffer *text)
{
	if (!is_waiting_mostly(summary))
		return false;
	const struct blocked_row *row = &summary->blocked[WAIT_MATTERS].items[0];
	buffer_printf(text,
		      "Most of the time is spent waiting (%s, in %s), so faster code would gain "
		      "little. See: hotwait %s",
		      wait_reason_name(row->reason), function_name(summary, row->site.function),
		      summary->totals.threads > 1 ? "path" : "report --view wait");
	return true;
}

static bool cpu_starved(const struct summary *summary, struct buffer *text)
{
	const uint64_t *ns = summary->totals.ns;
	uint64_t ready_ns = ns[STATE_RUNNING] + ns[STATE_RUNNABLE];
	if (ns[STATE_RUNNABLE] < 2 * NOTABLE_NS || share_of(ns[STATE_RUNNABLE], ready_ns) < 0.2)
		return false;
	uint32_t cpus = recording_of(summary)->cpu_count;
	bool own_doing = cpus && share_of(ns[STATE_RUNNING], summary->totals.wall_ns) > 0.8 * cpus;
	buffer_printf(text, "Threads waited %s for a CPU, %.0f%% of the time that they could run. ",
		      format_duration(ns[STATE_RUNNABLE]).text,
		      percent_of(ns[STATE_RUNNABLE], ready_ns));
	if (own_doing)
		buffer_printf(text, "They outnumber the %" PRIu32 " CPUs: use fewer.", cpus);
	else
		buffer_append_text(text, "Look for other load, a CPU quota or a narrow affinity.");
	return true;
}

static bool startup_dominates(const struct summary *summary, struct buffer *text)
{
	const struct tally *phases = summary->phases;
	uint64_t around = phases[PHASE_LOADING].weight + phases[PHASE_EXIT].weight;
	if (summary_has_shares(summary) && around > phases[PHASE_MAIN].weight)
		buffer_printf(
			text,
			"Loading and exit take %.0f%% of what was sampled, more than main does. "
			"Link statically or with fewer libraries, or do more in each process.",
			percent_of(around, around + phases[PHASE_MAIN].weight));
	return true;
}

static bool lost_samples(const struct summary *summary, struct buffer *text)
{
	const struct recording *recording = recording_of(summary);
	if (!recording->lost_samples && !recording->lost_records)
		return false;
	if (recording->lost_samples)
		buffer_printf(text, "%s samples%s", format_count(recording->lost_samples).text,
			      recording->lost_records ? " and " : "");
	if (recording->lost_records)
		buffer_printf(text, "%s records of switches and mappings",
			      format_count(recording->lost_records).text);
	buffer_append_text(text,
			   " were lost, as the recorder fell behind. Lower the rate with -F.");
	return true;
}

static const char *truncation_remedy(const struct summary *summary)
{
	const struct profile *profile = summary->query->profile;
	const struct profile_object *object = &profile->objects.items[summary->truncated.object];
	switch (summary->truncation) {
	case STACK_OUT_OF_BYTES:
		if (text_equal(profile_string(profile, profile->recording.capture), "bpf"))
			return "The innermost frames are right; the outermost are missing.";
		return "Record with --call-graph dwarf,65528, or as root, which copies deeper stacks.";
	case STACK_NO_TABLE:
		if (object->kind == OBJECT_JIT)
			return "Have its runtime keep frame pointers: java -XX:+PreserveFramePointer, ruby --yjit-perf.";
		if (object->arch == ARCH_ARM)
			return "Rebuild it with -funwind-tables, or with -g.";
		return "Rebuild it with -fasynchronous-unwind-tables or -fno-omit-frame-pointer.";
	case STACK_BROKEN_CHAIN:
		return "Record with --call-graph dwarf, or rebuild with -fno-omit-frame-pointer.";
	case STACK_NO_BINARY:
		return profile->recording.flags & RECORDING_IMPORTED ?
			       "Point --symfs at a copy of the binaries." :
			       "Make it readable, or record as root.";
	case STACK_TOO_DEEP:
		return "The innermost frames are right; the outermost are missing.";
	default:
		return "Self times are right, but totals are too low. Try --call-graph fp.";
	}
}

static bool truncated_stacks(const struct summary *summary, struct buffer *text)
{
	const struct culprit *cut = &summary->truncated;
	if (cut->all < 3 || share_of(cut->all, summary->samples) < 0.02)
		return false;
	buffer_printf(text, "%.0f%% of the stacks end early, most in %s because %s. %s",
		      percent_of(cut->all, summary->samples), object_name(summary, cut->object),
		      stack_end_text(summary->truncation), truncation_remedy(summary));
	return summary_has_shares(summary);
}

static bool missing_symbols(const struct summary *summary, struct buffer *text)
{
	const struct culprit *unnamed = &summary->unnamed;
	if (share_of(unnamed->all, summary->running.weight) < NOTABLE)
		return false;
	const struct profile_object *object =
		&summary->query->profile->objects.items[unnamed->object];
	const char *remedy = "Build it with -g and do not strip it, install its debug package, or "
			     "set DEBUGINFOD_URLS; then record again.";
	bool only_stripped = object->kind == OBJECT_FILE && !(object->flags & OBJECT_UNREADABLE);
	if ((recording_of(summary)->flags & RECORDING_IMPORTED) && !only_stripped)
		remedy = "Point --symfs at a copy of the binaries that were running.";
	else if (object->kind == OBJECT_KERNEL || object->kind == OBJECT_MODULE)
		remedy = "Record as root, or run: sudo sysctl kernel.kptr_restrict=0";
	else if (object->flags & OBJECT_UNREADABLE)
		remedy = "The file could not be read: keep it in place, or record as root.";
	buffer_printf(text, "%.0f%% of the profile has no function names, most of it in %s. %s",
		      percent_of(unnamed->all, summary->running.weight),
		      object_name(summary, unnamed->object), remedy);
	return summary_has_shares(summary);
}

static bool jit_unnamed(const struct summary *summary, struct buffer *text)
{
	if (share_of(summary->unnamed_jit.all, summary->running.weight) >= NOTABLE)
		buffer_printf(
			text,
			"%.0f%% of the profile is generated code without names. Have the runtime "
			"name it: node --perf-basic-prof, java -XX:+UnlockDiagnosticVMOptions "
			"-XX:+DumpPerfMapAtExit, python -X perf, DOTNET_PerfMapEnabled=1.",
			percent_of(summary->unnamed_jit.all, summary->running.weight));
	return summary_has_shares(summary);
}

static bool unsampled_time(const struct summary *summary, struct buffer *text)
{
	uint64_t ns = summary->unsampled_ns;
	if (ns >= NOTABLE_NS && share_of(ns, summary->running.weight) >= NOTABLE)
		buffer_printf(
			text,
			"%s of running time (%.0f%%) fell between samples, as it does in very "
			"short threads, and when a VM's host takes the CPU away. For the first, "
			"raise the rate with -F, or record as root.",
			format_duration(ns).text, percent_of(ns, summary->running.weight));
	return true;
}

static bool kernel_hidden(const struct summary *summary, struct buffer *text)
{
	if (!(recording_of(summary)->flags & RECORDING_KERNEL_HIDDEN))
		return false;
	uint64_t ns = summary->hidden_kernel_ns;
	bool notable = ns >= NOTABLE_NS && share_of(ns, summary->running.weight) >= NOTABLE;
	if (notable)
		buffer_printf(text, "%s (%.0f%%) ran in the kernel, which could not be sampled. ",
			      format_duration(ns).text, percent_of(ns, summary->running.weight));
	else
		buffer_append_text(text, "The kernel could not be sampled. ");
	buffer_append_text(text, "To see inside, record as root, or run: sudo sysctl "
				 "kernel.perf_event_paranoid=1");
	return notable;
}

static bool timer_fallback(const struct summary *summary, struct buffer *text)
{
	if (text_equal(profile_string(summary->query->profile, recording_of(summary)->capture),
		       "timer"))
		buffer_append_text(
			text,
			"Threads were stopped briefly to be sampled, and waits are estimates. "
			"For the methods that see more, run: hotwait doctor");
	return true;
}

static const struct {
	const char *id;
	check *run;
} checks[] = {
	{ "incomplete-file", incomplete_file }, { "too-few-samples", too_few_samples },
	{ "lock-contention", lock_contention }, { "mostly-waiting", mostly_waiting },
	{ "cpu-starved", cpu_starved },		{ "startup-dominates", startup_dominates },
	{ "lost-samples", lost_samples },	{ "truncated-stacks", truncated_stacks },
	{ "missing-symbols", missing_symbols }, { "jit-unnamed", jit_unnamed },
	{ "unsampled-time", unsampled_time },	{ "kernel-hidden", kernel_hidden },
	{ "timer-fallback", timer_fallback },
};

/* The recorder knew more than we can infer, so its words replace ours. */
static void add_note(struct summary *summary, const char *id, const char *text)
{
	vector_for_each(finding, &summary->findings) {
		if (text_equal(finding->id, id)) {
			free(finding->text);
			finding->text = string_copy(text);
			return;
		}
	}
	vector_push(&summary->findings, { id, string_copy(text) });
}

void summary_add_findings(struct summary *summary)
{
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		AUTO(vector_deinit) struct buffer text = { 0 };
		bool matters = checks[i].run(summary, &text);
		if (text.count)
			vector_push(&summary->findings,
				    { checks[i].id, buffer_take_text(&text), !matters });
	}
	const struct profile *profile = summary->query->profile;
	vector_for_each(note, &profile->notes)
		add_note(summary, profile_string(profile, note->id),
			 profile_string(profile, note->text));
}
