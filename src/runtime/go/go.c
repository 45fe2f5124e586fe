#include "runtime/go/go.h"

#include "base/random.h"
#include "runtime/go/goroutine.h"
#include "symbol/go_lines.h"

/* A look at more goroutines than this reads a random part of them. */
#define GOROUTINES_READ 64
#define GOROUTINES_MAX (1 << 26)
#define SEARCH_SIZE_MAX (64 << 20)
#define SEARCH_PIECE_WORDS 4096
#define SEARCH_CANDIDATES_MAX 4096
/* The list is there within a millisecond of the start, or something is amiss. */
#define SEARCHES_MAX 50

struct go_binary {
	struct go_table functions;
	uint64_t variables, variables_size; /* .bss: those that start as zero and hold pointers */
};

struct go_process {
	const struct go_binary *binary;
	struct runtime_process *process;
	uint64_t list; /* the address of runtime.allgs, a slice of every g that was ever made */
	unsigned int searches;
	struct random random;
	struct goroutine_copy copy;
};

static void *detect(const struct binary *binary)
{
	struct unwind_sections sections = { binary->arch };
	struct binary_bytes table;
	if ((binary->arch != ARCH_X86_64 && binary->arch != ARCH_ARM64) ||
	    !go_lines_locate(binary, &table, &sections.go_text_address))
		return NULL;
	sections.gopclntab = (struct unwind_bytes){ table.data, table.size, table.address };
	struct go_binary *go = NEW(struct go_binary);
	go_table_init(&go->functions, &sections);
	vector_for_each(segment, &binary->segments) {
		if (segment->writable && segment->memory_size > segment->file_size) {
			go->variables = (segment->address + segment->file_size) / 8 * 8;
			go->variables_size =
				MIN(segment->memory_size - segment->file_size, SEARCH_SIZE_MAX);
		}
	}
	return go;
}

static void *attach(const void *detected, struct runtime_process *process)
{
	struct go_process *go = NEW(struct go_process);
	*go = (struct go_process){ detected, process, .random = { process->pid } };
	return go;
}

static void detach(void *instance)
{
	struct go_process *go = instance;
	vector_deinit(&go->copy.stack);
	free(go);
}

/* A slice is its items' address, their count, and the room for them. */
static bool may_be_list(const uint64_t *slice)
{
	return slice[0] >> 20 && slice[0] % 8 == 0 && slice[1] >= 2 && slice[1] <= slice[2] &&
	       slice[2] <= GOROUTINES_MAX;
}

/* Most Go programs ship without symbols. The list is the runtime's first slice of goroutines. */
static uint64_t find_list(const struct go_process *go)
{
	const struct runtime_process *process = go->process;
	uint64_t start = go->binary->variables + process->bias, size = go->binary->variables_size;
	uint64_t words[SEARCH_PIECE_WORDS + 2];
	unsigned int candidates = 0;
	for (uint64_t done = 0; done < size; done += 8 * SEARCH_PIECE_WORDS) {
		size_t count =
			process->read_memory(process->context, process->pid, start + done,
					     (size_t)MIN(sizeof(words), size - done), words) /
			8;
		for (size_t i = 0; i + 2 < count && candidates < SEARCH_CANDIDATES_MAX; i++) {
			if (!may_be_list(&words[i]))
				continue;
			candidates++;
			if (goroutine_is_at(process, runtime_read_pointer(process, words[i])) &&
			    goroutine_is_at(process, runtime_read_pointer(process, words[i] + 8)))
				return start + done + 8 * i;
		}
		if (!count)
			break;
	}
	return 0;
}

static void poll_goroutines(void *instance, const struct goroutine_visitor *visitor)
{
	struct go_process *go = instance;
	struct runtime_process *process = go->process;
	if (!go->list && go->searches < SEARCHES_MAX) {
		go->list = find_list(go);
		if (!go->list && ++go->searches == SEARCHES_MAX)
			runtime_report(process,
				       "Go: its list of goroutines was not found, so their "
				       "waits for locks and channels are missing");
	}
	uint64_t list[3];
	if (!go->list || !runtime_read(process, go->list, sizeof(list), list) || !may_be_list(list))
		return;

	/* Every `stride`th from a random one: each is as likely to be read as any other. */
	uint32_t count = (uint32_t)list[1], stride = (count - 1) / GOROUTINES_READ + 1;
	for (uint32_t slot = (uint32_t)random_below(&go->random, stride); slot < count;
	     slot += stride) {
		struct runtime_goroutine goroutine = { .slot = slot, .stands_for = stride };
		uint64_t address = runtime_read_pointer(process, list[0] + 8 * (uint64_t)slot);
		if (goroutine_read(process, &go->binary->functions, address, &go->copy, &goroutine))
			visitor->visit(visitor->context, &goroutine);
	}
}

/* Threads that have no goroutine to run, and the one that watches the others. */
static const struct runtime_clue native_clues[] = {
	{ "runtime.notesleep", REASON_PARKED },
	{ "runtime.notetsleep", REASON_PARKED },
	{ "runtime.sysmon", REASON_PARKED },
	{ 0 },
};

const struct runtime go_runtime = {
	.name = "[go]",
	.detect = detect,
	.attach = attach,
	.detach = detach,
	.poll_goroutines = poll_goroutines,
	.native_clues = native_clues,
};
