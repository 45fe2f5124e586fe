#include "capture/process.h"

#include <signal.h>

#include "base/clock.h"
#include "base/map.h"
#include "capture/procfs.h"

#define EXIT_CHECK_NS (5 * NS_PER_MS)

bool process_is_stopped(pid_t pid)
{
	/* The main thread may have exited before the others. */
	AUTO(vector_deinit) struct id_list tids = { 0 };
	struct procfs_stat stat;
	if (!procfs_read_stat((uint32_t)pid, (uint32_t)pid, &stat))
		return false;
	if (procfs_stat_is_dead(&stat) && procfs_list_threads((uint32_t)pid, &tids) && tids.count)
		procfs_read_stat((uint32_t)pid, *vector_last(&tids), &stat);
	return stat.state == 'T';
}

size_t process_group_size(pid_t group, bool *any_stopped)
{
	AUTO(vector_deinit) struct id_list pids = { 0 };
	procfs_list_processes(&pids);
	size_t size = 0;
	*any_stopped = false;
	vector_for_each(pid, &pids) {
		if (getpgid((pid_t)*pid) != group)
			continue;
		size++;
		*any_stopped |= process_is_stopped((pid_t)*pid);
	}
	return size;
}

static bool is_alive(const struct descendant *descendant)
{
	struct procfs_stat stat;
	return procfs_read_stat(descendant->pid, descendant->pid, &stat) &&
	       stat.start_ticks == descendant->start_ticks &&
	       (!procfs_stat_is_dead(&stat) || stat.thread_count > 1);
}

static bool is_adopted(const struct descendants *descendants, const struct descendant *orphan)
{
	/* We may have been given children by the program that became us with an exec. */
	const struct descendant *child = descendants->items;
	int order = COMPARE(orphan->start_ticks, child->start_ticks) ?:
			    COMPARE(orphan->pid, child->pid);
	if (order < 0 || orphan->pid == (uint32_t)descendants->spared)
		return false;
	vector_for_each(known, descendants)
		if (known->session == orphan->session)
			return true;
	return orphan->session == getsid(0);
}

void descendants_find(struct descendants *descendants, pid_t child)
{
	struct procfs_stat stat;
	if (!descendants->count) {
		if (!procfs_read_stat((uint32_t)child, (uint32_t)child, &stat))
			return;
		vector_push(descendants, { (uint32_t)child, stat.start_ticks, getsid(child) });
	}
	AUTO(index_map_deinit) struct index_map family = { 0 };
	index_map_insert(&family, (uint32_t)child, NULL);
	vector_for_each(known, descendants)
		if (is_alive(known))
			index_map_insert(&family, known->pid, NULL);
	AUTO(vector_deinit) struct id_list pids = { 0 };
	procfs_list_processes(&pids);
	/* Pids wrap around, so a child may be listed before its parent. */
	for (bool grew = true; grew;) {
		grew = false;
		vector_for_each(pid, &pids) {
			if (index_map_find(&family, *pid) || !procfs_read_stat(*pid, *pid, &stat))
				continue;
			struct descendant found = { *pid, stat.start_ticks, getsid((pid_t)*pid) };
			if (stat.parent_pid == (uint32_t)getpid() ?
				    !is_adopted(descendants, &found) :
				    !index_map_find(&family, stat.parent_pid))
				continue;
			index_map_insert(&family, *pid, NULL);
			vector_push(descendants, found);
			grew = true;
		}
	}
}

/* Returns whether any was there to get it. */
static bool signal_all(const struct descendants *descendants, int number)
{
	bool any = false;
	vector_for_each(descendant, descendants)
		any |= is_alive(descendant) && kill((pid_t)descendant->pid, number) == 0;
	return any;
}

static bool end_all(struct descendants *descendants, int number, uint64_t grace_ns)
{
	descendants_find(descendants, (pid_t)descendants->items[0].pid);
	signal_all(descendants, number);
	uint64_t deadline_ns = clock_now_ns() + grace_ns;
	struct timespec pause = timespec_from_ns(EXIT_CHECK_NS);
	while (signal_all(descendants, 0)) {
		if (clock_now_ns() >= deadline_ns)
			return false;
		nanosleep(&pause, NULL);
	}
	return true;
}

void descendants_terminate(struct descendants *descendants, uint64_t grace_ns)
{
	if (descendants->count && !end_all(descendants, SIGTERM, grace_ns))
		end_all(descendants, SIGKILL, grace_ns);
}
