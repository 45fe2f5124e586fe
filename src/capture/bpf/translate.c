#include "capture/bpf/translate.h"

#include "base/clock.h"
#include "capture/bpf/wait_cause.h"
#include "capture/procfs.h"

#define ARM_THUMB_STATE 0x20

void translator_deinit(struct translator *translator)
{
	live_threads_deinit(&translator->threads);
	index_map_deinit(&translator->thread_counts);
	wait_resources_deinit(&translator->resources);
}

static bool is_listed(const struct id_list *ids, uint32_t wanted)
{
	vector_for_each(id, ids)
		if (*id == wanted)
			return true;
	return false;
}

static void forget_thread(struct translator *translator, uint32_t tid)
{
	const struct live_thread *thread = live_threads_find(&translator->threads, tid);
	if (!thread)
		return;
	translator->named_count -= thread->named;
	if (--*index_map_insert(&translator->thread_counts, thread->pid, NULL) == 0)
		index_map_remove(&translator->thread_counts, thread->pid);
	live_threads_remove(&translator->threads, tid);
}

/* Returns whether it is the only one of its process. */
static bool remember_thread(struct translator *translator, const struct record_head *head)
{
	forget_thread(translator, head->tid);
	bool named = is_listed(&translator->options->pids, head->pid) ||
		     is_listed(&translator->options->tids, head->tid);
	*live_threads_insert(&translator->threads, head->tid, NULL) =
		(struct live_thread){ .pid = head->pid, .named = named, .heard_ns = head->time_ns };
	translator->named_count += named;
	return ++*index_map_insert(&translator->thread_counts, head->pid, NULL) == 1;
}

static struct raw_event event_from(enum raw_kind kind, const struct record_head *head)
{
	return (struct raw_event){ kind, head->pid, head->tid, head->cpu, head->time_ns };
}

static void convert_registers(const uint64_t *saved, struct registers *out)
{
	bool compat = saved_is_compat(saved);
	*out = (struct registers){ .arch = saved_arch(saved), .pc = saved[SAVED_PC] };
#if SAVED_REGS_X86
	/* In the order of their DWARF numbers. */
	static const uint8_t wide[] = { SAVED_AX,  SAVED_DX,  SAVED_CX,	 SAVED_BX,
					SAVED_SI,  SAVED_DI,  SAVED_BP,	 SAVED_SP,
					SAVED_R8,  SAVED_R9,  SAVED_R10, SAVED_R11,
					SAVED_R12, SAVED_R13, SAVED_R14, SAVED_R15 };
	static const uint8_t narrow[] = { SAVED_AX, SAVED_CX, SAVED_DX, SAVED_BX,
					  SAVED_SP, SAVED_BP, SAVED_SI, SAVED_DI };
	for (unsigned int i = 0; i < (compat ? ARRAY_SIZE(narrow) : ARRAY_SIZE(wide)); i++)
		registers_set(out, i, compat ? (uint32_t)saved[narrow[i]] : saved[wide[i]]);
#else
	for (unsigned int i = 0; i <= (compat ? SAVED_COMPAT_SP + 1U : SAVED_SP); i++)
		registers_set(out, i, compat ? (uint32_t)saved[i] : saved[i]);
	if (compat && saved[SAVED_PSTATE] & ARM_THUMB_STATE)
		out->pc |= 1;
#endif
}

static const uint64_t *record_registers(const struct stack_record *record)
{
	return record->stack.has_user ? (const uint64_t *)(record + 1) : NULL;
}

/* The stack points into the record and at `registers`. */
static struct raw_stack convert_stack(const struct translator *translator,
				      const struct stack_record *record,
				      struct registers *registers)
{
	const uint8_t *user = (const uint8_t *)record + USER_STACK_OFFSET;
	struct raw_stack stack = {
		.kernel_chain = (const uint64_t *)(user + record->stack.user_room),
		.kernel_depth = record->stack.kernel_size / sizeof(uint64_t),
	};
	const uint64_t *saved = record_registers(record);
	if (!saved)
		return stack;

	convert_registers(saved, registers);
	stack.registers = registers;
	stack.reading_count = record->stack.reading_count;
	if (stack.reading_count)
		stack.reading =
			(const uint64_t *)(user + record->stack.user_room + CHAIN_BYTES +
					   (record->stack.other_address ? OTHER_STACK_BYTES : 0));
	if (!record->stack.user_size) {
		stack.user_chain = &saved[SAVED_PC];
		stack.user_depth = 1;
	} else if (record->stack.user_is_chain) {
		stack.user_chain = (const uint64_t *)user;
		stack.user_depth = record->stack.user_size / sizeof(uint64_t);
	} else {
		stack.bytes = user;
		stack.size = stack.size_wanted = record->stack.user_size;
		stack.other_address = record->stack.other_address;
		stack.other_bytes = user + record->stack.user_room + CHAIN_BYTES;
		stack.other_size = stack.other_address ? OTHER_STACK_BYTES : 0;
	}
	/* Where only the leaf is kept, that of a wait would always be the scheduler. */
	if (translator->settings->stack_mode == STACK_MODE_NONE &&
	    record->head.kind != RECORD_SAMPLE)
		stack.kernel_depth = 0;
	return stack;
}

static void deliver_sample(struct translator *translator, const struct stack_record *record)
{
	struct registers registers;
	const uint64_t *saved = record_registers(record);
	struct raw_event event = event_from(RAW_SAMPLE, &record->head);
	event.sample = (struct raw_sample){
		.event = record->sample.event,
		.period =
			dither_weigh(translator->dither, key_pair(record->sample.event, event.cpu),
				     record->sample.period, event.time_ns),
		.stack = convert_stack(translator, record, &registers),
		.futex_address = saved && record->sample.in_kernel ? saved_futex_address(saved) : 0,
		.kernel_lock = record->sample.kernel_lock,
	};
	struct label syscall = { LABEL_SYSCALL };
	if (saved && record->sample.in_kernel)
		syscall.text = system_call_name(
			&(struct system_call){ saved_arch(saved), saved_syscall(saved) });
	event.sample.labels = &syscall;
	event.sample.label_count = syscall.text != NULL;
	raw_deliver(translator->sink, &event);
}

/* The part of a wait that comes after `from_ns`. */
static struct raw_wait wait_from(const struct wait_times *times, uint64_t from_ns)
{
	uint64_t length_ns = times->ended_ns - from_ns;
	struct raw_wait wait = { .blocked_ns = elapsed_ns(from_ns, times->woken_ns) };
	wait.runnable_ns = length_ns - wait.blocked_ns;
	wait.busy_ns = from_ns == times->began_ns ? times->busy_ns : 0;
	if (times->weight_ns > times->ended_ns - times->began_ns && from_ns == times->began_ns) {
		double blocked_share = (double)wait.blocked_ns / (double)length_ns;
		wait.blocked_weight_ns = (uint64_t)((double)times->weight_ns * blocked_share);
		wait.runnable_weight_ns = times->weight_ns - wait.blocked_weight_ns;
	} else {
		wait.blocked_weight_ns = wait.blocked_ns;
		wait.runnable_weight_ns = wait.runnable_ns;
	}
	return wait;
}

/* A sweep races with the end of the wait, so the two records may come in either order. */
static void deliver_wait(struct translator *translator, const struct stack_record *record,
			 bool has_stack)
{
	const struct wait_times *times = &record->wait.times;
	enum wait_reason descriptor =
		wait_resources_take_file(&translator->resources, &record->head);
	/* Its fork may have been lost. A sweep's record, though, may follow its exit. */
	if (record->head.kind == RECORD_WAIT &&
	    !live_threads_find(&translator->threads, record->head.tid))
		remember_thread(translator, &record->head);
	struct live_thread *thread = live_threads_find(&translator->threads, record->head.tid);
	if (!thread || (!has_stack && thread->unfinished_began_ns != times->began_ns))
		return;
	uint64_t from_ns = MAX(times->began_ns, thread->told_until_ns);
	if (from_ns >= times->ended_ns)
		return;

	struct registers registers;
	struct raw_event event = event_from(RAW_WAIT, &record->head);
	event.wait = wait_from(times, from_ns);
	event.wait.unfinished = record->head.kind == RECORD_WAIT_SO_FAR;
	event.wait.cause = thread->unfinished_cause;
	const uint64_t *saved = has_stack ? record_registers(record) : NULL;
	struct system_call call = saved ? saved_call(saved) : (struct system_call){ 0 };
	if (has_stack) {
		event.wait.stack = convert_stack(translator, record, &registers);
		event.wait.cause = wait_cause(&record->wait, saved ? &call : NULL, descriptor);
	}
	if (event.wait.unfinished)
		event.cpu = RAW_NO_CPU;
	else
		wait_name_waker(&record->wait.notes, &event.wait);

	thread->told_until_ns = times->ended_ns;
	thread->unfinished_began_ns = event.wait.unfinished ? times->began_ns : 0;
	thread->unfinished_cause = event.wait.cause;
	if (saved && event.wait.blocked_ns && !event.wait.cause.lock_address)
		wait_resources_describe(&translator->resources, record, &call,
					event.wait.waker_tid ? record->wait.notes.waker_pid : 0,
					&event.wait);
	raw_deliver(translator->sink, &event);
}

static void deliver_hold(struct translator *translator, const struct hold_record *record)
{
	const struct hold *hold = &record->hold;
	struct raw_event event = event_from(RAW_HOLD, &record->head);
	event.hold = (struct raw_hold){ hold->from_ns, hold->to_ns, hold->owner_tid,
					hold->releaser_tid };
	raw_deliver(translator->sink, &event);
}

static void deliver_totals(struct translator *translator, const struct totals_record *record)
{
	struct live_thread *thread = live_threads_find(&translator->threads, record->head.tid);
	if (!thread)
		return;
	thread->heard_ns = record->head.time_ns;
	if (!translator->settings->totals)
		return;
	const struct thread_totals *totals = &record->totals;
	struct raw_event event = event_from(RAW_TOTALS, &record->head);
	event.totals =
		(struct raw_totals){ totals->running_ns, RAW_UNKNOWN, RAW_UNKNOWN, RAW_UNKNOWN };
	if (translator->settings->waits)
		event.totals = (struct raw_totals){ totals->running_ns, totals->runnable_ns,
						    RAW_UNKNOWN, totals->switches };
	raw_deliver(translator->sink, &event);
}

static void deliver_exit(struct translator *translator, const struct record_head *head)
{
	struct raw_event event = event_from(RAW_EXIT, head);
	raw_deliver(translator->sink, &event);
	forget_thread(translator, head->tid);
}

static void deliver_fork(struct translator *translator, const struct start_record *record)
{
	remember_thread(translator, &record->head);
	struct raw_event event = event_from(RAW_FORK, &record->head);
	event.fork = (struct raw_fork){ record->parent_pid, record->parent_tid };
	raw_deliver(translator->sink, &event);
}

static void deliver_adopted(struct translator *translator, const struct start_record *record)
{
	const struct record_head *head = &record->head;
	bool first = remember_thread(translator, head);
	struct raw_event event = event_from(RAW_EXISTING, head);
	event.cpu = RAW_NO_CPU;
	event.existing =
		(struct raw_existing){ record->comm, STATE_RUNNING, record->kernel_thread };
	if (record->off_cpu)
		event.existing.state = record->blocked ? STATE_BLOCKED : STATE_RUNNABLE;
	raw_deliver(translator->sink, &event);
	if (first && !record->kernel_thread) {
		procfs_deliver_command(head->pid, head->time_ns, translator->sink);
		procfs_deliver_maps(head->pid, head->time_ns, translator->sink);
	}
}

/* perf's record of the same exec comes a moment later, and a sample may come between. */
static void deliver_launched(struct translator *translator, const struct start_record *record)
{
	remember_thread(translator, &record->head);
	struct raw_event event = event_from(RAW_NAME, &record->head);
	event.name = (struct raw_name){ record->comm, .exec = true };
	raw_deliver(translator->sink, &event);
}

static void deliver_exec(struct translator *translator, const struct exec_record *record)
{
	if (!live_threads_find(&translator->threads, record->head.tid))
		remember_thread(translator, &record->head);
	if (!record->size)
		return;
	AUTO(mem_free) char *arguments = mem_copy(record->arguments, record->size);
	arguments[record->size - 1] = '\0'; /* it may have been cut short */
	struct raw_event event = event_from(RAW_COMMAND, &record->head);
	event.command = (struct raw_command){ arguments, record->size };
	raw_deliver(translator->sink, &event);
}

void translator_deliver(struct translator *translator, const struct record_head *record,
			size_t size)
{
	switch ((enum record_kind)record->kind) {
	case RECORD_SAMPLE:
		deliver_sample(translator, (const struct stack_record *)record);
		break;
	case RECORD_WAIT:
	case RECORD_WAIT_SO_FAR:
		deliver_wait(translator, (const struct stack_record *)record,
			     size > offsetof(struct stack_record, stack));
		break;
	case RECORD_HOLD:
		deliver_hold(translator, (const struct hold_record *)record);
		break;
	case RECORD_FILE:
		wait_resources_add_file(&translator->resources, (const struct file_record *)record);
		break;
	case RECORD_TOTALS:
		deliver_totals(translator, (const struct totals_record *)record);
		break;
	case RECORD_EXIT:
		deliver_totals(translator, (const struct totals_record *)record);
		deliver_exit(translator, record);
		break;
	case RECORD_FORK:
		deliver_fork(translator, (const struct start_record *)record);
		break;
	case RECORD_ADOPTED:
		deliver_adopted(translator, (const struct start_record *)record);
		break;
	case RECORD_LAUNCHED:
		deliver_launched(translator, (const struct start_record *)record);
		break;
	case RECORD_EXEC:
		deliver_exec(translator, (const struct exec_record *)record);
		break;
	case RECORD_MAPPED:
		break;
	}
}

static void deliver_side_band(void *context, const struct raw_event *event)
{
	struct translator *translator = context;
	translator->maps_lost |= event->kind == RAW_LOST;
	if (event->kind == RAW_FORK || event->kind == RAW_EXIT || event->kind == RAW_SAMPLE)
		return;
	/* A thread's siblings are heard for the sake of their mappings, even if they are not
	 * watched. */
	if (event->kind == RAW_NAME && !event->name.exec &&
	    !live_threads_find(&translator->threads, event->tid))
		return;
	raw_deliver(translator->sink, event);
}

struct raw_sink translator_side_band_sink(struct translator *translator)
{
	return (struct raw_sink){ deliver_side_band, translator };
}

void translator_mend_maps(struct translator *translator)
{
	if (!translator->maps_lost)
		return;
	translator->maps_lost = false;
	map_for_each(index_map, process, &translator->thread_counts)
		procfs_deliver_maps((uint32_t)process->key, clock_now_ns(), translator->sink);
}

bool translator_misses_threads(const struct translator *translator, uint64_t time_ns)
{
	map_for_each(live_threads, entry, &translator->threads)
		if (entry->value.heard_ns < time_ns)
			return true;
	return false;
}

void translator_end_missing_threads(struct translator *translator, uint64_t time_ns)
{
	AUTO(vector_deinit) VECTOR(struct record_head) ended = { 0 };
	struct procfs_stat stat;
	map_for_each(live_threads, entry, &translator->threads)
		if (entry->value.heard_ns < time_ns &&
		    (!procfs_read_stat(entry->value.pid, entry->key, &stat) ||
		     procfs_stat_is_dead(&stat)))
			vector_push(&ended, { RECORD_EXIT, entry->value.pid, entry->key, RAW_NO_CPU,
					      clock_now_ns() });
	vector_for_each(head, &ended)
		deliver_exit(translator, head);
}
