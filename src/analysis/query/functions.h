/*
 * The one place that turns frames into the functions that are displayed. There is one for each
 * function of an object's source, whether it was inlined, cloned, split or called.
 */
#ifndef ANALYSIS_QUERY_FUNCTIONS_H
#define ANALYSIS_QUERY_FUNCTIONS_H

#include "profile/profile.h"

enum code_class {
	CODE_USER, /* an executable, or generated code */
	CODE_LIBRARY,
	CODE_KERNEL,
	CODE_LABEL, /* no code: [unsampled], [truncated] and the like */
};

enum frame_choice {
	FRAMES_LANGUAGE, /* a language's functions, with its runtime's own folded into them */
	FRAMES_NATIVE,
	FRAMES_ALL,
	FRAME_CHOICE_COUNT
};

/* "language", "native", "all", then NULL. */
extern const char *const frame_choice_names[FRAME_CHOICE_COUNT + 1];

/* These two exist in every table. */
enum { FUNCTION_UNKNOWN, FUNCTION_TRUNCATED };

/* What can be added to a name, to tell functions apart. */
enum name_detail {
	DETAIL_PARAMETERS = 1 << 0,
	DETAIL_FILE = 1 << 1,
	DETAIL_LINE = 1 << 2,
	DETAIL_FOLDER = 1 << 3,
};

/* How a function stands to the others of its name in its object. Zeroed if there are none. */
struct namesakes {
	unsigned int details; /* those that it needs */
	uint32_t in_file, rank; /* how many have its parameters and file name; its place, from 1 */
};

struct function {
	/*
	 * What to show, which no other function of its object has: see namesakes.h. The frames
	 * without a name share one for each object: "[libfoo.so]", or "[unknown]".
	 */
	const char *name;
	const char *plain_name; /* what to recognise it by: `name` with nothing added */
	const char *parameters, *origin, *folded_names; /* as in struct profile_function, or "" */
	uint32_t folded_count;
	struct namesakes namesakes;
	const char *dso; /* the object's short name */
	const struct runtime *runtime; /* that executes it, if it is no machine code; else NULL */
	uint32_t object;
	uint32_t source; /* in the profile's functions, one with an address if any has; or 0 */
	uint32_t name_id; /* the same for functions of the same name, in whichever object */
	uint8_t code; /* enum code_class */
	bool named;
	bool stripped; /* its name is only its place, such as "gzip+0x4290" */
	bool called; /* somewhere it holds code; else it was only ever inlined */
	bool is_activity; /* it stands for some of a runtime's work: "[garbage collection]" */
	bool is_runtimes; /* of a language's runtime or its standard library */
};

/* One level of a displayed stack. */
struct call {
	uint32_t function;
	uint32_t file; /* string, or 0 */
	uint32_t line; /* the line reached in the function, or 0 */
	uint32_t frame; /* that it came from */
	bool inlined; /* into the call before it */
};

DEFINE_VECTOR(call_list, struct call);

/* Borrows the profile, and must be made anew after any change to it. */
struct function_table {
	VECTOR_FIELDS(struct function);
	const struct profile *profile; /* with its stacks as they are shown: see folding.h */
	const struct profile *recorded;
	struct call_list calls;
	uint32_t *first_call; /* for each frame, and one more */
	struct string_table names;
};

/* Without `inlines`, a frame is only the function that holds its code. */
void function_table_init(struct function_table *table, const struct profile *profile, bool inlines,
			 enum frame_choice frames);
void function_table_deinit(struct function_table *table);

/* A frame's calls, at least one: the function that holds the code, then those inlined into it. */
static inline const struct call *frame_calls(const struct function_table *table, uint32_t frame,
					     size_t *count)
{
	*count = table->first_call[frame + 1] - table->first_call[frame];
	return &table->calls.items[table->first_call[frame]];
}

/* The function that holds a frame's code. */
static inline const struct function *frame_function(const struct function_table *table,
						    uint32_t frame)
{
	return &table->items[table->calls.items[table->first_call[frame]].function];
}

/*
 * Replaces `out` with a stack's calls, root first. FUNCTION_TRUNCATED leads one that did not reach
 * its root, and one without frames is FUNCTION_UNKNOWN: `out` is never empty.
 */
void stack_calls(const struct function_table *table, uint32_t stack, struct call_list *out);

/* For each stack of the profile, whether it holds the function. The caller frees them. */
bool *stacks_under(const struct function_table *table, uint32_t function);

/*
 * Whether a user who types `text` may mean this function. "parse" stands for all its namesakes,
 * for "parse.constprop.0" in the kernel, and for code that `parse` was folded into.
 */
bool function_answers_to(const struct function *function, const char *text);

/* Whether it is the kernel's, the C library's or a language runtime's rather than the program's. */
bool function_is_runtime(const struct function *function);

/* The stack without the kernel frames at its leaf; itself if that would leave none. */
uint32_t stack_user_part(const struct function_table *table, uint32_t stack);

/* The frame that bears a stack's self cost. Every wait ends in the scheduler, so not that. */
static inline uint32_t stack_self_frame(const struct function_table *table, uint32_t stack,
					bool waits)
{
	return table->profile->stacks.items[waits ? stack_user_part(table, stack) : stack].frame;
}

/*
 * Where the program's own code comes nearest to the leaf: the innermost call that is not in the
 * kernel, the C library or a language's runtime, and has a name if any such call does. Failing
 * that, the innermost outside the kernel.
 */
struct call stack_site(const struct function_table *table, uint32_t stack);

#endif
