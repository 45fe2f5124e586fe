#include <inttypes.h>

#include "base/file.h"
#include "output/annotation/annotation.h"
#include "output/text/style.h"

#define COST_WIDTH 17
#define HOT_LINES_SHOWN 5
#define CONTEXT_LINES 2
/* A gap between a function's lines that is no longer than this is filled in. */
#define GAP_FILLED 8
/* In a listing that is longer than this, instructions far from any cost are left out. */
#define LISTING_SHOWN_WHOLE 120
#define CONTEXT_INSTRUCTIONS 8
#define TAB_WIDTH 8

struct printer {
	FILE *stream;
	const struct annotation *annotation;
	const struct annotation_style *style;
};

static int compare_hot_lines(const void *left, const void *right)
{
	const struct hot_line *a = left, *b = right;
	if (a->line.cost.weight != b->line.cost.weight)
		return COMPARE(b->line.cost.weight, a->line.cost.weight);
	return COMPARE(a->file, b->file) ?: COMPARE(a->line.line, b->line.line);
}

void annotation_hot_lines(const struct annotation *annotation, struct hot_lines *out)
{
	vector_for_each(file, &annotation->files)
		vector_for_each(line, &file->lines)
			if (line->cost.weight)
				vector_push(out, { file, *line });
	vector_sort(out, compare_hot_lines);
}

static void print_cost(const struct printer *printer, struct annotated_cost cost)
{
	if (cost.weight)
		fprintf(printer->stream, "%9s %5.1f%% ",
			format_weight(cost.weight, printer->style->unit, 0).text,
			percent_of(cost.weight, printer->annotation->cost.weight));
	else
		fprintf(printer->stream, "%*s", COST_WIDTH, "");
}

/* With its tabs as spaces, since they would be shown as any other control character is. */
static void print_source_text(FILE *stream, const char *text)
{
	AUTO(vector_deinit) struct buffer line = { 0 };
	for (; text && *text; text++) {
		if (*text == '\t')
			buffer_printf(&line, "%*s", (int)(TAB_WIDTH - line.count % TAB_WIDTH), "");
		else
			buffer_append(&line, text, 1);
	}
	text_print(stream, buffer_text(&line));
	fputc('\n', stream);
}

static void print_place(const struct printer *printer, const char *path, uint32_t line)
{
	const char *text = annotation_line_text(printer->annotation, path, line);
	text_print(printer->stream, path_base_name(path));
	fprintf(printer->stream, ":%" PRIu32 "%s", line, text ? "  " : "");
	print_source_text(printer->stream, text ? text + strspn(text, " \t") : NULL);
}

static void print_hot_lines(const struct printer *printer)
{
	AUTO(vector_deinit) struct hot_lines hot = { 0 };
	annotation_hot_lines(printer->annotation, &hot);
	if (hot.count)
		fputs("\nHOTTEST LINES\n", printer->stream);
	for (size_t i = 0; i < MIN(hot.count, HOT_LINES_SHOWN); i++) {
		print_cost(printer, hot.items[i].line.cost);
		fputc(' ', printer->stream);
		print_place(printer, hot.items[i].file->path, hot.items[i].line.line);
	}
}

static void print_line(const struct printer *printer, const struct annotated_file *file,
		       struct annotated_line line)
{
	print_cost(printer, line.cost);
	fprintf(printer->stream, "%6" PRIu32 "  ", line.line);
	print_source_text(printer->stream, source_text_line(&file->text, line.line));
}

/* Prints the lines from `*next` up to `end` that the file has, all without cost. */
static void print_plain_lines(const struct printer *printer, const struct annotated_file *file,
			      uint64_t *next, uint64_t end)
{
	for (; *next < end && *next <= file->text.lines.count; ++*next)
		print_line(printer, file, (struct annotated_line){ (uint32_t)*next });
}

static void print_file(const struct printer *printer, const struct annotated_file *file, bool whole)
{
	uint64_t next = 1;
	vector_for_each(line, &file->lines) {
		bool first = line == file->lines.items;
		if (!whole && line->line > next + (first ? CONTEXT_LINES : GAP_FILLED)) {
			if (!first) {
				print_plain_lines(printer, file, &next, next + CONTEXT_LINES);
				fprintf(printer->stream, "%*s\n", COST_WIDTH + 6, "...");
			}
			next = line->line - CONTEXT_LINES;
		}
		print_plain_lines(printer, file, &next, line->line);
		print_line(printer, file, *line);
		next = (uint64_t)line->line + 1;
	}
	print_plain_lines(printer, file, &next, whole ? UINT64_MAX : next + CONTEXT_LINES);
}

static void print_problem(FILE *stream, const char *problem, const char *remedy)
{
	fputs("! ", stream);
	text_print(stream, problem);
	fputs(remedy ? "; " : "", stream);
	text_print(stream, remedy ?: "");
	fputs(".\n", stream);
}

void annotation_print_file(FILE *stream, const struct annotation *annotation,
			   const struct annotated_file *file, enum weight_unit unit)
{
	struct printer printer = { stream, annotation, &(struct annotation_style){ unit } };
	if (file->text.problem)
		print_problem(stream, file->text.problem, NULL);
	print_file(&printer, file, true);
}

static void print_sources(const struct printer *printer)
{
	vector_for_each(file, &printer->annotation->files) {
		if (!file->cost.weight && !file->text.lines.count)
			continue;
		fputs("\nSOURCE ", printer->stream);
		text_print(printer->stream, file->path);
		fputc('\n', printer->stream);
		if (file->text.problem)
			print_problem(printer->stream, file->text.problem, NULL);
		if (file->text.lines.count)
			print_file(printer, file, false);
	}
	if (!printer->annotation->files.count)
		print_problem(printer->stream, "This code has no line information",
			      "build it with -g, or install its debug symbols, and record again");
}

static bool is_near_a_cost(const struct annotation *annotation, size_t index)
{
	size_t end = MIN(index + CONTEXT_INSTRUCTIONS + 1, annotation->instructions.count);
	for (size_t i = index - MIN(index, CONTEXT_INSTRUCTIONS); i < end; i++)
		if (annotation->instructions.items[i].cost.weight)
			return true;
	return false;
}

static void print_instruction(const struct printer *printer,
			      const struct annotated_instruction *instruction)
{
	const char *jump = instruction->target > instruction->address ? "v" : "^";
	print_cost(printer, instruction->cost);
	fprintf(printer->stream, "%s %8" PRIx64 ": %s ", instruction->is_target ? "->" : "  ",
		instruction->address, instruction->target ? jump : " ");
	text_print(printer->stream, instruction->text);
	fputc('\n', printer->stream);
}

static void print_origin(const struct printer *printer,
			 const struct annotated_instruction *instruction)
{
	fprintf(printer->stream, "%*s; ", COST_WIDTH, "");
	if (instruction->inlined) {
		text_print(printer->stream, instruction->inlined);
		fputs(", inlined from ", printer->stream);
	}
	print_place(printer, instruction->path, instruction->line);
}

static void print_instructions(const struct printer *printer, bool with_source)
{
	const struct annotation *annotation = printer->annotation;
	bool whole = printer->style->all || !annotation->cost.weight ||
		     annotation->instructions.count <= LISTING_SHOWN_WHOLE;
	fputs("\nINSTRUCTIONS\n", printer->stream);
	const struct annotated_instruction *shown = NULL;
	size_t skipped = 0;
	for (size_t i = 0; i <= annotation->instructions.count; i++) {
		bool at_end = i == annotation->instructions.count;
		if (!at_end && !whole && !is_near_a_cost(annotation, i)) {
			skipped++;
			continue;
		}
		if (skipped)
			fprintf(printer->stream, "%*s... %zu without cost\n", COST_WIDTH + 3, "",
				skipped);
		skipped = 0;
		if (at_end)
			break;
		const struct annotated_instruction *next = &annotation->instructions.items[i];
		if (with_source && next->path &&
		    (!shown || shown->path != next->path || shown->line != next->line))
			print_origin(printer, next);
		print_instruction(printer, shown = next);
	}
	if (annotation->no_instructions)
		print_problem(printer->stream, annotation->no_instructions->message,
			      annotation->no_instructions->remedy);
}

void annotation_print(FILE *stream, const struct annotation *annotation,
		      const struct annotation_style *style)
{
	struct printer printer = { stream, annotation, style };
	text_print(stream, annotation->symbol);
	fputs(" in ", stream);
	text_print(stream, annotation->dso);
	fprintf(stream, ": %s, %s samples. Shares are of this function.\n",
		format_weight(annotation->cost.weight, style->unit, 0).text,
		format_count(annotation->cost.samples).text);

	bool source = style->source || !style->assembly;
	if (source) {
		print_hot_lines(&printer);
		print_sources(&printer);
	}
	if (style->assembly || !style->source)
		print_instructions(&printer, source);
}
