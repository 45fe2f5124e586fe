#include "capture/frames/reader.h"

#include <endian.h>
#include <sys/syscall.h>

#include "base/map.h"
#include "capture/procfs.h"

/* A system call costs more than copying this much, and frames tend to lie side by side. */
#define LINE_SIZE 1024
#define LINE_COUNT 16
#define THREADS_KEPT_MAX 4096

struct line {
	uint64_t number; /* its address divided by LINE_SIZE, plus 1; or 0 */
	uint8_t bytes[LINE_SIZE];
};

DEFINE_MAP(kept_map, uint32_t, uint64_t);

struct frame_reader {
	struct frame_programs *programs;
	struct kept_map kept; /* by tid */
	uint32_t tid;
	struct line lines[LINE_COUNT];
	struct frame_machine machine;
};

struct frame_reader *frame_reader_create(struct frame_programs *programs)
{
	struct frame_reader *reader = NEW(struct frame_reader);
	reader->programs = programs;
	return reader;
}

void frame_reader_destroy(struct frame_reader *reader)
{
	if (reader)
		kept_map_deinit(&reader->kept);
	free(reader);
}

void frame_machine_run(struct frame_machine *machine, const struct frame_program *program,
		       uint64_t (*load)(void *context, uint64_t address, size_t size),
		       void *context)
{
	for (int step = 0; step < FRAME_STEPS_MAX; step++) {
		const struct frame_instruction *instruction = frame_machine_fetch(machine, program);
		uint64_t address, loaded = 0;
		if (!instruction)
			return;
		if (frame_machine_loads(machine, instruction, &address))
			loaded = load(context, address, MIN(instruction->size, sizeof(loaded)));
		if (!frame_machine_execute(machine, instruction, loaded))
			return;
	}
}

static uint64_t load(void *context, uint64_t address, size_t size)
{
	struct frame_reader *reader = context;
	uint64_t value = 0, number = address / LINE_SIZE + 1;
	size_t offset = address % LINE_SIZE;
	if (offset + size > LINE_SIZE)
		return procfs_read_memory(reader->tid, address, size, &value) == size ?
			       le64toh(value) :
			       0;
	struct line *line = &reader->lines[number % LINE_COUNT];
	if (line->number != number &&
	    procfs_read_memory(reader->tid, address - offset, LINE_SIZE, line->bytes) != LINE_SIZE)
		return 0;
	line->number = number;
	memcpy(&value, line->bytes + offset, size);
	return le64toh(value);
}

/* glibc gives the kernel an address within each thread's `struct pthread`. musl does not. */
static uint64_t address_near_pthread(uint32_t tid)
{
	void *head = NULL;
	size_t size;
	return syscall(SYS_get_robust_list, tid, &head, &size) == 0 ? (uintptr_t)head : 0;
}

void frame_reader_read(struct frame_reader *reader, uint32_t pid, uint32_t tid,
		       struct raw_stack *stack)
{
	struct frame_program program;
	if (!reader->programs || !frame_programs_get(reader->programs, pid, &program))
		return;
	if (kept_map_count(&reader->kept) > THREADS_KEPT_MAX)
		kept_map_clear(&reader->kept);
	uint64_t *kept = kept_map_insert(&reader->kept, tid, NULL);
	reader->tid = tid;
	for (size_t i = 0; i < LINE_COUNT; i++)
		reader->lines[i].number = 0;

	struct frame_machine *machine = &reader->machine;
	frame_machine_start(machine, address_near_pthread(tid), tid, *kept);
	frame_machine_run(machine, &program, load, reader);
	*kept = machine->registers[FRAME_KEPT];
	stack->reading = machine->words;
	stack->reading_count = (uint32_t)machine->count;
}
