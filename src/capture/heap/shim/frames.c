/* Runs the process's frame program (capture/frames/program.h) at each sample. */
#include <pthread.h>

#include "capture/heap/shim/shim.h"
#include "capture/heap/shim/system.h"

#define MACHINES 8
#define KNOWN_PAGES 16
/* From a reading to the time on its record, unless the thread is preempted. */
#define WRITING_NS 1000000

/* A child of a fork keeps it, as it keeps the addresses in it. */
static struct frame_program program;
static enum { PROGRAM_NONE, PROGRAM_COPYING, PROGRAM_READY } program_state;

/* They are too large for a thread's stack. */
static struct frame_machine machines[MACHINES];
static bool is_taken[MACHINES];
static uint64_t read_ns; /* when frames were last read */

static const struct heap_program_slot *find_slot(void)
{
	uint32_t pid = ring_pid();
	const struct heap_program_slot *slot = &shim.area->programs[pid % HEAP_PROGRAM_SLOTS];
	return __atomic_load_n(&slot->pid, __ATOMIC_ACQUIRE) == pid ? slot : NULL;
}

static bool has_program(void)
{
	if (__atomic_load_n(&program_state, __ATOMIC_ACQUIRE) == PROGRAM_READY)
		return true;
	const struct heap_program_slot *slot = find_slot();
	typeof(program_state) none = PROGRAM_NONE;
	if (!slot || !__atomic_compare_exchange_n(&program_state, &none, PROGRAM_COPYING, false,
						  __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
		return false;
	program = slot->program;
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	bool is_whole = find_slot();
	__atomic_store_n(&program_state, is_whole ? PROGRAM_READY : PROGRAM_NONE, __ATOMIC_RELEASE);
	return is_whole;
}

void frames_await_naming(void)
{
	ring_await_reader(LOAD(read_ns));
}

static bool is_readable(uintptr_t address, uintptr_t known[KNOWN_PAGES])
{
	uintptr_t *page = &known[address / PAGE_BYTES % KNOWN_PAGES];
	if (*page != (address | (PAGE_BYTES - 1)) && !page_is_readable(address))
		return false;
	*page = address | (PAGE_BYTES - 1);
	return true;
}

static uint64_t load(uintptr_t address, size_t size, uintptr_t known[KNOWN_PAGES])
{
	uint64_t value = 0;
	if (size > sizeof(value) || !is_readable(address, known) ||
	    !is_readable(address + size - 1, known))
		return 0;
	while (size--)
		value = value << 8 | ((const volatile uint8_t *)address)[size];
	return value;
}

static void run(struct frame_machine *machine)
{
	uintptr_t known[KNOWN_PAGES] = { 0 };
	frame_machine_start(machine, (uintptr_t)pthread_self(), ring_tid(),
			    shim_thread.frames_kept);
	for (int step = 0; step < FRAME_STEPS_MAX; step++) {
		const struct frame_instruction *instruction =
			frame_machine_fetch(machine, &program);
		if (!instruction)
			break;
		uint64_t address, loaded = 0;
		if (frame_machine_loads(machine, instruction, &address))
			loaded = load((uintptr_t)address, instruction->size, known);
		if (!frame_machine_execute(machine, instruction, loaded))
			break;
	}
	shim_thread.frames_kept = machine->registers[FRAME_KEPT];
}

struct frame_machine *frames_read(void)
{
	for (size_t i = 0; i < MACHINES && has_program(); i++) {
		if (!__atomic_exchange_n(&is_taken[i], true, __ATOMIC_ACQUIRE)) {
			run(&machines[i]);
			STORE(read_ns, shim_now_ns() + WRITING_NS);
			return &machines[i];
		}
	}
	return NULL;
}

void frames_release(struct frame_machine *machine)
{
	if (machine)
		__atomic_store_n(&is_taken[machine - machines], false, __ATOMIC_RELEASE);
}
