#include "capture/timer/task_set.h"

#include "base/clock.h"

/*
 * Not every new mapping changes the total of executable memory: not one that is writable too, nor
 * a library in the place of its twin. None runs without a page fault, though. Faults are common,
 * so the readings that they cause may take only a share of the time, after a first burst.
 */
#define MAPS_INTERVAL_NS (100 * NS_PER_MS)
#define MAPS_REST_FACTOR 50
#define MAPS_DEBT_MAX_NS (200 * NS_PER_MS)

void task_set_init(struct task_set *task_set, const struct capture_options *options,
		   const struct raw_sink *sink)
{
	*task_set = (struct task_set){ .options = options,
				       .sink = sink,
				       .has_children_files =
					       access("/proc/thread-self/children", R_OK) == 0 };
}

static void free_thread(struct task_set *task_set, struct task_set_thread *thread)
{
	struct task_set_process *process = thread->process;
	free(thread->lockstep);
	free(thread);
	if (--process->thread_count)
		return;
	task_set_processes_remove(&task_set->processes, process->pid);
	index_map_deinit(&process->maps);
	free(process);
}

void task_set_deinit(struct task_set *task_set)
{
	vector_for_each(thread, &task_set->threads)
		free_thread(task_set, *thread);
	vector_deinit(&task_set->threads);
	task_set_threads_deinit(&task_set->tids);
	index_map_deinit(&task_set->strangers);
	task_set_processes_deinit(&task_set->processes);
}

static struct task_set_process *find_process(const struct task_set *task_set, uint32_t pid)
{
	struct task_set_process **slot = task_set_processes_find(&task_set->processes, pid);
	return slot ? *slot : NULL;
}

struct task_set_thread *task_set_find_thread(const struct task_set *task_set, uint32_t tid)
{
	struct task_set_thread **slot = task_set_threads_find(&task_set->tids, tid);
	return slot ? *slot : NULL;
}

/* The caller gives it a thread, which keeps it alive. */
static struct task_set_process *add_process(struct task_set *task_set, uint32_t pid,
					    const struct procfs_stat *stat)
{
	struct task_set_process *process = NEW(struct task_set_process);
	process->pid = pid;
	process->arch = procfs_process_arch(pid);
	process->stack_start = stat->stack_start;
	process->code_size = stat->code_size;
	*task_set_processes_insert(&task_set->processes, pid, NULL) = process;
	return process;
}

static struct task_set_thread *add_thread(struct task_set *task_set,
					  struct task_set_process *process, uint32_t tid,
					  uint64_t start_ns)
{
	struct task_set_thread *thread = NEW(struct task_set_thread);
	thread->process = process;
	thread->tid = tid;
	thread->account = (struct account){ task_set->sink, process->pid, tid, start_ns,
					    .read_ns = start_ns };
	thread->cpu = RAW_NO_CPU;
	process->thread_count++;
	task_set->named_count += process->named;
	*task_set_threads_insert(&task_set->tids, tid, NULL) = thread;
	vector_push(&task_set->threads, thread);
	return thread;
}

static void start_from_now(struct task_set_thread *thread)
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

static void attach_thread(struct task_set *task_set, uint32_t pid, uint32_t tid, bool alone)
{
	struct procfs_stat stat;
	if (task_set_find_thread(task_set, tid) || !procfs_read_stat(pid, tid, &stat) ||
	    stat.exiting)
		return;
	struct task_set_process *process = find_process(task_set, pid);
	bool is_first = !process;
	if (is_first) {
		process = add_process(task_set, pid, &stat);
		process->named = true;
		process->alone = alone;
	}
	struct task_set_thread *thread = add_thread(task_set, process, tid, 0);
	start_from_now(thread);
	memcpy(thread->comm, stat.comm, sizeof(thread->comm));
	procfs_deliver_stat(pid, tid, &stat, thread->account.start_ns, task_set->sink);
	if (is_first)
		procfs_deliver_command(pid, thread->account.start_ns, task_set->sink);
}

/* As with the other methods, the children that a process already has are not watched. */
static void mark_strangers(struct task_set *task_set)
{
	AUTO(vector_deinit) struct id_list pids = { 0 };
	procfs_list_processes(&pids);
	index_map_clear(&task_set->strangers);
	vector_for_each(pid, &pids)
		index_map_insert(&task_set->strangers, *pid, NULL);
	task_set->since_ns = clock_now_ns();
}

void task_set_forget_dead_strangers(struct task_set *task_set)
{
	AUTO(vector_deinit) struct id_list pids = { 0 };
	procfs_list_processes(&pids);
	struct index_map alive = { 0 };
	vector_for_each(pid, &pids)
		if (index_map_find(&task_set->strangers, *pid))
			index_map_insert(&alive, *pid, NULL);
	index_map_deinit(&task_set->strangers);
	task_set->strangers = alive;
}

void task_set_attach(struct task_set *task_set)
{
	mark_strangers(task_set);
	vector_for_each(pid, &task_set->options->pids) {
		AUTO(vector_deinit) struct id_list tids = { 0 };
		procfs_list_threads(*pid, &tids);
		vector_for_each(tid, &tids)
			attach_thread(task_set, *pid, *tid, false);
	}
	vector_for_each(tid, &task_set->options->tids)
		attach_thread(task_set, procfs_process_of(*tid), *tid, true);
}

/* Delivers its last totals and its exit. */
static void end_thread(struct task_set *task_set, struct task_set_thread *thread)
{
	if (thread->gone)
		return;
	thread->gone = true;
	task_set->named_count -= thread->process->named;
	task_set_threads_remove(&task_set->tids, thread->tid);
	if (thread->process->before_exec)
		return;
	uint64_t end_ns = thread->account.read_ns;
	account_end(&thread->account);
	struct raw_event event = raw_event_at(RAW_EXIT, thread->process->pid, thread->tid, end_ns);
	raw_deliver(task_set->sink, &event);
}

void task_set_launch(struct task_set *task_set, uint32_t pid)
{
	vector_for_each(thread, &task_set->threads)
		end_thread(task_set, *thread);
	task_set_tidy(task_set);
	mark_strangers(task_set);
	task_set->launched_pid = pid;
	struct procfs_stat stat = { 0 };
	procfs_read_stat(pid, pid, &stat);
	struct task_set_process *process = add_process(task_set, pid, &stat);
	process->before_exec = true;
	struct task_set_thread *thread = add_thread(task_set, process, pid, 0);
	start_from_now(thread);
	thread->cpu = stat.cpu;
}

static void announce_birth(struct task_set *task_set, struct task_set_process *process,
			   uint32_t tid, const struct task_set_process *parent, uint32_t parent_tid)
{
	/* It is at least as old as the time that it has used. */
	struct raw_totals used = { 0 };
	procfs_read_schedstat(process->pid, tid, &used);
	uint64_t latest_ns = elapsed_ns(used.running_ns + used.runnable_ns, clock_now_ns());
	uint64_t birth_ns = latest_ns - elapsed_ns(task_set->since_ns, latest_ns) / 2;
	add_thread(task_set, process, tid, birth_ns);
	struct raw_event event = raw_event_at(RAW_FORK, process->pid, tid, birth_ns);
	event.fork = (struct raw_fork){ parent->pid, parent_tid };
	raw_deliver(task_set->sink, &event);
}

static void find_threads(struct task_set *task_set, const struct task_set_thread *known)
{
	struct task_set_process *process = known->process;
	AUTO(vector_deinit) struct id_list tids = { 0 };
	procfs_list_threads(process->pid, &tids);
	/* One that has exited may linger, the main thread for as long as the others live. */
	struct procfs_stat stat;
	vector_for_each(tid, &tids)
		if (*tid != process->pid && !task_set_find_thread(task_set, *tid) &&
		    procfs_read_stat(process->pid, *tid, &stat) && !stat.exiting)
			announce_birth(task_set, process, *tid, process, known->tid);
}

static void add_child(struct task_set *task_set, uint32_t pid, const struct procfs_stat *stat,
		      struct task_set_process *parent, uint32_t parent_tid)
{
	/* LeakSanitizer traces its process from a child like this, and fails if we do too. */
	if (!stat->exit_signal && !stat->exiting)
		parent->helper_pid = pid;
	if (task_set->options->no_children || stat->exiting)
		return;
	/* Until it is seen to differ, it runs its parent's program. */
	struct procfs_stat inherited = { .stack_start = parent->stack_start,
					 .code_size = parent->code_size };
	announce_birth(task_set, add_process(task_set, pid, &inherited), pid, parent, parent_tid);
}

static bool is_unknown(const struct task_set *task_set, uint32_t pid)
{
	return !find_process(task_set, pid) && !index_map_find(&task_set->strangers, pid);
}

static void find_children(struct task_set *task_set, struct task_set_thread *thread)
{
	AUTO(vector_deinit) struct id_list pids = { 0 };
	procfs_list_children(thread->process->pid, thread->tid, &pids);
	struct procfs_stat stat;
	vector_for_each(pid, &pids)
		if (is_unknown(task_set, *pid) && procfs_read_stat(*pid, *pid, &stat))
			add_child(task_set, *pid, &stat, thread->process, thread->tid);
}

void task_set_seek(struct task_set *task_set, uint32_t pid)
{
	struct procfs_stat stat;
	if (task_set->options->no_children || !is_unknown(task_set, pid) ||
	    !procfs_read_stat(pid, pid, &stat))
		return;
	struct task_set_process *parent = find_process(task_set, stat.parent_pid);
	if (parent && !parent->alone)
		add_child(task_set, pid, &stat, parent, parent->pid);
}

void task_set_search(struct task_set *task_set)
{
	AUTO(vector_deinit) struct id_list pids = { 0 };
	uint32_t own_pid = (uint32_t)getpid();
	if (!task_set->has_children_files)
		procfs_list_processes(&pids);
	else if (task_set->launched_pid)
		procfs_list_children(own_pid, own_pid, &pids);

	struct procfs_stat stat;
	vector_for_each(pid, &pids) {
		if (!is_unknown(task_set, *pid) || !procfs_read_stat(*pid, *pid, &stat))
			continue;
		struct task_set_process *parent = find_process(task_set, stat.parent_pid);
		/*
		 * The launched process may be gone by now, and nothing else is known of the parent.
		 */
		struct task_set_process launched = { .pid = task_set->launched_pid };
		if (task_set->launched_pid && stat.parent_pid == own_pid)
			parent = find_process(task_set, launched.pid) ?: &launched;
		if (parent && !parent->alone)
			add_child(task_set, *pid, &stat, parent, parent->pid);
		else
			index_map_insert(&task_set->strangers, *pid, NULL);
	}
}

static void deliver_name(struct task_set *task_set, struct task_set_thread *thread,
			 const char *comm, bool exec, uint64_t time_ns)
{
	snprintf(thread->comm, sizeof(thread->comm), "%s", comm);
	struct raw_event event = raw_event_at(RAW_NAME, thread->process->pid, thread->tid, time_ns);
	event.name = (struct raw_name){ comm, exec };
	raw_deliver(task_set->sink, &event);
}

/* The stack's start is 0 in the middle of an exec, and for a process that we may not look into. */
static void notice_exec(struct task_set *task_set, struct task_set_thread *thread,
			const struct procfs_stat *stat)
{
	struct task_set_process *process = thread->process;
	bool differs =
		stat->stack_start != process->stack_start || stat->code_size != process->code_size;
	if (!process->before_exec && !(differs && stat->stack_start && stat->code_size))
		return;
	uint64_t now_ns = clock_now_ns();
	account_awake(&thread->account, 0);
	deliver_name(task_set, thread, stat->comm, true,
		     process->before_exec ? thread->account.start_ns : now_ns);
	procfs_deliver_command(process->pid, now_ns, task_set->sink);
	process->before_exec = false;
	process->arch = procfs_process_arch(process->pid);
	process->stack_start = stat->stack_start;
	process->code_size = stat->code_size;
	process->maps_read_ns = 0;
	index_map_clear(&process->maps);
}

void task_set_update_name(struct task_set *task_set, struct task_set_thread *thread,
			  const struct procfs_stat *stat)
{
	notice_exec(task_set, thread, stat);
	if (!text_equal(stat->comm, thread->comm))
		deliver_name(task_set, thread, stat->comm, false, clock_now_ns());
}

void task_set_update(struct task_set *task_set, struct task_set_thread *thread,
		     const struct procfs_stat *stat)
{
	thread->cpu = stat->cpu;
	task_set_update_name(task_set, thread, stat);
	if (thread->process->alone)
		return;
	if (stat->thread_count != thread->process->thread_count)
		find_threads(task_set, thread);
	if (task_set->has_children_files)
		find_children(task_set, thread);
}

struct maps_reading {
	struct task_set *task_set;
	struct task_set_thread *thread;
	struct index_map seen;
};

static void deliver_if_new(void *context, const struct raw_map *map)
{
	struct maps_reading *reading = context;
	const struct task_set_process *process = reading->thread->process;
	uint64_t identity[] = { map->start, map->size, map->file_offset, map->device, map->inode };
	uint64_t hash = hash_bytes(identity, sizeof(identity));
	index_map_insert(&reading->seen, hash, NULL);
	if (index_map_find(&process->maps, hash))
		return;
	struct raw_event event =
		raw_event_at(RAW_MAP, process->pid, reading->thread->tid, process->maps_read_ns);
	event.map = *map;
	raw_deliver(reading->task_set->sink, &event);
}

void task_set_refresh_maps(struct task_set *task_set, struct task_set_thread *thread,
			   const struct procfs_status *status)
{
	struct task_set_process *process = thread->process;
	uint64_t now_ns = clock_now_ns();
	struct procfs_stat stat;
	if (!procfs_read_stat(process->pid, thread->tid, &stat))
		return;
	bool faulted = stat.page_faults != thread->page_faults &&
		       process->maps_rested_ns < now_ns + MAPS_DEBT_MAX_NS;
	if (!faulted && status->code_kib == process->code_kib &&
	    now_ns < process->maps_read_ns + MAPS_INTERVAL_NS)
		return;
	notice_exec(task_set, thread, &stat);
	uint64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
	thread->page_faults = stat.page_faults;
	process->code_kib = status->code_kib;
	process->maps_read_ns = now_ns;
	struct maps_reading reading = { task_set, thread };
	procfs_read_maps(thread->tid, deliver_if_new, &reading);
	index_map_deinit(&process->maps);
	process->maps = reading.seen;
	cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	process->maps_rested_ns = MAX(process->maps_rested_ns, now_ns) + cpu_ns * MAPS_REST_FACTOR;
}

void task_set_lose_thread(struct task_set *task_set, struct task_set_thread *thread)
{
	struct task_set_process *process = thread->process;
	struct procfs_stat stat;
	end_thread(task_set, thread);
	process->lost_thread = !process->alone;
	if (process->alone || task_set_find_thread(task_set, process->pid) ||
	    !procfs_read_stat(process->pid, process->pid, &stat) || stat.exiting ||
	    procfs_stat_is_dead(&stat))
		return;
	start_from_now(add_thread(task_set, process, process->pid, 0));
}

void task_set_tidy(struct task_set *task_set)
{
	size_t kept = 0;
	vector_for_each(thread, &task_set->threads) {
		if ((*thread)->gone)
			free_thread(task_set, *thread);
		else
			task_set->threads.items[kept++] = *thread;
	}
	task_set->threads.count = kept;
	/* A birth that coincides with a death leaves the number of threads as it was. */
	for (size_t i = 0; i < kept; i++) {
		struct task_set_thread *thread = task_set->threads.items[i];
		if (thread->process->lost_thread)
			find_threads(task_set, thread);
		thread->process->lost_thread = false;
	}
}
