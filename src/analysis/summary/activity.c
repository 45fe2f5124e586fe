#include "analysis/summary/activity.h"

#include "base/text.h"

/* What one function says of the stacks below it. PHASE_MAIN and CAUSE_OTHER say nothing. */
struct meaning {
	uint8_t phase;
	uint8_t cause;
	uint32_t call; /* for CAUSE_CALL, as in struct activity */
};

/* The "read" of "__x64_sys_read", or NULL. */
static const char *call_named_by(const char *function)
{
	static const char *const prefixes[] = {
		"__x64_sys_", "__ia32_sys_", "__arm64_sys_", "__se_sys_", "__do_sys_",
		"__sys_",     "ksys_",	     "sys_",	     "SyS_",
	};
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(function, prefixes[i]))
			return function + strlen(prefixes[i]);
	return NULL;
}

static enum kernel_cause kernel_meaning(const char *name)
{
	static const struct {
		const char *part;
		enum kernel_cause cause;
	} clues[] = {
		{ "sys_execve", CAUSE_EXEC },
		{ "do_execve", CAUSE_EXEC },
		{ "load_elf_binary", CAUSE_EXEC },
		{ "sys_clone", CAUSE_FORK },
		{ "sys_fork", CAUSE_FORK },
		{ "sys_vfork", CAUSE_FORK },
		{ "kernel_clone", CAUSE_FORK },
		{ "schedule_tail", CAUSE_FORK },
		{ "sys_exit", CAUSE_EXIT },
		{ "do_exit", CAUSE_EXIT },
		{ "do_group_exit", CAUSE_EXIT },
		{ "page_fault", CAUSE_PAGE_FAULT },
		{ "do_mem_abort", CAUSE_PAGE_FAULT },
		{ "handle_mm_fault", CAUSE_PAGE_FAULT },
		{ "do_signal", CAUSE_SIGNAL },
		{ "sysvec_", CAUSE_INTERRUPT },
		{ "_interrupt", CAUSE_INTERRUPT },
		{ "do_softirq", CAUSE_INTERRUPT },
		{ "handle_softirqs", CAUSE_INTERRUPT },
		{ "handle_irq", CAUSE_INTERRUPT },
		{ "do_IRQ", CAUSE_INTERRUPT },
		{ "__schedule", CAUSE_SCHEDULING },
		{ "finish_task_switch", CAUSE_SCHEDULING },
		{ "do_syscall_", CAUSE_SOME_CALL },
		{ "entry_SYSCALL", CAUSE_SOME_CALL },
		{ "el0_svc", CAUSE_SOME_CALL },
		{ "ret_fast_syscall", CAUSE_SOME_CALL },
	};
	if (text_equal(name, "kthread"))
		return CAUSE_THREAD;
	if (text_equal(name, "schedule"))
		return CAUSE_SCHEDULING;
	if (strstr(name, "_interruptible"))
		return CAUSE_OTHER;
	for (size_t i = 0; i < ARRAY_SIZE(clues); i++)
		if (strstr(name, clues[i].part))
			return clues[i].cause;
	return call_named_by(name) ? CAUSE_CALL : CAUSE_OTHER;
}

static enum phase user_meaning(const char *name)
{
	static const char *const exits[] = {
		"exit", "_exit", "__GI_exit", "__GI__exit", "__run_exit_handlers", "_dl_fini"
	};
	for (size_t i = 0; i < ARRAY_SIZE(exits); i++)
		if (text_equal(name, exits[i]))
			return PHASE_EXIT;
	if (text_starts_with(name, "_GLOBAL__sub_I") || text_equal(name, "__libc_csu_init") ||
	    text_equal(name, "call_init"))
		return PHASE_LOADING;
	return PHASE_MAIN;
}

static struct meaning meaning_of(const struct function *function)
{
	if (function->code != CODE_KERNEL)
		return (struct meaning){ user_meaning(function->plain_name), CAUSE_NONE };
	struct meaning meaning = { PHASE_MAIN, kernel_meaning(function->plain_name) };
	if (meaning.cause == CAUSE_EXEC)
		meaning.phase = PHASE_LOADING;
	if (meaning.cause == CAUSE_EXIT)
		meaning.phase = PHASE_EXIT;
	return meaning;
}

static enum phase outermost_phase(const struct function *function)
{
	if (function->code == CODE_LABEL)
		return PHASE_UNSEEN;
	return text_starts_with(function->dso, "ld-") ? PHASE_LOADING : PHASE_MAIN;
}

/* The first definite cause stands, unless the scheduler or an interrupt then took the CPU. */
static bool overrides(enum kernel_cause inner, enum kernel_cause outer)
{
	return inner > outer && (outer < CAUSE_CALL || inner >= CAUSE_SCHEDULING);
}

static uint32_t calling_function(const struct function_table *functions, uint32_t stack)
{
	uint32_t frame = functions->profile->stacks.items[stack_user_part(functions, stack)].frame;
	const struct function *caller = frame_function(functions, frame);
	return caller->code == CODE_KERNEL ? FUNCTION_UNKNOWN :
					     (uint32_t)(caller - functions->items);
}

/* The caller frees it. */
static char *plain_call_name(const struct function *function)
{
	const char *name = call_named_by(function->plain_name);
	return string_copy_n(name,
			     text_equal(name, "mmap_pgoff") ? strlen("mmap") : strcspn(name, "."));
}

/* Of the kernel's functions that name one system call, the first stands for all. */
static uint32_t first_of_call(const struct function_table *functions, uint32_t function,
			      struct string_table *names, struct id_list *firsts)
{
	AUTO(mem_free) char *name = plain_call_name(&functions->items[function]);
	uint32_t id = string_intern(names, name);
	vector_resize(firsts, string_count(names));
	return firsts->items[id] = firsts->items[id] ?: function;
}

/*
 * The way into and out of the kernel is shared, and names no call. It is counted for the call that
 * the same user stack was seen to make, if that was always the same one.
 */
static void name_entries(const struct function_table *functions, struct activity *activities)
{
	enum { SEVERAL = FUNCTION_UNKNOWN };
	size_t count = functions->profile->stacks.count;
	AUTO(index_map_deinit) struct index_map calls = { 0 };
	for (uint32_t i = STACK_ROOTS; i < count; i++) {
		if (activities[i].cause != CAUSE_CALL)
			continue;
		bool added;
		uint32_t *call = index_map_insert(&calls, stack_user_part(functions, i), &added);
		*call = added || *call == activities[i].call ? activities[i].call : SEVERAL;
	}
	for (uint32_t i = STACK_ROOTS; i < count; i++) {
		if (activities[i].cause != CAUSE_SOME_CALL)
			continue;
		const uint32_t *call = index_map_find(&calls, stack_user_part(functions, i));
		if (call && *call != SEVERAL)
			activities[i] = (struct activity){ *call, activities[i].phase, CAUSE_CALL };
	}
}

struct activity *activities_create(const struct function_table *functions)
{
	AUTO(mem_free) struct meaning *meanings = mem_alloc(functions->count, sizeof(*meanings));
	AUTO(string_table_deinit) struct string_table names = { 0 };
	AUTO(vector_deinit) struct id_list firsts = { 0 };
	for (uint32_t i = 0; i < functions->count; i++) {
		meanings[i] = meaning_of(&functions->items[i]);
		if (meanings[i].cause == CAUSE_CALL)
			meanings[i].call = first_of_call(functions, i, &names, &firsts);
	}

	const struct profile *profile = functions->profile;
	struct activity *activities = mem_alloc(profile->stacks.count, sizeof(*activities));
	for (size_t i = 0; i < STACK_ROOTS; i++)
		activities[i].phase = PHASE_UNSEEN;
	for (size_t i = STACK_ROOTS; i < profile->stacks.count; i++) {
		const struct profile_stack *stack = &profile->stacks.items[i];
		const struct function *function = frame_function(functions, stack->frame);
		uint32_t id = (uint32_t)(function - functions->items);
		struct activity activity = activities[stack->parent];
		if (stack->parent < STACK_ROOTS)
			activity.phase = outermost_phase(function);
		if (meanings[id].phase != PHASE_MAIN)
			activity.phase = meanings[id].phase;
		if (overrides(meanings[id].cause, activity.cause)) {
			activity.cause = meanings[id].cause;
			activity.call = meanings[id].call;
			if (activity.cause == CAUSE_SOME_CALL)
				activity.call = calling_function(functions, (uint32_t)i);
		}
		activities[i] = activity;
	}
	name_entries(functions, activities);
	return activities;
}

char *activity_cause_text(const struct function_table *functions, struct activity activity)
{
	static const char *const texts[] = {
		[CAUSE_NONE] = "user code",
		[CAUSE_OTHER] = "other kernel work",
		[CAUSE_SOME_CALL] = "system calls",
		[CAUSE_PAGE_FAULT] = "page faults",
		[CAUSE_EXEC] = "exec",
		[CAUSE_FORK] = "fork and new threads",
		[CAUSE_EXIT] = "exit",
		[CAUSE_SIGNAL] = "signals",
		[CAUSE_THREAD] = "kernel threads",
		[CAUSE_SCHEDULING] = "scheduling",
		[CAUSE_INTERRUPT] = "interrupts",
	};
	if (activity.cause == CAUSE_SOME_CALL && activity.call)
		return string_format("system call in %s", functions->items[activity.call].name);
	if (activity.cause != CAUSE_CALL)
		return string_copy(texts[activity.cause]);
	AUTO(mem_free) char *name = plain_call_name(&functions->items[activity.call]);
	return string_format("system call %s", name);
}
