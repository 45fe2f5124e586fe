#include "run/stat/scope.h"

#include <errno.h>
#include <inttypes.h>

#include "base/map.h"
#include "capture/method.h"
#include "capture/procfs.h"

/* Once, so that a refusal is one error and not a reason beside every event. */
static struct error *check_access(struct event_place place)
{
	struct event dummy = { .attr = EVENT_DUMMY_ATTR };
	AUTO(fd_close) int fd = -1;
	return event_attempt(&dummy, place, &fd);
}

static struct error *add_tasks(struct scope *scope, const char *kind, uint32_t id,
			       const struct id_list *tids, struct index_map *seen)
{
	bool found = false;
	vector_for_each(tid, tids) {
		struct event_place place = { .pid = (pid_t)*tid, .cpu = -1, .group_fd = -1 };
		struct error *err = found ? NULL : check_access(place);
		if (err && err->errnum != ESRCH)
			return error_wrap(err, "cannot count %s %" PRIu32, kind, id);
		if (error_discard(err))
			continue;
		found = true;
		bool added;
		index_map_insert(seen, *tid, &added);
		if (added)
			vector_push(&scope->places, place);
	}
	return found ? NULL : error_create("there is no %s %" PRIu32, kind, id);
}

static struct error *add_attached(struct scope *scope, const struct capture_options *options)
{
	AUTO(index_map_deinit) struct index_map seen = { 0 };
	vector_for_each(pid, &options->pids) {
		AUTO(vector_deinit) struct id_list tids = { 0 };
		procfs_list_threads(*pid, &tids);
		TRY(add_tasks(scope, "process", *pid, &tids, &seen));
	}
	vector_for_each(tid, &options->tids) {
		struct id_list one = { tid, *tid != 0 }; /* 0 would be ourselves */
		TRY(add_tasks(scope, "thread", *tid, &one, &seen));
	}
	return NULL;
}

static struct error *add_cpus(struct scope *scope, const struct capture_options *options)
{
	AUTO(vector_deinit) struct id_list cpus = { 0 };
	TRY(capture_list_cpus(options, &cpus));
	if (options->cgroup)
		TRY(capture_open_cgroup(options, &scope->cgroup_fd));
	vector_for_each(cpu, &cpus)
		vector_push(&scope->places, (struct event_place){ .pid = scope->cgroup_fd ?: -1,
								  .cpu = (int)*cpu,
								  .group_fd = -1,
								  .cgroup = options->cgroup });
	return check_access(scope->places.items[0]);
}

struct error *scope_init(struct scope *scope, const struct capture_options *options, pid_t child)
{
	scope->is_cpus = capture_is_system_wide(options);
	scope->inherit = !scope->is_cpus && !options->no_children && !options->tids.count;
	if (scope->is_cpus)
		return add_cpus(scope, options);
	if (capture_is_attached(options))
		return add_attached(scope, options);
	scope->is_our_child = true;
	vector_push(&scope->places,
		    (struct event_place){ .pid = child, .cpu = -1, .group_fd = -1 });
	return NULL;
}

void scope_deinit(struct scope *scope)
{
	vector_deinit(&scope->places);
	if (scope->cgroup_fd > 0)
		fd_close(&scope->cgroup_fd);
}

void scope_spread(struct scope *scope)
{
	AUTO(vector_deinit) struct cpu_list cpus = { 0 };
	cpu_list_online(&cpus);
	pid_t child = scope->places.items[0].pid;
	scope->places.count = 0;
	vector_for_each(cpu, &cpus)
		vector_push(&scope->places, (struct event_place){ child, (int)*cpu, -1 });
	scope->is_spread = true;
}

bool scope_has_ended(const struct capture_options *options)
{
	struct procfs_stat stat;
	vector_for_each(pid, &options->pids) {
		if (procfs_read_stat(*pid, *pid, &stat) &&
		    (!procfs_stat_is_dead(&stat) || stat.thread_count > 1))
			return false;
	}
	vector_for_each(tid, &options->tids) {
		if (procfs_read_stat(*tid, *tid, &stat) && !procfs_stat_is_dead(&stat))
			return false;
	}
	return capture_is_attached(options);
}
