/* What a reader should know before trusting a recording, and what to do next. */
#include <inttypes.h>

#include "analysis/summary/parts.h"

static const struct recording *recording_of(const struct summary *summary)
{
	return &summary->query->profile->recording;
}

/* Root cannot become root. In a container it may still lack what it needs. */
static const char *by_privilege(const struct summary *summary, const char *for_root,
				const char *for_others)
{
	return recording_of(summary)->flags & RECORDING_BY_ROOT ? for_root : for_others;
}

static const char *most_or_part(const struct largest_part *part, const char *most)
{
	return part->most > part->all / 2 ? most : "the largest part";
}

static const char *object_name(const struct summary *summary, uint32_t object)
{
	const struct profile *profile = summary->query->profile;
	uint32_t name = profile->objects.items[object].name;
	return name ? profile_string(profile, name) : "[unknown]";
}

static bool incomplete_file(struct summary *summary, struct buffer *text)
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

/* Neither more runs nor a higher rate would tell much about a program that hangs or sleeps. */
static bool hardly_ran(const struct summary *summary)
{
	const struct totals *totals = &summary->totals;
	return totals->has_running && totals->ns[STATE_BLOCKED] >= NOTABLE_NS &&
	       share_of(totals->ns[STATE_RUNNING], totals->wall_ns) < 2 * NOTABLE &&
	       totals->ns[STATE_BLOCKED] > totals->wall_ns / 2;
}

static bool too_few_samples(struct summary *summary, struct buffer *text)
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
	if (query->unit == UNIT_NS && hardly_ran(summary)) {
		buffer_printf(
			text,
			"It ran for only %s, too little to show shares. Its time is in its waits.",
			format_duration(summary->totals.ns[STATE_RUNNING]).text);
		return false;
	}
	if (samples)
		buffer_printf(text, "%" PRIu64 " %s %s about where the %s. ", samples,
			      samples == 1 ? "sample shows" : "samples show",
			      samples < ENOUGH_SAMPLES / 4 ? "nothing" : "too little",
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

static bool lost_samples(struct summary *summary, struct buffer *text)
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
		if (profile->recording.flags & RECORDING_DEEP_STACKS)
			return "The innermost frames are right; the outermost are missing.";
		return by_privilege(
			summary,
			"Record with --call-graph dwarf,65528, or with --capture bpf, which copies deeper stacks.",
			"Record with --call-graph dwarf,65528, or as root, which copies deeper stacks.");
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
			       by_privilege(summary, "Keep it in place while the program runs.",
					    "Make it readable, or record as root.");
	case STACK_TOO_DEEP:
		return "The innermost frames are right; the outermost are missing.";
	default:
		return "Self times are right, but the totals of their callers are too low.";
	}
}

static bool truncated_stacks(struct summary *summary, struct buffer *text)
{
	const struct largest_part *cut = &summary->truncated;
	if (cut->all < 3 || share_of(cut->all, summary->samples) < 0.02)
		return false;
	buffer_printf(text, "%.0f%% of the stacks end early, %s in %s because %s. %s",
		      percent_of(cut->all, summary->samples), most_or_part(cut, "most"),
		      object_name(summary, cut->object), stack_end_text(summary->truncation),
		      truncation_remedy(summary));
	return summary_has_shares(summary);
}

static bool missing_symbols(struct summary *summary, struct buffer *text)
{
	const struct largest_part *unnamed = &summary->unnamed;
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
		remedy = by_privilege(summary,
				      "Grant CAP_SYSLOG, and run: sysctl kernel.kptr_restrict=1",
				      "Record as root, or run: sudo sysctl kernel.kptr_restrict=0");
	else if (object->flags & OBJECT_UNREADABLE)
		remedy = by_privilege(
			summary, "The file could not be read: keep it in place.",
			"The file could not be read: keep it in place, or record as root.");
	buffer_printf(text, "%.0f%% of the profile has no function names, %s in %s. %s",
		      percent_of(unnamed->all, summary->running.weight),
		      most_or_part(unnamed, "most of it"), object_name(summary, unnamed->object),
		      remedy);
	return summary_has_shares(summary);
}

static bool jit_unnamed(struct summary *summary, struct buffer *text)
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

static bool unsampled_time(struct summary *summary, struct buffer *text)
{
	uint64_t ns = summary->unsampled_ns;
	if (ns < NOTABLE_NS || share_of(ns, summary->running.weight) < NOTABLE)
		return false;
	buffer_printf(text, "%s of running time (%.0f%%) ", format_duration(ns).text,
		      percent_of(ns, summary->running.weight));
	/* A higher rate would lose more, and lost-samples says to lower it. */
	if (recording_of(summary)->lost_samples) {
		buffer_append_text(text, "has no samples. It includes the time of the lost ones.");
		return true;
	}
	buffer_printf(
		text,
		"fell between samples, as it does in very short threads, and when a VM's host "
		"takes the CPU away. For the first, raise the rate with -F%s.",
		recording_of(summary)->flags & RECORDING_CLOCK_PER_THREAD ?
			by_privilege(summary, ", or use --capture bpf", ", or record as root") :
			"");
	return true;
}

static bool kernel_hidden(struct summary *summary, struct buffer *text)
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
	buffer_append_text(
		text,
		by_privilege(
			summary,
			"To see inside, use the bpf or perf method, and no :u event. See: hotwait doctor",
			"To see inside, record as root, or run: sudo sysctl kernel.perf_event_paranoid=1"));
	return notable;
}

static bool timer_fallback(struct summary *summary, struct buffer *text)
{
	if (profile_was_polled(summary->query->profile))
		buffer_append_text(
			text,
			"Threads were stopped briefly to be sampled, and waits are estimates. "
			"For the methods that see more, run: hotwait doctor");
	return true;
}

static bool leak(struct summary *summary, struct buffer *text)
{
	if (summary->heap.leak.bytes)
		heap_leak_describe(&summary->heap.leak, &summary->query->functions, text);
	return true;
}

static const struct {
	const char *id;
	finding_check *run;
	bool leads;
} checks[] = {
	{ "deadlock", check_deadlock, .leads = true },
	{ "stuck", check_stuck, .leads = true },
	{ "incomplete-file", incomplete_file },
	{ "too-few-samples", too_few_samples },
	{ "leak", leak },
	{ "lock-contention", check_lock_contention },
	{ "stalls", check_stalls },
	{ "mostly-waiting", check_mostly_waiting },
	{ "cpu-throttled", check_cpu_throttled },
	{ "memory-growth", check_memory_growth },
	{ "cpu-starved", check_cpu_starved },
	{ "startup-dominates", check_startup_dominates },
	{ "lost-samples", lost_samples },
	{ "truncated-stacks", truncated_stacks },
	{ "missing-symbols", missing_symbols },
	{ "jit-unnamed", jit_unnamed },
	{ "unsampled-time", unsampled_time },
	{ "kernel-hidden", kernel_hidden },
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

/* What these advise cannot help with a process that was not watched. */
static void defer_to_unwatched(struct finding_list *findings, const struct summary *summary)
{
	bool has_unwatched = false;
	vector_for_each(finding, findings)
		has_unwatched |= text_equal(finding->id, "unwatched-processes");
	vector_for_each(finding, findings)
		finding->minor |=
			has_unwatched &&
			(text_equal(finding->id, "too-few-samples") ||
			 text_equal(finding->id, "unsampled-time") ||
			 (text_equal(finding->id, "missing-symbols") && !summary->unnamed.object) ||
			 (text_equal(finding->id, "truncated-stacks") &&
			  !summary->truncated.object));
}

void summary_add_findings(struct summary *summary)
{
	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		AUTO(vector_deinit) struct buffer text = { 0 };
		bool matters = checks[i].run(summary, &text);
		if (text.count)
			vector_push(&summary->findings, { checks[i].id, buffer_take_text(&text),
							  !matters, checks[i].leads });
	}
	const struct profile *profile = summary->query->profile;
	vector_for_each(note, &profile->notes)
		add_note(summary, profile_string(profile, note->id),
			 profile_string(profile, note->text));
	defer_to_unwatched(&summary->findings, summary);
}
