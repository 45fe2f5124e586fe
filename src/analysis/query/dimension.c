#include "analysis/query/dimension.h"

#include <inttypes.h>

#include "base/file.h"
#include "profile/labels.h"

static const struct profile_thread *thread_of(const struct subject *subject)
{
	return &subject->query->profile->threads.items[subject->group->thread];
}

static const struct function *function_of(const struct subject *subject)
{
	return &subject->query->functions.items[subject->call->function];
}

static uint32_t pid_of(const struct subject *subject)
{
	return thread_of(subject)->pid;
}

static uint32_t tid_of(const struct subject *subject)
{
	return thread_of(subject)->tid;
}

static uint32_t cpu_of(const struct subject *subject)
{
	return subject->group->cpu;
}

static void append_comm(struct buffer *out, const struct subject *subject)
{
	buffer_append_text(out, profile_string(subject->query->profile, subject->group->comm));
}

static void append_command(struct buffer *out, const struct subject *subject)
{
	const struct profile *profile = subject->query->profile;
	const struct profile_thread *process = &profile->threads.items[thread_of(subject)->process];
	buffer_append_text(out, profile_string(profile, process->command ?: process->name));
}

static void append_dso(struct buffer *out, const struct subject *subject)
{
	buffer_append_text(out, function_of(subject)->dso);
}

static void append_symbol(struct buffer *out, const struct subject *subject)
{
	const struct function *function = function_of(subject);
	buffer_append_text(out, function->named ? function->name : DIMENSION_UNKNOWN);
}

static void append_srcline(struct buffer *out, const struct subject *subject)
{
	const struct function *function = function_of(subject);
	const char *path = profile_string(subject->query->profile, subject->call->file);
	if (subject->call->line)
		buffer_printf(out, "%s:%" PRIu32, path_base_name(path), subject->call->line);
	else
		buffer_append_text(out, function->code == CODE_LABEL ? function->name : "??:0");
}

static void append_srcfile(struct buffer *out, const struct subject *subject)
{
	const char *path = profile_string(subject->query->profile, subject->call->file);
	buffer_append_text(out, *path ? path_base_name(path) : DIMENSION_UNKNOWN);
}

static void append_event(struct buffer *out, const struct subject *subject)
{
	const struct profile *profile = subject->query->profile;
	const struct group *group = subject->group;
	if (subject->query->heap) {
		buffer_append_text(out, query_event_name(subject->query));
		return;
	}
	bool has_event = group->state == STATE_RUNNING && group->event < profile->events.count;
	buffer_append_text(
		out, has_event ? profile_string(profile, profile->events.items[group->event].name) :
				 "wait");
}

static void append_reason(struct buffer *out, const struct subject *subject)
{
	buffer_append_text(out, wait_reason_name(subject->group->reason));
}

static void append_state(struct buffer *out, const struct subject *subject)
{
	buffer_append_text(out, thread_state_name(subject->group->state));
}

static void append_field(struct buffer *out, const struct subject *subject)
{
	const struct profile *profile = subject->query->profile;
	const struct profile_label *field =
		labels_find_field(profile, subject->group->labels,
				  string_lookup(&profile->strings, subject->key->name));
	buffer_append_text(out, field ? profile_string(profile, field->text) : DIMENSION_NONE);
}

bool group_label(const struct query *query, const struct group *group, enum label_key key,
		 struct buffer *out)
{
	const struct profile *profile = query->profile;
	const struct profile_label *label = labels_find(profile, group->labels, key);
	out->count = 0;
	if (label) {
		label_append(out, profile, label);
	} else if (key == LABEL_RESOURCE && group->lock && group->state == STATE_BLOCKED) {
		/* A lock gets its name long after its first waits are written. */
		const struct profile_lock *lock = &profile->locks.items[group->lock];
		if (lock->name)
			buffer_append_text(out, profile_string(profile, lock->name));
		else
			buffer_printf(out, "%#" PRIx64, lock->address);
	}
	return out->count;
}

/* Whether the group must have had such a label, which the recorder could not see. */
static bool is_unseen(const struct query *query, const struct group *group, enum label_key key)
{
	bool blocked = group->state == STATE_BLOCKED;
	if (key == LABEL_RESOURCE)
		return blocked && wait_reason_has_resource(group->reason);
	return key == LABEL_SYSCALL && blocked && group->reason != REASON_PAGE_FAULT &&
	       group->reason != REASON_STOPPED;
}

static void append_label(struct buffer *out, const struct subject *subject)
{
	enum label_key key = (int)subject->key->kind - SORT_FIELD;
	if (!group_label(subject->query, subject->group, key, out))
		buffer_append_text(out, is_unseen(subject->query, subject->group, key) ?
						DIMENSION_UNKNOWN :
						DIMENSION_NONE);
}

struct dimension dimension_of(enum sort_kind kind)
{
	static const struct dimension dimensions[SORT_FIELD + 1] = {
		[SORT_COMM] = { "comm", "Command", append_comm, .needs.comm = true },
		[SORT_COMMAND] = { "command", "Command line", append_command,
				   .needs.thread = true },
		[SORT_PID] = { "pid", "PID", .number = pid_of, .needs.thread = true },
		[SORT_TID] = { "tid", "TID", .number = tid_of, .needs.thread = true },
		[SORT_CPU] = { "cpu", "CPU", .number = cpu_of, .needs.cpu = true },
		[SORT_DSO] = { "dso", "Shared Object", append_dso, .of_calls = true },
		[SORT_SYMBOL] = { "symbol", NULL, append_symbol, .of_calls = true },
		[SORT_SRCLINE] = { "srcline", "Source:Line", append_srcline, .of_calls = true },
		[SORT_SRCFILE] = { "srcfile", "Source File", append_srcfile, .of_calls = true },
		[SORT_EVENT] = { "event", NULL, append_event },
		[SORT_REASON] = { "reason", NULL, append_reason },
		[SORT_STATE] = { "state", NULL, append_state },
		[SORT_FIELD] = { "", NULL, append_field, .needs.labels = true },
	};
	if (kind <= SORT_FIELD)
		return dimensions[kind];
	return (struct dimension){ label_info((int)kind - SORT_FIELD)->name, NULL, append_label,
				   .needs = { .labels = true, .lock = kind == SORT_RESOURCE } };
}

static bool has_field(const struct profile *profile, const char *word)
{
	uint32_t name = string_lookup(&profile->strings, word);
	vector_for_each(label, &profile->labels)
		if (name && label->key == LABEL_FIELD && label->name == name)
			return true;
	return false;
}

struct error *sort_key_parse(const char *word, const struct profile *profile, struct sort_key *out)
{
	const char *name = text_equal(word, "sym") ? "symbol" : word;
	snprintf(out->name, sizeof(out->name), "%s", name);
	bool is_field = text_equal(out->name, name) && has_field(profile, name);
	AUTO(vector_deinit) struct buffer names = { 0 };
	for (out->kind = 0; out->kind < SORT_KIND_COUNT; out->kind++) {
		if (out->kind == SORT_FIELD ? is_field :
					      text_equal(name, dimension_of(out->kind).name))
			return NULL;
		if (out->kind != SORT_FIELD)
			buffer_printf(&names, "%s, ", dimension_of(out->kind).name);
	}
	return error_advise(error_usage("unknown sort key '%s'", word),
			    "the keys are %sand the fields of a recorded tracepoint",
			    buffer_text(&names));
}
