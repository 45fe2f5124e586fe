/* The BPF programs: the life of threads, CPU samples, the scheduler's hooks and the sweep. */
#include "capture/bpf/kernel/mappings.h"
#include "capture/bpf/kernel/threads.h"
#include "capture/bpf/kernel/waits.h"

/* A wait this long is told of by a sweep, however high the threshold is. */
#define SWEEP_WAIT_NS 100000000ULL
#define PREVIEW_WAIT_NS 20000000ULL
#define EARLY_WAKE_NS 50000ULL

uint32_t sweep_duties; /* set by user space */
uint32_t sweep_bytes;

SEC("tp_btf/task_newtask")
int on_new_task(uint64_t *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	uint64_t clone_flags = arguments[1];
	struct thread_account *parent = account_find(bpf_get_current_task_btf());
	bool follows =
		clone_flags & CLONE_THREAD ? settings.follow_threads : settings.follow_processes;
	if (settings.scope >= SCOPE_CGROUP ? !task_is_wanted(task) : !parent || !follows)
		return 0;
	struct thread_account *account = account_create(task);
	if (!account)
		return 0;

	account_open(account, task, bpf_ktime_get_ns());
	account->off_cpu = true;
	if (parent)
		frames_inherit(parent->pid, account->pid);
	uint64_t sp = saved_stack_pointer(task_saved_registers(task));
	if (sp != saved_stack_pointer(task_saved_registers(bpf_get_current_task_btf())))
		account->stack_top = sp;
	else if (parent)
		account->stack_top = parent->stack_top;
	account_announce(parent ? RECORD_FORK : RECORD_ADOPTED, account, task, task->comm, parent);
	account->watched = true;
	if (!(clone_flags & CLONE_THREAD))
		mappings_wake_reader(account);
	return 0;
}

static __always_inline void record_command(struct task_struct *task,
					   const struct thread_account *account, uint64_t now_ns)
{
	struct exec_record *record = bpf_ringbuf_reserve(&ring, sizeof(*record), 0);
	if (!record) {
		ring_count_loss(RECORD_EXEC);
		return;
	}
	uint64_t size = task->mm->arg_end - task->mm->arg_start;
	if (size > COMMAND_BYTES)
		size = COMMAND_BYTES;
	record->head = record_head_for(RECORD_EXEC, account, now_ns);
	record->size = bpf_probe_read_user(record->arguments, size, (void *)task->mm->arg_start) ?
			       0 :
			       size;
	bpf_ringbuf_submit(record, ring_wakeup_flag());
}

/* An exec renames the task at its point of no return, which is where perf's records begin too. */
SEC("tp_btf/task_rename")
int on_rename(uint64_t *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct thread_account *account = bpf_task_storage_get(&accounts, task, NULL, 0);
	/* Once the new program is mapped, the recorder may already have set its frame program. */
	if (account && BPF_CORE_READ_BITFIELD_PROBED(task, in_execve))
		frames_forget(account->pid);
	if (!account || !account->awaits_exec)
		return 0;
	account_open(account, task, bpf_ktime_get_ns());
	account_announce(RECORD_LAUNCHED, account, task, (const char *)arguments[1], NULL);
	account->watched = true;
	return 0;
}

SEC("tp_btf/sched_process_exec")
int on_exec(uint64_t *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct thread_account *account = account_find(task);
	bool adopts = !account && settings.scope == SCOPE_CGROUP && task_is_wanted(task);
	if (adopts)
		account = account_create(task);
	if (!account)
		return 0;

	uint64_t now_ns = bpf_ktime_get_ns();
	/* A thread other than the first takes over the first one's id. */
	if (!adopts && account->tid != account->pid)
		account_close(account, task, now_ns);
	if (!account->watched) {
		account_open(account, task, now_ns);
		if (adopts)
			account_announce(RECORD_ADOPTED, account, task, task->comm, NULL);
		account->watched = true;
	}
	account->stack_top = account->stack_floor = 0;
	record_command(task, account, now_ns);
	mappings_wake_reader(account);
	return 0;
}

/* With waits, on_switch() sees the rest of the exit too. */
SEC("tp_btf/sched_process_exit")
int on_exit_begin(uint64_t *arguments)
{
	struct task_struct *task = (struct task_struct *)arguments[0];
	struct thread_account *account = account_find(task);
	if (account && settings.waits)
		readers_check(account, bpf_ktime_get_ns(), true);
	else if (account)
		account_close(account, task, bpf_ktime_get_ns());
	return 0;
}

/* Idle CPUs belong to no account. Nothing is ever written to this one. */
struct thread_account idle_account;

SEC("perf_event")
int on_sample(struct bpf_perf_event_data *ctx)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_account *account = account_find(task);
	if (settings.scope == SCOPE_EVERYTHING && !task->pid)
		account = &idle_account;
	else if (account && settings.waits)
		readers_check(account, bpf_ktime_get_ns(), false);
	if (!account)
		return 0;

	struct stack_record record;
	__builtin_memset(&record, 0, sizeof(record));
	record.head = record_head_for(RECORD_SAMPLE, account, bpf_ktime_get_ns());
	record.sample.period = ctx->sample_period;
	record.sample.event = bpf_get_attach_cookie(ctx);
	record.sample.in_kernel = (int64_t)READ_ONCE(ctx->saved[SAVED_PC]) < 0;
	record.sample.kernel_lock = record.sample.in_kernel ? account->kernel_lock : 0;
	stack_record_write(ctx, task, account, &record, FROM_SAMPLE);
	return 0;
}

static __always_inline uint64_t task_run_delay_ns(const struct task_struct *task)
{
	return bpf_core_field_exists(task->sched_info) ? task->sched_info.run_delay : 0;
}

/*
 * The kernel may skip a program, and the last wake-up that was seen may have ended no sleep. A
 * true one can come a moment before the thread has left its CPU.
 */
static __always_inline bool wake_was_missed(const struct thread_account *account)
{
	return account->notes.task_state != TASK_RUNNING &&
	       account->woken_ns + EARLY_WAKE_NS < account->since_ns;
}

static __always_inline void switch_out(struct thread_account *account, struct task_struct *task,
				       bool preempted, uint64_t now_ns)
{
	/* The parent has been told, and what little is left to do may never be seen. */
	if (task->exit_state) {
		account_close(account, task, now_ns);
		return;
	}
	account->version++;
	compiler_barrier();
	if (now_ns > account->since_ns)
		account->totals.running_ns += now_ns - account->since_ns;
	account->totals.switches++;
	account->since_ns = now_ns;
	account->off_cpu = true;
	account->run_delay_ns = task_run_delay_ns(task);
	account->notes.task_state = preempted ? TASK_RUNNING : task->__state;
	compiler_barrier();
	account->version++;
	readers_check(account, now_ns, false);
	wait_note_start(account, task, now_ns, FROM_TRACEPOINT);
}

static __always_inline void switch_in(struct thread_account *account, uint64_t now_ns)
{
	uint64_t began_ns = account->since_ns < now_ns ? account->since_ns : now_ns;
	uint64_t woken_ns = account_woken_ns(account, began_ns, now_ns);
	account->version++;
	compiler_barrier();
	account->totals.runnable_ns += now_ns - woken_ns;
	account->since_ns = now_ns;
	account->off_cpu = false;
	account->woken_ns = 0;
	compiler_barrier();
	account->version++;
	lock_note_resume(account, woken_ns, now_ns);

	uint64_t length_ns = now_ns - began_ns;
	uint64_t busy_ns = wait_busy_ns(account, began_ns);
	if (account->notes.task_state != TASK_RUNNING)
		account->resumed_ns = now_ns;
	bool is_certain = wait_is_certain(account, began_ns, busy_ns);
	uint64_t weight_ns = is_certain ? length_ns : wait_draw_weight_ns(length_ns, now_ns);
	account->keep_wait = weight_ns;
	if (weight_ns)
		account->kept =
			(struct wait_times){ began_ns, woken_ns, now_ns, weight_ns, busy_ns };
}

SEC("tp_btf/sched_switch")
int on_switch(uint64_t *arguments)
{
	struct task_struct *previous = (struct task_struct *)arguments[1];
	struct thread_account *leaving = account_find(previous);
	struct thread_account *coming = account_find((struct task_struct *)arguments[2]);
	if (!leaving && !coming)
		return 0;
	uint64_t now_ns = bpf_ktime_get_ns();
	if (leaving)
		switch_out(leaving, previous, (uint8_t)arguments[0], now_ns);
	cpu_note_running(coming);
	/* The scheduler is yet to count the time in the run queue that will then have to tell. */
	if (coming && !wake_was_missed(coming))
		switch_in(coming, now_ns);
	return 0;
}

/*
 * Interrupts run on a stack of their own, except that x86 stays on the task's for one that comes
 * in user mode. That looks like a fault, which wakes others only as it exits, stops or drops a
 * lock. The preempt count would tell for certain, but it is out of reach on x86 and its layout
 * changes.
 */
static __always_inline bool is_in_interrupt(const void *on_stack, struct task_struct *current,
					    const struct thread_account *woken)
{
	const uint64_t *saved = task_saved_registers(current);
	if (!current->pid || on_stack < current->stack || on_stack > (const void *)saved)
		return true;
	return SAVED_REGS_X86 && saved_syscall(saved) < 0 && !woken->kernel_lock &&
	       !(current->__state & TASK_STOPPED_OR_TRACED) &&
	       !(current->flags & (PF_KTHREAD | PF_IO_WORKER | PF_EXITING));
}

SEC("tp_btf/sched_waking")
int on_waking(uint64_t *arguments)
{
	struct thread_account *account = account_find((struct task_struct *)arguments[0]);
	if (!account)
		return 0;
	struct task_struct *current = bpf_get_current_task_btf();
	struct thread_account *waker = account_find(current);
	account->woken_ns = bpf_ktime_get_ns();
	account->notes.waker_is_known = true;
	account->notes.waker_tid = waker ? waker->tid : 0;
	account->notes.waker_pid = waker ? waker->pid : 0;
	account->notes.waker_syscall = waker ? saved_syscall(task_saved_registers(current)) : -1;
	account->notes.woken_by_interrupt = is_in_interrupt(arguments, current, account);
	if (account->notes.woken_by_interrupt || !waker)
		return 0;
	if (account->kernel_lock)
		kernel_lock_note_wake(account);
	else
		lock_note_wake(account, waker, account->woken_ns);
	return 0;
}

/* Runs in the thread that has come on the CPU, where its memory can be read. */
static __always_inline int record_kept_wait(void *ctx, enum hook_kind hook)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_account *account = account_find(task);
	if (!account)
		return 0;
	/* The kernel may skip a program. Unmended, the whole wait would then count as running. */
	if (account->off_cpu) {
		uint64_t now_ns = bpf_ktime_get_ns();
		if (wake_was_missed(account)) {
			account->woken_ns =
				now_ns - (task_run_delay_ns(task) - account->run_delay_ns);
			account->notes.waker_is_known = false;
		}
		switch_in(account, now_ns);
	}
	if (!account->keep_wait)
		return 0;
	account->keep_wait = false;
	if (settings.scope == SCOPE_CGROUP && !task_is_in_cgroup(task))
		return 0;

	struct stack_record record;
	__builtin_memset(&record, 0, sizeof(record));
	record.head = record_head_for(RECORD_WAIT, account, account->kept.ended_ns);
	record.wait.times = account->kept;
	bool is_certain = wait_is_certain(account, account->kept.began_ns, account->kept.busy_ns);
	bool is_excess = !is_certain && wait_budget_is_spent(record.head.time_ns);
	uint32_t holds =
		is_excess ? 0 :
			    lock_tell_holds(task, account, &record.head, &record.wait.times, hook);
	uint32_t bytes = wait_record_write(ctx, task, account, &record, hook);
	if (!is_certain && !is_excess)
		wait_charge(bytes, holds, record.head.time_ns);
	return 0;
}

SEC("tp_btf/sched_exit_tp")
int on_resume(void *ctx)
{
	return record_kept_wait(ctx, FROM_TRACEPOINT);
}

/*
 * Where there is no sched_exit_tp: on the return from finish_task_switch(). At its entry the run
 * queue is still locked, and every wake-up onto this CPU would spin while a large stack is copied.
 */
SEC("kretprobe")
int on_resume_kprobe(void *ctx)
{
	return record_kept_wait(ctx, FROM_KPROBE);
}

SEC("tp_btf/mm_filemap_fault")
int on_file_fault(uint64_t *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread_account *account = account_find(task);
	if (account) {
		account->fault_mapping = arguments[0];
		account->fault_pc = task_saved_registers(task)[SAVED_PC];
	}
	return 0;
}

/* Contention nests, as when a mutex takes its own spin lock. The outermost lock gets the time. */
SEC("tp_btf/contention_begin")
int on_contention_begin(uint64_t *arguments)
{
	struct thread_account *account = account_find(bpf_get_current_task_btf());
	if (account && !account->kernel_lock)
		account->kernel_lock = arguments[0];
	return 0;
}

SEC("tp_btf/contention_end")
int on_contention_end(uint64_t *arguments)
{
	struct thread_account *account = account_find(bpf_get_current_task_btf());
	if (account && account->kernel_lock == arguments[0])
		account->kernel_lock = 0;
	return 0;
}

static __always_inline void account_read_state(struct thread_account *account,
					       struct task_struct *task)
{
	uint32_t state = READ_ONCE(task->__state);
	account->off_cpu = !BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
	account->notes.task_state = state == TASK_WAKING ? TASK_RUNNING : state;
}

static __always_inline void sweep_adopt(struct task_struct *task)
{
	if (task->flags & PF_EXITING || !task_is_wanted(task))
		return;
	struct thread_account *account = account_create(task);
	if (!account)
		return;
	account_open(account, task, bpf_ktime_get_ns());
	/* C libraries put a thread's control block just above its stack. */
	if (account->tid != account->pid)
		account->stack_top = task_thread_pointer(task);
	account_read_state(account, task);
	if (account->off_cpu && task_has_user_state(task))
		wait_note_start(account, task, account->since_ns, FROM_SWEEP);
	account->run_delay_ns = task_run_delay_ns(task);
	account_announce(RECORD_ADOPTED, account, task, task->comm, NULL);
	account->watched = true;
	compiler_barrier();
	/* It may have switched, for the last time in a long while, before the hooks knew of it. */
	if (!READ_ONCE(account->version))
		account_read_state(account, task);
}

/* Tells of the wait that is going on, with its stack the first time. */
static __always_inline uint32_t sweep_wait(struct task_struct *task, struct thread_account *account,
					   uint64_t began_ns, uint64_t now_ns)
{
	uint64_t length_ns = now_ns - began_ns;
	bool told = account->swept_ns == began_ns;
	if (!told && length_ns < SWEEP_WAIT_NS && length_ns < wait_threshold_ns(now_ns))
		return 0;

	struct stack_record record;
	__builtin_memset(&record, 0, sizeof(record));
	record.head = record_head_for(RECORD_WAIT_SO_FAR, account, now_ns);
	record.wait.times =
		(struct wait_times){ began_ns, account_woken_ns(account, began_ns, now_ns), now_ns,
				     length_ns, wait_busy_ns(account, began_ns) };
	lock_tell_holds(task, account, &record.head, &record.wait.times, FROM_SWEEP);
	if (told) {
		ring_write(&record.head, offsetof(struct stack_record, stack));
		return 0;
	}
	account->swept_ns = began_ns;
	return wait_record_write(NULL, task, account, &record, FROM_SWEEP);
}

/* The hooks go on meanwhile, on other CPUs. A thread that is caught switching is read again. */
static __always_inline uint32_t sweep_thread(struct task_struct *task,
					     struct thread_account *account)
{
	for (int attempt = 0; attempt < 4; attempt++) {
		uint32_t version = READ_ONCE(account->version);
		compiler_barrier();
		uint64_t now_ns = bpf_ktime_get_ns();
		/* One sweep runs at a time, and its stack is full: 512 bytes with its callees. */
		static struct totals_record record;
		record = (struct totals_record){ record_head_for(RECORD_TOTALS, account, now_ns),
						 account_totals(account, task, now_ns) };
		uint64_t since_ns = account->since_ns;
		bool waits = settings.waits && account->off_cpu && since_ns < now_ns;
		compiler_barrier();
		if (version % 2 || version != READ_ONCE(account->version))
			continue;
		uint32_t bytes = waits ? sweep_wait(task, account, since_ns, now_ns) : 0;
		ring_write(&record.head, sizeof(record));
		return bytes;
	}
	return 0;
}

static __always_inline bool wait_needs_preview(const struct thread_account *account)
{
	return account->off_cpu && account->swept_ns != account->since_ns &&
	       account->since_ns + PREVIEW_WAIT_NS < bpf_ktime_get_ns() &&
	       bpf_map_lookup_elem(&frame_programs, &account->pid);
}

SEC("iter.s/task")
int sweep(struct bpf_iter__task *ctx)
{
	struct task_struct *task = ctx->task;
	if (!task)
		return 0;
	struct thread_account *account = account_find(task);
	if (!account) {
		if (settings.scope == SCOPE_LAUNCHED || !(sweep_duties & SWEEP_ADOPTS))
			return 0;
		sweep_adopt(task);
	} else if (sweep_duties & SWEEP_DROPS ||
		   (settings.scope == SCOPE_CGROUP && !task_is_in_cgroup(task))) {
		account_close(account, task, bpf_ktime_get_ns());
	} else if (sweep_duties & SWEEP_TELLS ||
		   (sweep_duties & SWEEP_PREVIEWS && wait_needs_preview(account))) {
		sweep_bytes += sweep_thread(task, account);
	}

	/* Output is what makes read(2) return, so that the reader can empty the ring. */
	sweep_bytes += 256;
	if (sweep_bytes >= SWEEP_BYTES_PER_TICK) {
		char ticks[64] = { 0 };
		uint64_t count = sweep_bytes / SWEEP_BYTES_PER_TICK;
		bpf_seq_write(ctx->meta->seq, ticks, count < sizeof(ticks) ? count : sizeof(ticks));
		sweep_bytes = 0;
	}
	return 0;
}
