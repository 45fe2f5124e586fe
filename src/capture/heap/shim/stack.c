/* Copies the calling thread's registers and stack into a record, for the recorder to unwind. */
#include <errno.h>
#include <sys/uio.h>

#include "capture/heap/shim/shim.h"
#include "capture/heap/shim/system.h"

/* A stack pointer that is further than this from the thread's stack is on another. */
#define OWN_STACK_REACH (64U << 20)
/* Nothing says where a coroutine's stack or a signal stack ends. */
#define OTHER_STACK_BYTES (32U << 10)
#define KERNEL_SIGSET_BYTES 8

/* The kernel reads the signal set before it finds that there is no such operation. */
bool page_is_readable(uintptr_t address)
{
	uintptr_t page = address & -PAGE_BYTES;
	return page && SYSTEM_CALL(SYS_rt_sigprocmask, -1, page, 0, KERNEL_SIGSET_BYTES) == -EINVAL;
}

/*
 * The bytes from `sp` to the top of the thread's own stack; 0 if it is on another. It is a guess: a
 * coroutine's stack may adjoin the thread's, and what lies between them may be unmapped later.
 */
static size_t own_stack_size(uintptr_t sp)
{
	struct shim_thread *thread = &shim_thread;
	/* glibc and musl both keep a new thread's variables just above its stack. */
	uintptr_t top = thread == shim.main_thread ? shim.main_stack_top : (uintptr_t)thread;
	uintptr_t low = thread->stack_low ?: top;
	if (sp >= top || sp < thread->stack_floor || (sp < low && low - sp > OWN_STACK_REACH))
		return 0;
	for (uintptr_t page = (sp | (PAGE_BYTES - 1)) + 1; page < low; page += PAGE_BYTES) {
		if (!page_is_readable(page)) {
			thread->stack_floor = page;
			return 0;
		}
	}
	thread->stack_low = sp < low ? sp : low;
	return top - sp;
}

/* Not memcpy(), which a sanitizer in the program would check. */
static void copy_words(void *to, const void *from, size_t size)
{
	typedef uintptr_t __attribute__((may_alias)) word;
	for (size_t i = 0; i < size / sizeof(word); i++)
		((word *)to)[i] = ((const word *)from)[i];
}

/* Through the kernel, which stops at the first page that is not there. Returns what it got. */
static size_t copy_stack(void *to, uintptr_t sp, size_t size, bool is_own)
{
	struct iovec local = { to, size }, remote = { (void *)sp, size };
	long got = SYSTEM_CALL(SYS_process_vm_readv, ring_tid(), &local, 1, &remote, 1);
	if (got > 0 || !is_own)
		return got > 0 ? (size_t)got : 0;
	/* Some containers and emulators refuse that call. */
	size_t done = 0;
	while (done < size && page_is_readable(sp + done)) {
		size_t part = PAGE_BYTES - (sp + done) % PAGE_BYTES;
		part = part < size - done ? part : size - done;
		copy_words((uint8_t *)to + done, (const void *)(sp + done), part);
		done += part;
	}
	return done;
}

/* Those that a call preserves, as they are at one instruction. Returns the stack pointer. */
INLINE uintptr_t read_registers(struct registers *out)
{
	uintptr_t saved[13] = { 0 }, pc;
#if defined(__x86_64__)
	static const uint8_t numbers[] = { 7, 3, 6, 12, 13, 14, 15 };
	__asm__ volatile("mov %%rsp, (%1); mov %%rbx, 8(%1); mov %%rbp, 16(%1); mov %%r12, 24(%1);"
			 "mov %%r13, 32(%1); mov %%r14, 40(%1); mov %%r15, 48(%1);"
			 "1: lea 1b(%%rip), %0"
			 : "=&a"(pc)
			 : "d"(saved)
			 : "memory");
#elif defined(__aarch64__)
	static const uint8_t numbers[] = { 31, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30 };
	__asm__ volatile("mov %0, sp; stp %0, x19, [%1]; stp x20, x21, [%1, 16];"
			 "stp x22, x23, [%1, 32]; stp x24, x25, [%1, 48]; stp x26, x27, [%1, 64];"
			 "stp x28, x29, [%1, 80]; str x30, [%1, 96]; adr %0, ."
			 : "=&r"(pc)
			 : "r"(saved)
			 : "memory");
#else
	static const uint8_t numbers[] = { 13, 4, 5, 6, 7, 8, 9, 10, 11, 14 };
	__asm__ volatile(
		"mov %0, sp; str %0, [%1]; add %0, %1, #4; stm %0, {r4-r11, lr}; mov %0, pc"
		: "=&r"(pc)
		: "r"(saved)
		: "memory");
	pc -= 8; /* it reads two instructions ahead */
#endif
	out->arch = ARCH_HOST;
	out->pc = pc;
	for (size_t i = 0; i < sizeof(numbers); i++)
		registers_set(out, numbers[i], saved[i]);
	return saved[0];
}

__attribute__((noinline)) bool stack_write_record(enum heap_record_kind kind,
						  const struct heap_block_record *block)
{
	struct registers registers = { 0 };
	uintptr_t sp = read_registers(&registers);
	size_t own_size = own_stack_size(sp), limit = LOAD(shim.area->stack_limit);
	size_t stack_size = own_size ?: OTHER_STACK_BYTES;
	stack_size = (stack_size < limit ? stack_size : limit) & -sizeof(uintptr_t);
	struct frame_machine *frames = frames_read();
	size_t words_size = frames ? (size_t)frames->count * sizeof(uint64_t) : 0;

	struct heap_block_record *record =
		ring_reserve(sizeof(*record) + words_size + stack_size, ROOM_FOR_STACKS);
	if (record) {
		uint8_t *words = (uint8_t *)(record + 1), *stack = words + words_size;
		if (frames)
			copy_words(words, frames->words, words_size);
		stack_size = copy_stack(stack, sp, stack_size, own_size);
		record->registers = registers;
		record->word_count = (uint32_t)(words_size / sizeof(uint64_t));
		record->stack_size = (uint32_t)stack_size;
	}
	frames_release(frames);
	record = record ?: ring_reserve(sizeof(*record), ROOM_FOR_BLOCKS);
	if (!record)
		return false;
	record->id = block->id;
	record->size = block->size;
	record->weight = block->weight;
	record->old_id = block->old_id;
	record->old_size = block->old_size;
	ring_commit(&record->head, kind);
	return true;
}
