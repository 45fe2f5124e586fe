#include "run/compare/timed_run.h"

#include <poll.h>

#include "event/reading.h"

DEFINE_VECTOR(counter_fds, int);

static void counter_fds_deinit(struct counter_fds *fds)
{
	vector_for_each(fd, fds)
		fd_close(fd);
	vector_deinit(fds);
}

void timed_run_deinit(struct timed_run *run)
{
	vector_for_each(count, &run->counts)
		free(count->absence);
	vector_deinit(&run->counts);
}

static void open_counters(struct timed_run *run, struct event_list *events, pid_t pid,
			  struct counter_fds *fds)
{
	vector_resize(&run->counts, events->id_count);
	vector_for_each(event, events) {
		event->attr.read_format = READING_FORMAT;
		event->attr.inherit = event->attr.disabled = event->attr.enable_on_exec = 1;
		struct event_place place = { .pid = pid, .cpu = -1, .group_fd = -1 };
		AUTO(error_release) struct error *err =
			event_attempt(event, place, vector_push(fds, -1));
		struct timed_count *count = &run->counts.items[event->id];
		if (err && !count->absence)
			count->absence = TAKE(err->message);
	}
}

static void read_counters(struct timed_run *run, const struct event_list *events,
			  const struct counter_fds *fds)
{
	for (size_t id = 0; id < events->id_count; id++) {
		struct counter_reading sum = { 0 }, part;
		for (size_t i = 0; i < fds->count; i++)
			if (events->items[i].id == id && fds->items[i] >= 0 &&
			    read(fds->items[i], &part, sizeof(part)) == sizeof(part))
				reading_add_part(&sum, part);

		const struct event *event = event_list_named(events, id);
		struct timed_count *count = &run->counts.items[id];
		if (count->absence)
			continue;
		if (!sum.running_ns)
			count->absence = string_copy("it never got a counter");
		else if (event->is_cycles && !sum.value)
			count->absence = string_copy(EVENT_DEAD_PMU);
		else
			count->value = (double)sum.value * event->scale / reading_share(sum);
	}
}

struct error *timed_run_make(struct timed_run *run, char *const *command, const int stdio[3],
			     struct event_list *events, struct interrupts *interrupts)
{
	struct target_options options = {
		.argv = command,
		.origin = &interrupts->origin,
		.stdin_fd = MAX(stdio[0], 0),
		.stdout_fd = MAX(stdio[1], 0),
		.stderr_fd = MAX(stdio[2], 0),
	};
	AUTO(target_release) struct target *target = NULL;
	TRY(target_create(&options, &target));
	AUTO(counter_fds_deinit) struct counter_fds fds = { 0 };
	open_counters(run, events, target_pid(target), &fds);

	struct error *err = target_run(target);
	if (err) {
		error_discard(target_wait(target, &run->target));
		return err;
	}
	struct pollfd waited[] = { { target_exit_fd(target), POLLIN }, { interrupts->fd, POLLIN } };
	do {
		poll(waited, ARRAY_SIZE(waited), -1);
		if (interrupts_take(interrupts, target))
			return NULL;
	} while (!target_has_exited(target));
	TRY(target_wait(target, &run->target));
	read_counters(run, events, &fds);
	return NULL;
}
