#include "event/generic.h"

#include <linux/perf_event.h>
#include <strings.h>

#include "base/text.h"

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id

static const struct generic_event named[] = {
	{ "cycles", "Processor cycles", HARDWARE(CPU_CYCLES), "cpu_cycles" },
	{ "instructions", "Instructions completed", HARDWARE(INSTRUCTIONS), "inst_retired" },
	{ "cache-references", "Cache accesses, usually of the last level",
	  HARDWARE(CACHE_REFERENCES), "l1d_cache" },
	{ "cache-misses", "Cache misses, usually of the last level", HARDWARE(CACHE_MISSES),
	  "l1d_cache_refill" },
	{ "branches", "Branch instructions completed", HARDWARE(BRANCH_INSTRUCTIONS),
	  "br_retired" },
	{ "branch-misses", "Mispredicted branches", HARDWARE(BRANCH_MISSES), "br_mis_pred" },
	{ "bus-cycles", "Cycles of the bus clock", HARDWARE(BUS_CYCLES), "bus_cycles" },
	{ "stalled-cycles-frontend", "Cycles without an instruction to issue",
	  HARDWARE(STALLED_CYCLES_FRONTEND), "stall_frontend" },
	{ "stalled-cycles-backend", "Cycles spent waiting for data or an execution unit",
	  HARDWARE(STALLED_CYCLES_BACKEND), "stall_backend" },
	{ "ref-cycles", "Cycles at the nominal frequency", HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", "Time on a CPU, by the CPU's timer", SOFTWARE(CPU_CLOCK) },
	{ "task-clock", "Time on a CPU, by the task's clock", SOFTWARE(TASK_CLOCK) },
	{ "page-faults", "Page faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", "Page faults served from memory", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", "Page faults that waited for a disk", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", "Times that a task left the CPU", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "Times that a task moved to another CPU", SOFTWARE(CPU_MIGRATIONS) },
	{ "cgroup-switches", "Switches to a task of another cgroup", SOFTWARE(CGROUP_SWITCHES) },
	{ "alignment-faults", "Unaligned accesses that the kernel fixed up",
	  SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", "Instructions that the kernel emulated", SOFTWARE(EMULATION_FAULTS) },
	{ "dummy", "Never fires", SOFTWARE(DUMMY) },
};

static const char *const aliases[][2] = {
	{ "cpu-cycles", "cycles" },
	{ "branch-instructions", "branches" },
	{ "idle-cycles-frontend", "stalled-cycles-frontend" },
	{ "idle-cycles-backend", "stalled-cycles-backend" },
	{ "faults", "page-faults" },
	{ "cs", "context-switches" },
	{ "migrations", "cpu-migrations" },
	/* OProfile's, so that its usual command lines work on every processor. */
	{ "CPU_CYCLES", "cycles" },
	{ "CPU_CLK_UNHALTED", "cycles" },
	{ "GLOBAL_POWER_EVENTS", "cycles" },
	{ "INST_RETIRED", "instructions" },
	{ "INSTR_EXECUTED", "instructions" },
	{ "RETIRED_INSTRUCTIONS", "instructions" },
	{ "TIMER", "cpu-clock" },
};

/* Each in the order of its enum in linux/perf_event.h. Names are parted by spaces. */
static const struct {
	const char *names, *description;
} caches[] = {
	{ "L1-dcache l1-d l1d L1-data", "the first-level data cache" },
	{ "L1-icache l1-i l1i L1-instruction", "the first-level instruction cache" },
	{ "LLC L2", "the last-level cache" },
	{ "dTLB d-tlb Data-TLB", "the data TLB" },
	{ "iTLB i-tlb Instruction-TLB", "the instruction TLB" },
	{ "branch bpu btb bpc", "the branch predictor" },
	{ "node", "local memory" },
};

static const struct {
	const char *one, *many, *description;
} operations[] = {
	{ "load", "loads", "Reads" },
	{ "store", "stores", "Writes" },
	{ "prefetch", "prefetches", "Prefetches" },
};

#define EVENTS_PER_CACHE (2 * ARRAY_SIZE(operations))

static void make_cache_event(size_t cache, size_t operation, bool miss, struct generic_event *out)
{
	*out = (struct generic_event){ .type = PERF_TYPE_HW_CACHE,
				       .config = cache | operation << 8 | (size_t)miss << 16 };
	snprintf(out->name, sizeof(out->name), "%.*s-%s%s", (int)strcspn(caches[cache].names, " "),
		 caches[cache].names, miss ? operations[operation].one : operations[operation].many,
		 miss ? "-misses" : "");
	snprintf(out->description, sizeof(out->description), "%s that %s %s",
		 operations[operation].description, miss ? "missed" : "went to",
		 caches[cache].description);
}

bool generic_event_at(size_t index, struct generic_event *out)
{
	if (index < ARRAY_SIZE(named)) {
		*out = named[index];
		return true;
	}
	index -= ARRAY_SIZE(named);
	if (index >= ARRAY_SIZE(caches) * EVENTS_PER_CACHE)
		return false;
	make_cache_event(index / EVENTS_PER_CACHE, index % EVENTS_PER_CACHE / 2, index % 2, out);
	return true;
}

/* Steps over "-" or the start, and then any one of the space-parted `words`. */
static bool take_word(const char **text, const char *words)
{
	const char *start = *text + (**text == '-');
	while (*words) {
		size_t length = strcspn(words, " ");
		if (!strncasecmp(start, words, length) &&
		    (!start[length] || start[length] == '-')) {
			*text = start + length;
			return true;
		}
		words += length + (words[length] == ' ');
	}
	return false;
}

/* CACHE[-OPERATION][-RESULT], where the defaults are reads and accesses. */
static bool find_cache_event(const char *name, struct generic_event *out)
{
	size_t cache = 0, operation = PERF_COUNT_HW_CACHE_OP_READ;
	while (cache < ARRAY_SIZE(caches) && !take_word(&name, caches[cache].names))
		cache++;
	if (cache == ARRAY_SIZE(caches) || !*name)
		return false;

	if (take_word(&name, "store stores write"))
		operation = PERF_COUNT_HW_CACHE_OP_WRITE;
	else if (take_word(&name, "prefetch prefetches"))
		operation = PERF_COUNT_HW_CACHE_OP_PREFETCH;
	else
		take_word(&name, "load loads read");
	bool miss = take_word(&name, "miss misses");
	if (!miss)
		take_word(&name, "refs reference ops access");
	if (*name)
		return false;
	make_cache_event(cache, operation, miss, out);
	return true;
}

bool generic_event_find(const char *name, struct generic_event *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		if (!strcasecmp(name, aliases[i][0]))
			name = aliases[i][1];
	}
	for (size_t i = 0; i < ARRAY_SIZE(named); i++) {
		if (!strcasecmp(name, named[i].name))
			return generic_event_at(i, out);
	}
	return *name != '-' && find_cache_event(name, out);
}
