#include "output/json/json.h"
#include "output/waits/path.h"

static json_t *step_json(const struct query *query, const struct path_step *step)
{
	const struct profile *profile = query->profile;
	const struct profile_thread *thread = &profile->threads.items[step->thread];
	json_t *entry = json_object();
	json_put(entry, "pid", json_count(thread->pid));
	json_put(entry, "tid", json_count(thread->tid));
	json_put(entry, "comm", json_text(profile_string(profile, step->comm)));
	json_put(entry, "command", json_text(profile_string(profile, step->command)));
	json_put(entry, "state", json_text(thread_state_name(step->state)));
	json_put(entry, "start_ns", json_count(step->start_ns));
	json_put(entry, "duration_ns", json_count(step->duration_ns));
	json_put(entry, "reason",
		 json_text(step->state == STATE_BLOCKED ? wait_reason_name(step->reason) : NULL));
	AUTO(vector_deinit) struct buffer label = { 0 };
	json_put(entry, "syscall",
		 json_text(path_step_label(query, step, LABEL_SYSCALL, &label) ?
				   buffer_text(&label) :
				   NULL));
	json_put(entry, "resource",
		 json_text(path_step_label(query, step, LABEL_RESOURCE, &label) ?
				   buffer_text(&label) :
				   NULL));
	json_put(entry, "function",
		 json_text(step->function ? query->functions.items[step->function].name : NULL));
	json_put(entry, "approximate", json_boolean(step->approximate));
	json_put(entry, "unfollowed", json_boolean(step->unfollowed));
	return entry;
}

struct error *path_print_json(FILE *stream, const struct query *query, const struct path *path)
{
	json_auto_t *document = json_document();
	json_put(document, "wall_ns", json_count(path->wall_ns));
	json_put(document, "approximate_ns", json_count(path->approximate_ns));
	json_put(document, "unfollowed_ns", json_count(path->unfollowed_ns));
	json_t *steps = json_put(document, "steps", json_array());
	vector_for_each(step, path)
		json_push(steps, step_json(query, step));
	return json_print(stream, document);
}
