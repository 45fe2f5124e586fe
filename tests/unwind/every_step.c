/*
 * every_step ROOT PROGRAM [ARGUMENT...]: unwinds a program at each instruction of its life, and
 * compares that with the calls that it was seen to make.
 *
 * Each line of the output has a count of instructions, what the unwinder was given, a verdict and,
 * unless that is "right", the file and address of the last true frame. A "sampled" thread comes
 * with all its registers; one that is "blocked" in a system call, or has "faulted" anywhere, with
 * its pc and stack pointer.
 *
 * A "short" stack says that it ended early, and what it has is true. A "vague" one has, for a
 * caller that was in the link register, the function that the frame above it called, or the
 * mark of a gap. Any other is "wrong".
 *
 * The program must keep to one thread and one stack, and not call longjmp().
 */
#include <err.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "emulator.h"
#include "record/object.h"
#include "unwind/code.h"
#include "unwind/table.h"

#define MAX_STEPS 300000
#define MAX_DEPTH 256
#define PAGE 4096

struct call {
	uint64_t return_address, target;
	uint64_t stack_pointer; /* the caller's */
	bool interrupted; /* by a signal */
	uint32_t number;
};

struct region {
	struct unwind_code code;
	const char *name;
};

struct subject {
	struct emulator emulator;
	const struct arch_info *info;
	int root_fd;
	VECTOR(struct region) regions;
	VECTOR(struct call) calls;
	uint32_t steps;
	struct index_map last_runs; /* by address: the number of the call in which it last ran */
	struct string_table outcomes;
	VECTOR(uint64_t) counts;
};

static struct binary *open_binary(const char *path)
{
	AUTO(fd_close) int fd = open(path, O_RDONLY);
	struct binary *binary;
	return fd < 0 || error_discard(binary_open(fd, path, &binary)) ? NULL : binary;
}

static void add_file(struct subject *subject, const char *path, uint64_t pc, uint64_t offset)
{
	struct binary *binary = open_binary(path);
	if (!binary)
		return;
	vector_for_each(segment, &binary->segments) {
		uint64_t into = offset - segment->file_offset, start = pc - into;
		if (!segment->executable || into >= segment->file_size)
			continue;
		struct object object = { .path = binary->name,
					 .binary = binary,
					 .root_fd = subject->root_fd };
		vector_push(&subject->regions,
			    { { UNWIND_CODE_FILE, start, start + segment->file_size,
				start - segment->address, object_unwind_table(&object) },
			      path_base_name(binary->name) });
		return;
	}
	binary_destroy(binary);
}

/* The emulator maps the program's code as data, which procfs_read_maps() leaves out. */
static void add_file_at(struct subject *subject, uint64_t pc)
{
	char line[PAGE];
	snprintf(line, sizeof(line), "/proc/%d/maps", subject->emulator.pid);
	FILE *maps = fopen(line, "r");
	if (!maps)
		err(1, "%s", line);
	uint64_t address = subject->emulator.base + pc;
	while (fgets(line, sizeof(line), maps)) {
		char *rest, *path = strchr(line, '/');
		uint64_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, &rest, 16);
		uint64_t offset = strtoull(rest + strlen(" r--p"), NULL, 16);
		if (path && address >= start && address < end)
			add_file(subject, text_trim(path), pc, offset + address - start);
	}
	fclose(maps);
}

static const struct region *known_region(const struct subject *subject, uint64_t pc)
{
	vector_for_each(region, &subject->regions)
		if (pc >= region->code.start && pc < region->code.end)
			return region;
	return NULL;
}

/* For code that does run. A page without a file holds the signal trampoline, as a vdso would. */
static const struct region *running_region(struct subject *subject, uint64_t pc)
{
	if (!known_region(subject, pc))
		add_file_at(subject, pc);
	if (!known_region(subject, pc)) {
		uint64_t start = pc - pc % PAGE;
		uint8_t *bytes = mem_alloc(PAGE, 1);
		struct unwind_sections sections = {
			.arch = subject->emulator.registers.arch,
			.code = { { bytes,
				    emulator_read(&subject->emulator, start, PAGE, bytes) } },
		};
		vector_push(&subject->regions, { { UNWIND_CODE_FILE, start, start + PAGE, start,
						   unwind_table_create(&sections) },
						 "[trampoline]" });
	}
	return known_region(subject, pc);
}

static void find_code(void *context, uint64_t pc, struct unwind_code *out)
{
	const struct region *region = known_region(context, pc);
	if (region)
		*out = region->code;
}

static size_t read_memory(void *context, uint64_t address, size_t size, void *out)
{
	const struct subject *subject = context;
	return emulator_read(&subject->emulator, address, size, out);
}

static uint64_t stack_pointer_of(const struct registers *registers)
{
	return registers->values[arch_info(registers->arch)->stack_pointer];
}

/* Where a function that was entered just now returns to. */
static struct call entered_call(const struct subject *subject)
{
	const struct registers *now = &subject->emulator.registers;
	struct call call = { .target = code_address(now->arch, now->pc),
			     .stack_pointer = stack_pointer_of(now),
			     .number = subject->steps };
	if (subject->info->link_register != REGISTER_NONE) {
		call.return_address =
			code_address(now->arch, now->values[subject->info->link_register]);
		return call;
	}
	call.stack_pointer += emulator_read(&subject->emulator, call.stack_pointer,
					    subject->info->word_size, &call.return_address);
	return call;
}

/* A step over a system call, such as sigreturn(2), takes in the next instruction too. */
static bool has_returned(const struct call *call, const struct registers *now)
{
	return stack_pointer_of(now) >= call->stack_pointer &&
	       (call->interrupted || code_address(now->arch, now->pc) == call->return_address);
}

/* Keeps `calls` true, without any help from the unwinder. */
static void follow_step(struct subject *subject, const struct emulator *before)
{
	const struct registers *now = &subject->emulator.registers;
	uint64_t pc = code_address(now->arch, now->pc);
	struct call from = { .return_address = code_address(now->arch, before->registers.pc),
			     .stack_pointer = stack_pointer_of(&before->registers),
			     .interrupted = true };
	struct call call = entered_call(subject);
	if (before->signal) {
		running_region(subject, call.return_address);
		vector_push(&subject->calls, from);
		vector_push(&subject->calls, call);
		return;
	}
	while (subject->calls.count && has_returned(vector_last(&subject->calls), now))
		subject->calls.count--;
	bool ran_on = pc - from.return_address <= call.return_address - from.return_address;
	uint64_t max_call_size = subject->info->link_register == REGISTER_NONE ? 8 : 4;
	if (call.stack_pointer == from.stack_pointer && !ran_on &&
	    call.return_address - from.return_address - 1 < max_call_size)
		vector_push(&subject->calls, call);
}

/* Whether the instruction at `pc` has run within this very call, and not in one that it made. */
static bool has_run(const struct subject *subject, const struct call *call, uint64_t pc)
{
	const uint32_t *number = index_map_find(&subject->last_runs, pc);
	return pc == call->target || (number && *number == call->number);
}

/* Sets `last_right` to the outermost frame up to which all is true. */
static const char *verdict(struct subject *subject, const struct unwind_thread *thread,
			   uint64_t *last_right)
{
	struct unwind_frame frames[MAX_DEPTH];
	size_t count, depth = subject->calls.count;
	bool whole = unwind_walk(&(struct unwind_space){ find_code, read_memory, subject }, thread,
				 frames, MAX_DEPTH, &count) == STACK_WHOLE;
	bool vague = false;
	*last_right = frames[0].pc;
	for (size_t i = 1; i < count; i++, depth--) {
		/*
		 * A gap stands for all the calls that the frames above it leave, which may be none.
		 */
		size_t above = count - i - 1;
		if (!frames[i].pc && whole && above <= depth) {
			vague = true;
			depth = above + 1;
			continue;
		}
		if (!depth)
			return "wrong";
		const struct call *call = &subject->calls.items[depth - 1];
		if (frames[i].pc == call->return_address) {
			*last_right = frames[i].pc;
			continue;
		}
		vague = i == 1 && depth > 1 && !frames[i].is_return &&
			has_run(subject, &call[-1], frames[i].pc);
		if (!vague)
			return "wrong";
	}
	return !whole ? "short" : depth ? "wrong" : vague ? "vague" : "right";
}

static void tally(struct subject *subject, const char *given, const struct unwind_thread *thread)
{
	uint64_t pc;
	const char *outcome = verdict(subject, thread, &pc);
	const struct region *region = known_region(subject, pc);
	AUTO(vector_deinit) struct buffer line = { 0 };
	buffer_printf(&line, "%s %s", given, outcome);
	if (region && !text_equal(outcome, "right"))
		buffer_printf(&line, " %s+0x%" PRIx64, region->name, pc - region->code.bias);
	uint32_t number = string_intern(&subject->outcomes, buffer_text(&line));
	vector_resize(&subject->counts, MAX(subject->counts.count, (size_t)number + 1));
	subject->counts.items[number]++;
}

/* The end of the next instruction if that is a system call, else 0. */
static uint64_t after_system_call(const struct subject *subject)
{
	const struct registers *now = &subject->emulator.registers;
	bool is_wide = now->arch == ARCH_ARM64 || (now->arch == ARCH_ARM && !(now->pc & 1));
	uint64_t next = now->pc + (is_wide ? 4 : 2), end = code_address(now->arch, next);
	uint8_t bytes[4];
	struct unwind_bytes code = { bytes, emulator_read(&subject->emulator, end - 4, 4, bytes),
				     end - 4 };
	return code_follows_system_call(now->arch, &code, next) ? end : 0;
}

static void check_step(struct subject *subject)
{
	static uint8_t stack[32768];
	struct registers registers = subject->emulator.registers;
	const struct unwind_code *code =
		&running_region(subject, code_address(registers.arch, registers.pc))->code;
	/* musl's loader jumps to the program from deep in its own calls. */
	if (registers.pc - code->bias == code->table->sections.entry && code->table->sections.entry)
		subject->calls.count = 0;
	struct unwind_thread thread = { &registers, stack,
					emulator_read(&subject->emulator,
						      stack_pointer_of(&registers), sizeof(stack),
						      stack) };
	/* Neither perf events nor /proc tell Thumb from ARM. */
	registers.pc = code_address(registers.arch, registers.pc);
	if (subject->calls.count)
		*index_map_insert(&subject->last_runs, registers.pc, NULL) =
			vector_last(&subject->calls)->number;
	tally(subject, "sampled", &thread);
	registers.known = 1U << subject->info->stack_pointer;
	tally(subject, "faulted", &thread);
	registers.pc = after_system_call(subject);
	if (registers.pc)
		tally(subject, "blocked", &thread);
}

int main(int argc, char **argv)
{
	AUTO(binary_release) struct binary *program = argc > 2 ? open_binary(argv[2]) : NULL;
	if (!program)
		errx(2, "usage: every_step ROOT PROGRAM [ARGUMENT...]");
	static struct subject subject;
	subject.info = arch_info(program->arch);
	subject.root_fd = open(argv[1], O_PATH | O_CLOEXEC);
	emulator_start(&subject.emulator, program->arch, argv[1], argv + 2);
	for (;; subject.steps++) {
		if (subject.steps == MAX_STEPS)
			errx(1, "it does not end, and is at %#" PRIx64,
			     subject.emulator.registers.pc);
		check_step(&subject);
		struct emulator before = subject.emulator;
		if (!emulator_step(&subject.emulator))
			break;
		follow_step(&subject, &before);
	}
	for (size_t i = 0; i < subject.counts.count; i++)
		if (subject.counts.items[i])
			printf("%" PRIu64 " %s\n", subject.counts.items[i],
			       string_text(&subject.outcomes, i));
	return 0;
}
