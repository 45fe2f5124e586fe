#include "capture/timer/census.h"

#include "base/clock.h"

/*
 * Not every new mapping changes the total of executable memory: not one that is writable too, nor
 * a library in the place of its twin. None runs without a page fault, though. Faults are common,
 * so the readings that they cause may take only a share of the time, after a first burst.
 */
#define MAPS_INTERVAL_NS (100 * NS_PER_MS)
#define MAPS_REST_FACTOR 50
#define MAPS_DEBT_MAX_NS (200 * NS_PER_MS)

void census_init(struct census *census, const struct capture_options *options,
		 const struct raw_sink *sink)
{
	*census = (struct census){ .options = options,
				   .sink = sink,
				   .has_children_files =
					   access("/proc/thread-self/children", R_OK) == 0 };
}

static void free_thread(struct census *census, struct census_thread *thread)
{
	struct census_process *process = thread->process;
	free(thread->lockstep);
	free(thread);
	if (--process->thread_count)
		return;
	census_processes_remove(&census->processes, process->pid);
	index_map_deinit(&process->maps);
	free(process);
}

void census_deinit(struct census *census)
{
	vector_for_each(thread, &census->threads)
		free_thread(census, *thread);
	vector_deinit(&census->threads);
	census_threads_deinit(&census->tids);
	index_map_deinit(&census->strangers);
	census_processes_deinit(&census->processes);
}

static struct census_process *find_process(const struct census *census, uint32_t pid)
{
	struct census_process **slot = census_processes_find(&census->processes, pid);
	return slot ? *slot : NULL;
}

struct census_thread *census_find_thread(const struct census *census, uint32_t tid)
{
	struct census_thread **slot = census_threads_find(&census->tids, tid);
	return slot ? *slot : NULL;
}

/* The caller gives it a thread, which keeps it alive. */
static struct census_process *add_process(struct census *census, uint32_t pid,
					  const struct procfs_stat *stat)
{
	struct census_process *process = NEW(struct census_process);
	process->pid = pid;
	process->arch = procfs_process_arch(pid);
	process->stack_start = stat->stack_start;
	process->code_size = stat->code_size;
	*census_processes_insert(&census->processes, pid, NULL) = process;
	return process;
}

static struct census_thread *add_thread(struct census *census, struct census_process *process,
					uint32_t tid, uint64_t start_ns)
{
	struct census_thread *thread = NEW(struct census_thread);
	thread->process = process;
	thread->tid = tid;
	thread->account =
		(struct account){ census->sink, process->pid, tid, start_ns, .read_ns = start_ns };
	thread->cpu = RAW_NO_CPU;
	process->thread_count++;
	census->named_count += process->named;
	*census_threads_insert(&census->tids, tid, NULL) = thread;
	vector_push(&census->threads, thread);
	return thread;
}

static void start_from_now(struct census_thread *thread)
{
	struct account *account = &thread->account;
	procfs_read_schedstat(account->pid, account->tid, &account->base);
	account->read = account->base;
	thread->weighed_ns = account->base.running_ns;
	struct procfs_status status;
	if (procfs_read_status(account->pid, account->tid, &status))
		thread->sleeps = status.sleeps;
	account->start_ns = account->read_ns = clock_now_ns();
}

static void attach_thread(struct census *census, uint32_t pid, uint32_t tid, bool alone)
{
	struct procfs_stat stat;
	if (census_find_thread(census, tid) || !procfs_read_stat(pid, tid, &stat) || stat.exiting)
		return;
	struct census_process *process = find_process(census, pid);
	bool is_first = !process;
	if (is_first) {
		process = add_process(census, pid, &stat);
		process->named = true;
		process->alone = alone;
	}
	struct census_thread *thread = add_thread(census, process, tid, 0);
	start_from_now(thread);
	memcpy(thread->comm, stat.comm, sizeof(thread->comm));
	procfs_deliver_stat(pid, tid, &stat, thread->account.start_ns, census->sink);
	if (is_first)
		procfs_deliver_command(pid, thread->account.start_ns, census->sink);
}

/* As with the other methods, the children that a process already has are not watched. */
static void mark_strangers(struct census *census)
{
	AUTO(vector_deinit) struct id_list pids = { 0 };
	procfs_list_processes(&pids);
	index_map_clear(&census->strangers);
	vector_for_each(pid, &pids)
		index_map_insert(&census->strangers, *pid, NULL);
	census->since_ns = clock_now_ns();
}

void census_forget_dead_strangers(struct census *census)
{
	AUTO(vector_deinit) struct id_list pids = { 0 };
	procfs_list_processes(&pids);
	struct index_map alive = { 0 };
	vector_for_each(pid, &pids)
		if (index_map_find(&census->strangers, *pid))
			index_map_insert(&alive, *pid, NULL);
	index_map_deinit(&census->strangers);
	census->strangers = alive;
}

void census_attach(struct census *census)
{
	mark_strangers(census);
	vector_for_each(pid, &census->options->pids) {
		AUTO(vector_deinit) struct id_list tids = { 0 };
		procfs_list_threads(*pid, &tids);
		vector_for_each(tid, &tids)
			attach_thread(census, *pid, *tid, false);
	}
	vector_for_each(tid, &census->options->tids)
		attach_thread(census, procfs_process_of(*tid), *tid, true);
}

/* Delivers its last totals and its exit. */
static void end_thread(struct census *census, struct census_thread *thread)
{
	if (thread->gone)
		return;
	thread->gone = true;
	census->named_count -= thread->process->named;
	census_threads_remove(&census->tids, thread->tid);
	if (thread->process->before_exec)
		return;
	uint64_t end_ns = thread->account.read_ns;
	account_end(&thread->account);
	struct raw_event event = raw_event_at(RAW_EXIT, thread->process->pid, thread->tid, end_ns);
	raw_deliver(census->sink, &event);
}

void census_launch(struct census *census, uint32_t pid)
{
	vector_for_each(thread, &census->threads)
		end_thread(census, *thread);
	census_tidy(census);
	mark_strangers(census);
	census->launched_pid = pid;
	struct procfs_stat stat = { 0 };
	procfs_read_stat(pid, pid, &stat);
	struct census_process *process = add_process(census, pid, &stat);
	process->before_exec = true;
	struct census_thread *thread = add_thread(census, process, pid, 0);
	start_from_now(thread);
	thread->cpu = stat.cpu;
}

static void announce_birth(struct census *census, struct census_process *process, uint32_t tid,
			   const struct census_process *parent, uint32_t parent_tid)
{
	/* It is at least as old as the time that it has used. */
	struct raw_totals used = { 0 };
	procfs_read_schedstat(process->pid, tid, &used);
	uint64_t latest_ns = elapsed_ns(used.running_ns + used.runnable_ns, clock_now_ns());
	uint64_t birth_ns = latest_ns - elapsed_ns(census->since_ns, latest_ns) / 2;
	add_thread(census, process, tid, birth_ns);
	struct raw_event event = raw_event_at(RAW_FORK, process->pid, tid, birth_ns);
	event.fork = (struct raw_fork){ parent->pid, parent_tid };
	raw_deliver(census->sink, &event);
}

static void find_threads(struct census *census, const struct census_thread *known)
{
	struct census_process *process = known->process;
	AUTO(vector_deinit) struct id_list tids = { 0 };
	procfs_list_threads(process->pid, &tids);
	/* One that has exited may linger, the main thread for as long as the others live. */
	struct procfs_stat stat;
	vector_for_each(tid, &tids)
		if (*tid != process->pid && !census_find_thread(census, *tid) &&
		    procfs_read_stat(process->pid, *tid, &stat) && !stat.exiting)
			announce_birth(census, process, *tid, process, known->tid);
}

static void add_child(struct census *census, uint32_t pid, const struct procfs_stat *stat,
		      struct census_process *parent, uint32_t parent_tid)
{
	/* LeakSanitizer traces its process from a child like this, and fails if we do too. */
	if (!stat->exit_signal && !stat->exiting)
		parent->helper_pid = pid;
	if (census->options->no_children || stat->exiting)
		return;
	/* Until it is seen to differ, it runs its parent's program. */
	struct procfs_stat inherited = { .stack_start = parent->stack_start,
					 .code_size = parent->code_size };
	announce_birth(census, add_process(census, pid, &inherited), pid, parent, parent_tid);
}

static bool is_unknown(const struct census *census, uint32_t pid)
{
	return !find_process(census, pid) && !index_map_find(&census->strangers, pid);
}

static void find_children(struct census *census, struct census_thread *thread)
{
	AUTO(vector_deinit) struct id_list pids = { 0 };
	procfs_list_children(thread->process->pid, thread->tid, &pids);
	struct procfs_stat stat;
	vector_for_each(pid, &pids)
		if (is_unknown(census, *pid) && procfs_read_stat(*pid, *pid, &stat))
			add_child(census, *pid, &stat, thread->process, thread->tid);
}

void census_search(struct census *census)
{
	AUTO(vector_deinit) struct id_list pids = { 0 };
	uint32_t own_pid = (uint32_t)getpid();
	if (!census->has_children_files)
		procfs_list_processes(&pids);
	else if (census->launched_pid)
		procfs_list_children(own_pid, own_pid, &pids);

	struct procfs_stat stat;
	vector_for_each(pid, &pids) {
		if (!is_unknown(census, *pid) || !procfs_read_stat(*pid, *pid, &stat))
			continue;
		struct census_process *parent = find_process(census, stat.parent_pid);
		/* The launched process may be gone by now, and nothing else is known of the parent.
		 */
		struct census_process launched = { .pid = census->launched_pid };
		if (census->launched_pid && stat.parent_pid == own_pid)
			parent = find_process(census, launched.pid) ?: &launched;
		if (parent && !parent->alone)
			add_child(census, *pid, &stat, parent, parent->pid);
		else
			index_map_insert(&census->strangers, *pid, NULL);
	}
}

static void deliver_name(struct census *census, struct census_thread *thread, const char *comm,
			 bool exec, uint64_t time_ns)
{
	snprintf(thread->comm, sizeof(thread->comm), "%s", comm);
	struct raw_event event = raw_event_at(RAW_NAME, thread->process->pid, thread->tid, time_ns);
	event.name = (struct raw_name){ comm, exec };
	raw_deliver(census->sink, &event);
}

/* The stack's start is 0 in the middle of an exec, and for a process that we may not look into. */
static void notice_exec(struct census *census, struct census_thread *thread,
			const struct procfs_stat *stat)
{
	struct census_process *process = thread->process;
	bool differs =
		stat->stack_start != process->stack_start || stat->code_size != process->code_size;
	if (!process->before_exec && !(differs && stat->stack_start && stat->code_size))
		return;
	uint64_t now_ns = clock_now_ns();
	account_awake(&thread->account, 0);
	deliver_name(census, thread, stat->comm, true,
		     process->before_exec ? thread->account.start_ns : now_ns);
	procfs_deliver_command(process->pid, now_ns, census->sink);
	process->before_exec = false;
	process->arch = procfs_process_arch(process->pid);
	process->stack_start = stat->stack_start;
	process->code_size = stat->code_size;
	process->maps_read_ns = 0;
	index_map_clear(&process->maps);
}

void census_update_name(struct census *census, struct census_thread *thread,
			const struct procfs_stat *stat)
{
	notice_exec(census, thread, stat);
	if (!text_equal(stat->comm, thread->comm))
		deliver_name(census, thread, stat->comm, false, clock_now_ns());
}

void census_update(struct census *census, struct census_thread *thread,
		   const struct procfs_stat *stat)
{
	thread->cpu = stat->cpu;
	census_update_name(census, thread, stat);
	if (thread->process->alone)
		return;
	if (stat->thread_count != thread->process->thread_count)
		find_threads(census, thread);
	if (census->has_children_files)
		find_children(census, thread);
}

struct maps_reading {
	struct census *census;
	struct census_thread *thread;
	struct index_map seen;
};

static void deliver_if_new(void *context, const struct raw_map *map)
{
	struct maps_reading *reading = context;
	const struct census_process *process = reading->thread->process;
	uint64_t identity[] = { map->start, map->size, map->file_offset, map->device, map->inode };
	uint64_t hash = hash_bytes(identity, sizeof(identity));
	index_map_insert(&reading->seen, hash, NULL);
	if (index_map_find(&process->maps, hash))
		return;
	struct raw_event event =
		raw_event_at(RAW_MAP, process->pid, reading->thread->tid, process->maps_read_ns);
	event.map = *map;
	raw_deliver(reading->census->sink, &event);
}

void census_refresh_maps(struct census *census, struct census_thread *thread,
			 const struct procfs_status *status)
{
	struct census_process *process = thread->process;
	uint64_t now_ns = clock_now_ns();
	struct procfs_stat stat;
	if (!procfs_read_stat(process->pid, thread->tid, &stat))
		return;
	bool faulted = stat.page_faults != thread->page_faults &&
		       process->maps_rested_ns < now_ns + MAPS_DEBT_MAX_NS;
	if (!faulted && status->code_kib == process->code_kib &&
	    now_ns < process->maps_read_ns + MAPS_INTERVAL_NS)
		return;
	notice_exec(census, thread, &stat);
	uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	thread->page_faults = stat.page_faults;
	process->code_kib = status->code_kib;
	process->maps_read_ns = now_ns;
	struct maps_reading reading = { census, thread };
	procfs_read_maps(thread->tid, deliver_if_new, &reading);
	index_map_deinit(&process->maps);
	process->maps = reading.seen;
	cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	process->maps_rested_ns = MAX(process->maps_rested_ns, now_ns) + cpu_ns * MAPS_REST_FACTOR;
}

void census_lose_thread(struct census *census, struct census_thread *thread)
{
	struct census_process *process = thread->process;
	struct procfs_stat stat;
	end_thread(census, thread);
	process->lost_thread = !process->alone;
	if (process->alone || census_find_thread(census, process->pid) ||
	    !procfs_read_stat(process->pid, process->pid, &stat) || stat.exiting ||
	    procfs_stat_is_dead(&stat))
		return;
	start_from_now(add_thread(census, process, process->pid, 0));
}

void census_tidy(struct census *census)
{
	size_t kept = 0;
	vector_for_each(thread, &census->threads) {
		if ((*thread)->gone)
			free_thread(census, *thread);
		else
			census->threads.items[kept++] = *thread;
	}
	census->threads.count = kept;
	/* A birth that coincides with a death leaves the number of threads as it was. */
	for (size_t i = 0; i < kept; i++) {
		struct census_thread *thread = census->threads.items[i];
		if (thread->process->lost_thread)
			find_threads(census, thread);
		thread->process->lost_thread = false;
	}
}
