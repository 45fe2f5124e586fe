/* Records with stacks, which are copied straight into the ring. */
#ifndef CAPTURE_BPF_KERNEL_STACK_H
#define CAPTURE_BPF_KERNEL_STACK_H

#include "capture/bpf/kernel/frames.h"

/*
 * The verifier wants pieces of a fixed size. Aligned ones never cross a page, and the room for the
 * kernel's chain, which is filled last, lets the final piece be as long as the others.
 */
#define PIECE_BYTES CHAIN_BYTES
/* A stack whose top is unknown, and any stack while the ring is nearly full. */
#define SHORT_STACK_BYTES (32 * 1024)
#define MIN_PAGE_BYTES 4096
#define MAX_SYSTEM_FRAMES 16
#define MAX_GOROUTINE_STACK (1 << 20)

struct mapping {
	uint64_t start, end;
};

static __always_inline bool mapping_holds(struct mapping mapping, uint64_t address)
{
	return mapping.start <= address && address < mapping.end;
}

static long note_mapping(struct task_struct *task, struct vm_area_struct *area, struct mapping *out)
{
	*out = (struct mapping){ area->vm_start, area->vm_end };
	return 0;
}

/* Go keeps the goroutine in a register, and that begins with the bounds of its stack. */
static __always_inline uint64_t goroutine_stack_top(const uint64_t *saved, uint64_t sp)
{
	struct mapping stack;
	if (bpf_probe_read_user(&stack, sizeof(stack), (void *)saved[SAVED_GOROUTINE]))
		return 0;
	uint64_t size = stack.end - stack.start;
	return mapping_holds(stack, sp) && !(size & (size - 1)) ? stack.end : 0;
}

static __always_inline uint64_t piece_below(uint64_t address)
{
	return (address / PIECE_BYTES - 1) * PIECE_BYTES;
}

/*
 * Go's runtime does much of its work on the thread's system stack, and the goroutine that it left
 * may have run on by the time that we unwind. Returns where to copy from that one's stack, or 0.
 */
static __always_inline uint64_t goroutine_left_at(const uint64_t *saved, uint64_t sp)
{
	struct {
		struct mapping stack;
		uint64_t unused[4];
		uint64_t thread; /* which begins with a pointer to its system goroutine */
	} goroutine;
	uint64_t address = saved[SAVED_GOROUTINE], system = 0, frame = saved[SAVED_FRAME_POINTER];
	/* In other programs the register holds anything, and a read that faults is slow. */
	if (address < 1 << 20 || address >> 48 || address % 8 ||
	    bpf_probe_read_user(&goroutine, sizeof(goroutine), (void *)address))
		return 0;
	/* In C code that Go called, both registers may still be the goroutine's. */
	if (!mapping_holds(goroutine.stack, sp))
		return goroutine.stack.end - goroutine.stack.start <= MAX_GOROUTINE_STACK &&
				       mapping_holds(goroutine.stack, frame) ?
			       piece_below(frame) :
			       0;
	if (bpf_probe_read_user(&system, sizeof(system), (void *)goroutine.thread) ||
	    system != address)
		return 0;
	for (int i = 0; i < MAX_SYSTEM_FRAMES && frame; i++) {
		if (!mapping_holds(goroutine.stack, frame))
			return piece_below(frame);
		bpf_probe_read_user(&frame, sizeof(frame), (void *)frame);
	}
	return 0;
}

static __always_inline void other_stack_copy(struct bpf_dynptr *record, uint32_t offset,
					     uint64_t address)
{
	for (uint32_t done = 0; done < OTHER_STACK_BYTES; done += PIECE_BYTES) {
		void *piece = bpf_dynptr_data(record, offset + done, PIECE_BYTES);
		if (piece)
			bpf_probe_read_user(piece, PIECE_BYTES, (void *)(address + done));
	}
}

/* A first frame may read just above the stack pointer that it was started with. */
static __always_inline uint64_t own_stack_top(struct task_struct *task,
					      struct thread_account *account)
{
	return (account->stack_top ?: task->mm->start_stack) + 64;
}

/*
 * After a huge frame, or a call onto another stack, a copy of `size` bytes ends short of the
 * thread's first frames. Returns where to copy those from, or 0.
 */
static __always_inline uint64_t first_frames_at(struct task_struct *task,
						struct thread_account *account, uint64_t sp,
						uint64_t size)
{
	uint64_t top = own_stack_top(task, account);
	bool may_be_cut = size >= SHORT_STACK_BYTES || sp - task->sas_ss_sp < task->sas_ss_size;
	if (!may_be_cut || top - sp < size + 8)
		return 0;
	return (top / PIECE_BYTES + 1) * PIECE_BYTES - OTHER_STACK_BYTES;
}

/* Where the live bytes end, for whichever stack the thread is on. */
static __always_inline uint64_t stack_find_top(struct task_struct *task,
					       struct thread_account *account, uint64_t sp,
					       enum hook_kind hook)
{
	if (sp - task->sas_ss_sp < task->sas_ss_size)
		return task->sas_ss_sp + task->sas_ss_size;

	uint64_t top = own_stack_top(task, account);
	bool above_floor = account->stack_floor && sp >= account->stack_floor;
	if (sp < top && (top - sp <= SHORT_STACK_BYTES || above_floor))
		return top;

	uint64_t go_top =
		hook == FROM_SWEEP ? 0 : goroutine_stack_top(task_saved_registers(task), sp);
	if (go_top)
		return go_top;

	/* Deep in its own stack, or on a coroutine's. The lookup fails while mappings change. */
	struct mapping mapping = { 0 };
	if (bpf_find_vma(task, sp, note_mapping, &mapping, 0))
		return sp < top && top - sp <= settings.stack_limit ? top : sp + SHORT_STACK_BYTES;
	if (sp < top && top - 64 <= mapping.end) {
		account->stack_floor = mapping.start;
		return top;
	}
	return mapping.end - sp < SHORT_STACK_BYTES ? mapping.end : sp + SHORT_STACK_BYTES;
}

/*
 * A count that only grows has a new lower bound in each round of a loop. The verifier of Linux 6.18
 * then follows every round, and runs out of instructions. Adding this makes it forget the bound.
 */
static volatile uint64_t opaque_zero;

struct stack_writer {
	struct bpf_dynptr *record;
	struct task_struct *task;
	uint64_t sp;
	uint64_t size, done;
	uint64_t absent_page;
};

static __always_inline long stack_copy_piece(struct stack_writer *writer, enum hook_kind hook)
{
	uint64_t address = writer->sp + writer->done;
	uint64_t size = PIECE_BYTES - address % PIECE_BYTES;
	if (size > writer->size - writer->done)
		size = writer->size - writer->done;
	void *piece =
		bpf_dynptr_data(writer->record, USER_STACK_OFFSET + writer->done, PIECE_BYTES);
	barrier_var(size);
	if (!piece || size > PIECE_BYTES)
		return 1;

	/*
	 * A page that was never touched holds zeros, and that is what a failed read leaves. One
	 * fault for each such page is enough: an address in the kernel is refused without any.
	 */
	uint64_t page = address / MIN_PAGE_BYTES;
	const void *from = (void *)(page == writer->absent_page ? UINT64_MAX : address);
	if (!user_memory_read(piece, size, from, writer->task, hook))
		writer->absent_page = page;
	writer->done += size + opaque_zero;
	return writer->done >= writer->size;
}

static long copy_own_piece(uint32_t index, struct stack_writer *writer)
{
	return stack_copy_piece(writer, FROM_SAMPLE);
}

static long copy_other_piece(uint32_t index, struct stack_writer *writer)
{
	return stack_copy_piece(writer, FROM_SWEEP);
}

static __always_inline uint32_t stack_user_room(struct task_struct *task,
						struct thread_account *account,
						const struct stack_head *stack, uint64_t sp,
						enum hook_kind hook)
{
	if (!stack->has_user || settings.stack_mode == STACK_MODE_NONE)
		return 0;
	if (stack->user_is_chain)
		return CHAIN_BYTES;
	uint64_t size = stack_find_top(task, account, sp, hook) - sp;
	if (size > settings.stack_limit)
		size = settings.stack_limit;
	if (size > SHORT_STACK_BYTES && ring_is_fuller_than(6))
		size = SHORT_STACK_BYTES;
	return size & ~7U;
}

static __always_inline uint32_t stack_copy_user(void *ctx, struct bpf_dynptr *record,
						struct task_struct *task,
						const struct stack_head *stack, uint64_t sp,
						enum hook_kind hook)
{
	if (!stack->user_room)
		return 0;
	if (hook != FROM_SWEEP && settings.stack_mode == STACK_MODE_CHAIN) {
		void *chain = bpf_dynptr_data(record, USER_STACK_OFFSET, CHAIN_BYTES);
		long size = chain ? bpf_get_stack(ctx, chain, CHAIN_BYTES, BPF_F_USER_STACK) : 0;
		return size > 0 ? size : 0;
	}
	struct stack_writer writer = { record, task, sp, stack->user_room };
	bpf_loop(stack->user_room / PIECE_BYTES + 2,
		 hook == FROM_SWEEP ? copy_other_piece : copy_own_piece, &writer, 0);
	return writer.done;
}

static __always_inline uint32_t stack_copy_kernel(void *ctx, struct bpf_dynptr *record,
						  struct task_struct *task, uint32_t offset,
						  enum hook_kind hook)
{
	/* A tracepoint's chain begins with this program and bpf_trace_run1(). */
	uint64_t skipped = hook == FROM_TRACEPOINT ? 2 : 0;
	void *chain = bpf_dynptr_data(record, offset, CHAIN_BYTES);
	if (!chain)
		return 0;
	long size = hook == FROM_SWEEP ? bpf_get_task_stack(task, chain, CHAIN_BYTES, 0) :
					 bpf_get_stack(ctx, chain, CHAIN_BYTES, skipped);
	return size > 0 ? size : 0;
}

/*
 * Writes `fixed` with the task's registers and stacks. Returns the bytes written,
 * or 0. A sweep's record is dropped if the thread got on a CPU meanwhile.
 */
static __always_inline uint32_t stack_record_write(void *ctx, struct task_struct *task,
						   struct thread_account *account,
						   struct stack_record *fixed, enum hook_kind hook)
{
	struct stack_head *stack = &fixed->stack;
	stack->user_is_chain = hook != FROM_SWEEP && settings.stack_mode == STACK_MODE_CHAIN;
	stack->has_user = task_has_user_state(task);
	uint64_t sp = saved_stack_pointer(task_saved_registers(task));
	stack->user_room = stack_user_room(task, account, stack, sp, hook);
	uint32_t chain_offset = USER_STACK_OFFSET + stack->user_room;
	if (hook == FROM_SAMPLE && stack->user_room && !stack->user_is_chain)
		stack->other_address = goroutine_left_at(task_saved_registers(task), sp);
	if (hook != FROM_SWEEP && stack->user_room && !stack->user_is_chain &&
	    !stack->other_address)
		stack->other_address = first_frames_at(task, account, sp, stack->user_room);
	uint32_t size = chain_offset + CHAIN_BYTES + (stack->other_address ? OTHER_STACK_BYTES : 0);
	uint32_t reading_offset = size;
	struct frame_machine *machine = stack->user_room ? frames_read(task, account, hook) : NULL;
	if (machine)
		stack->reading_count = machine->count;
	size += stack->reading_count * sizeof(uint64_t);

	struct bpf_dynptr record;
	if (bpf_ringbuf_reserve_dynptr(&ring, size, 0, &record)) {
		bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
		ring_count_loss(fixed->head.kind);
		return 0;
	}
	void *saved = bpf_dynptr_data(&record, sizeof(*fixed), SAVED_BYTES);
	if (saved)
		bpf_probe_read_kernel(saved, SAVED_BYTES, task_saved_registers(task));
	stack->user_size = stack_copy_user(ctx, &record, task, stack, sp, hook);
	if (hook != FROM_SAMPLE || fixed->sample.in_kernel)
		stack->kernel_size = stack_copy_kernel(ctx, &record, task, chain_offset, hook);
	if (hook != FROM_SWEEP && stack->other_address)
		other_stack_copy(&record, chain_offset + CHAIN_BYTES, stack->other_address);
	uint64_t reading_size = READ_ONCE(stack->reading_count) * sizeof(uint64_t);
	barrier_var(reading_size);
	if (machine && reading_size <= sizeof(machine->words))
		bpf_dynptr_write(&record, reading_offset, machine->words, reading_size, 0);
	bpf_dynptr_write(&record, 0, fixed, sizeof(*fixed), 0);

	if (hook == FROM_SWEEP && READ_ONCE(account->since_ns) != fixed->wait.times.began_ns) {
		bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
		return 0;
	}
	bpf_ringbuf_submit_dynptr(&record, ring_wakeup_flag());
	return size;
}

#endif
