#include "annotate/annotate.h"

#include "annotate/instructions.h"

/* Gathers lines under their files, whose order is that of `paths` until they are sorted. */
struct line_index {
	struct annotation *annotation;
	struct string_table paths;
	struct index_map lines; /* by file and line, to an index + 1 */
};

static void line_index_deinit(struct line_index *index)
{
	string_table_deinit(&index->paths);
	index_map_deinit(&index->lines);
}

static void add_line(struct line_index *index, struct source_claim claim, uint32_t line,
		     struct annotated_cost cost)
{
	const char *path = claim.path;
	if (!path || !*path || !line)
		return;
	uint32_t number = string_intern(&index->paths, path);
	if (number > index->annotation->files.count)
		vector_push(&index->annotation->files, { .path = path, .claim = claim });
	struct annotated_file *file = &index->annotation->files.items[number - 1];
	uint32_t *slot = index_map_insert(&index->lines, key_pair(number, line), NULL);
	if (!*slot) {
		vector_push(&file->lines, { .line = line });
		*slot = (uint32_t)file->lines.count;
	}
	annotated_cost_add(&file->lines.items[*slot - 1].cost, cost);
	annotated_cost_add(&file->cost, cost);
}

static void add_frame(struct line_index *index, const struct profile *profile,
		      const struct frame_cost *cost, bool with_context)
{
	const struct profile_frame *frame = &profile->frames.items[cost->frame];
	annotated_cost_add(&index->annotation->cost, cost->cost);
	for (uint32_t i = 0; i < frame->location_count; i++) {
		const struct profile_location *at =
			&profile->locations.items[frame->first_location + i];
		const struct profile_function *function = &profile->functions.items[at->function];
		bool innermost = i + 1 == frame->location_count;
		struct annotated_cost none = { 0 };
		if (innermost || with_context)
			add_line(index,
				 source_claim_of(profile, frame->object,
						 profile_string(profile, at->file)),
				 at->line, innermost ? cost->cost : none);
		if (with_context)
			add_line(index,
				 source_claim_of(profile, frame->object,
						 profile_string(profile, function->file)),
				 function->line, none);
	}
}

static int compare_lines(const void *left, const void *right)
{
	const struct annotated_line *a = left, *b = right;
	return COMPARE(a->line, b->line);
}

static int compare_files(const void *left, const void *right)
{
	const struct annotated_file *a = left, *b = right;
	return COMPARE(b->cost.weight, a->cost.weight) ?: strcmp(a->path, b->path);
}

void annotation_init(struct annotation *annotation, const struct profile *profile,
		     const struct frame_costs *costs, const struct annotate_options *options,
		     bool instructions)
{
	*annotation = (struct annotation){ 0 };
	AUTO(line_index_deinit) struct line_index index = { annotation };
	vector_for_each(cost, costs)
		add_frame(&index, profile, cost, instructions);
	if (instructions && costs->count) {
		uint32_t object = profile->frames.items[costs->items[0].frame].object;
		/* These paths come from the binary as it is now, which may be someone else's. */
		struct source_claim claim = source_claim_of(profile, object, NULL);
		annotation->no_instructions =
			instructions_add(annotation, profile, costs, options, &claim.author);
		vector_for_each(instruction, &annotation->instructions) {
			claim.path = instruction->path;
			add_line(&index, claim, instruction->line, (struct annotated_cost){ 0 });
		}
	}

	vector_sort(&annotation->files, compare_files);
	vector_for_each(file, &annotation->files) {
		vector_sort(&file->lines, compare_lines);
		source_text_init(&file->text, &options->search, file->claim,
				 vector_last(&file->lines)->line);
	}
}

void annotation_deinit(struct annotation *annotation)
{
	vector_for_each(file, &annotation->files) {
		source_text_deinit(&file->text);
		vector_deinit(&file->lines);
	}
	vector_deinit(&annotation->files);
	vector_for_each(instruction, &annotation->instructions)
		free(instruction->text);
	vector_deinit(&annotation->instructions);
	error_destroy(annotation->no_instructions);
	string_table_deinit(&annotation->strings);
}

const char *annotation_line_text(const struct annotation *annotation, const char *path,
				 uint32_t line)
{
	vector_for_each(file, &annotation->files)
		if (path && text_equal(file->path, path))
			return source_text_line(&file->text, line);
	return NULL;
}
