/* One function's costs, laid over its source or over its instructions. */
#include <inttypes.h>

#include "base/file.h"
#include "output/browser/view.h"
#include "run/files/annotation.h"

/* The lines shown around each that has a cost or an instruction. */
#define CONTEXT_LINES 4

static void add_costed(struct listing *listing, const char *text, struct annotated_cost cost,
		       enum look look)
{
	AUTO(vector_deinit) struct buffer spaced = { 0 };
	for (; *text; text++) {
		if (*text == '\t')
			buffer_append_text(&spaced, "    ");
		else
			buffer_append(&spaced, text, 1);
	}
	struct line *line = listing_add(listing, (struct line){
							 .name = buffer_text(&spaced),
							 .first = { cost.weight, 0, cost.samples },
							 .function = NO_FUNCTION,
							 .look = look,
							 .has_figures = cost.weight,
						 });
	if (line->first.running > listing->items[listing->start].first.running)
		listing->start = listing->count - 1;
}

static void add_note(struct listing *listing, const char *text, enum look look)
{
	add_costed(listing, text, (struct annotated_cost){ 0 }, look);
}

static void add_source_line(struct listing *listing, const struct annotated_file *file,
			    uint32_t number, struct annotated_cost cost)
{
	const char *source = source_text_line(&file->text, number);
	AUTO(mem_free) char *text = string_format("%5" PRIu32 "  %s", number, source ?: "");
	if (source || cost.weight)
		add_costed(listing, text, cost, LOOK_PLAIN);
}

static void add_file(struct listing *listing, const struct annotated_file *file)
{
	add_note(listing, file->path, LOOK_BOLD);
	if (file->text.problem)
		add_note(listing, file->text.problem, LOOK_DIM);
	uint32_t next = 1;
	for (size_t i = 0; i < file->lines.count; i++) {
		const struct annotated_line *line = &file->lines.items[i];
		uint32_t first = MAX(next, line->line - MIN(line->line, CONTEXT_LINES));
		if (i && first > next && file->text.lines.count)
			add_note(listing, "  ...", LOOK_DIM);
		uint32_t after =
			i + 1 < file->lines.count ? line[1].line - line->line - 1 : CONTEXT_LINES;
		next = line->line + MIN(after, CONTEXT_LINES) + 1;
		for (uint32_t number = first; number < next; number++)
			add_source_line(listing, file, number,
					number == line->line ? line->cost :
							       (struct annotated_cost){ 0 });
	}
}

static void add_instructions(struct listing *listing, const struct annotation *annotation)
{
	const struct annotated_instruction *before = NULL;
	AUTO(vector_deinit) struct buffer text = { 0 };
	vector_for_each(each, &annotation->instructions) {
		if (each->line &&
		    (!before || before->line != each->line || before->path != each->path)) {
			const char *source =
				annotation_line_text(annotation, each->path, each->line) ?: "";
			text.count = 0;
			buffer_printf(&text, "%s:%" PRIu32 "  %s", path_base_name(each->path ?: ""),
				      each->line, source + strspn(source, " \t"));
			add_note(listing, buffer_text(&text), LOOK_DIM);
		}
		text.count = 0;
		buffer_printf(&text, "%c %8" PRIx64 "  %s", each->is_target ? '>' : ' ',
			      each->address, each->text);
		add_costed(listing, buffer_text(&text), each->cost, LOOK_PLAIN);
		before = each;
	}
	if (annotation->no_instructions)
		add_note(listing, annotation->no_instructions->message, LOOK_DIM);
}

static void fill(struct browser *browser, struct listing *listing)
{
	uint32_t function = browser_find_function(browser, &browser->annotated);
	if (function == NO_FUNCTION)
		return;
	AUTO(annotation_deinit) struct annotation annotation = { 0 };
	annotate_function(browser->query, function, &browser->options->annotate, &annotation);
	listing->first_title = "Share";
	listing->name_title = browser->annotated.name;
	listing->whole = (struct cost){ annotation.cost.weight, 0, annotation.cost.samples };
	if (!annotation.cost.weight)
		add_note(listing, "This function has no cost of its own in this view.", LOOK_DIM);
	else if (browser->instructions || !annotation.files.count)
		add_instructions(listing, &annotation);
	else
		vector_for_each(file, &annotation.files)
			add_file(listing, file);
}

static bool take_key(struct browser *browser, const struct line *selected, int key)
{
	if (key != 'a' && key != 's')
		return false;
	browser->instructions = !browser->instructions;
	browser_pane(browser)->selected_id = 0;
	browser_refill(browser);
	return true;
}

const struct browser_view annotation_view = {
	.title = "Annotation",
	.hints = "a source or instructions  Esc back",
	.fill = fill,
	.take_key = take_key,
};
