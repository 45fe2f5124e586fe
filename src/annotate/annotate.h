/*
 * Costs laid over source lines and instructions. The costs of lines come from the recording alone;
 * the source gives their text, and the binary the instructions. What is missing is said, not fatal.
 *
 * run/files/annotation.h makes one from a query.
 */
#ifndef ANNOTATE_ANNOTATE_H
#define ANNOTATE_ANNOTATE_H

#include "annotate/files.h"

struct annotated_cost {
	uint64_t weight, samples;
};

struct frame_cost {
	uint32_t frame;
	struct annotated_cost cost;
};

DEFINE_VECTOR(frame_costs, struct frame_cost);

/* A line that has a cost, or an instruction. Inlined code is under its own file. */
struct annotated_line {
	uint32_t line;
	struct annotated_cost cost;
};

struct annotated_file {
	const char *path;
	struct source_text text;
	struct annotated_cost cost;
	VECTOR(struct annotated_line) lines; /* in order */
	struct source_claim claim; /* of the first code that names it */
};

struct annotated_instruction {
	uint64_t address;
	char *text;
	struct annotated_cost cost;
	uint64_t target; /* of a jump within the function, else 0 */
	bool is_target;
	/* Where it came from: NULL or 0 where that is not known. */
	const char *path;
	uint32_t line;
	const char *inlined; /* the innermost function, if that was inlined */
};

/* Borrows the profile. */
struct annotation {
	const char *symbol, *dso; /* NULL for a whole tree of sources */
	struct annotated_cost cost;
	VECTOR(struct annotated_file) files; /* hottest first */
	VECTOR(struct annotated_instruction) instructions; /* by address */
	struct error *no_instructions; /* why there are none, where they were wanted */
	struct string_table strings;
};

struct annotate_options {
	struct file_search search;
	const char *objdump; /* or NULL */
	const char *style; /* for its -M, or NULL */
	const char *vmlinux; /* for the kernel's instructions, or NULL */
};

/*
 * Annotates the functions that hold these frames, which must all lie in one object. Without
 * `instructions` they may lie anywhere, and no binary is needed.
 */
void annotation_init(struct annotation *annotation, const struct profile *profile,
		     const struct frame_costs *costs, const struct annotate_options *options,
		     bool instructions);
void annotation_deinit(struct annotation *annotation);

/* The text of a line, or NULL. */
const char *annotation_line_text(const struct annotation *annotation, const char *path,
				 uint32_t line);

static inline void annotated_cost_add(struct annotated_cost *sum, struct annotated_cost cost)
{
	sum->weight += cost.weight;
	sum->samples += cost.samples;
}

#endif
