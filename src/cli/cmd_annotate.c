#include <assert.h>

#include "cli/perf/options.h"
#include "cli/source_options.h"
#include "cli/terminal.h"
#include "cli/values.h"
#include "output/annotation/annotation.h"
#include "run/files/annotation.h"

struct arguments {
	struct reading_options reading;
	struct annotate_options annotate;
	struct annotation_style style;
	const char *output_dir;
	double least_percent;
	bool json;
};

DEFINE_VECTOR(annotations, struct annotation);

static void annotations_deinit(struct annotations *annotations)
{
	vector_for_each(annotation, annotations)
		annotation_deinit(annotation);
	vector_deinit(annotations);
}

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ 's', "source", NULL, parse_flag, FIELD(style.source), "Show the source alone" },
	{ 'a', "assembly", NULL, parse_flag, FIELD(style.assembly), "Show the instructions alone" },
	{ 0, "all", NULL, parse_flag, FIELD(style.all),
	  "Leave out no instructions for having no cost" },
	{ 0, "percent-limit", "PERCENT", parse_percent, FIELD(least_percent),
	  "Without SYMBOL, show every function that has this share or more" },
	{ 0, "json", NULL, parse_flag, FIELD(json), "Print JSON" },
	{ 0, "stdio", NULL, parse_ignored, 0, "Accepted, as for report: text is the default" },
	{ 0, "output-dir", "DIR", parse_text, FIELD(output_dir),
	  "Write every source file that has a cost, annotated, under this folder" },
	{ 0, "objdump", "PROGRAM", parse_text, FIELD(annotate.objdump),
	  "The disassembler (default: the one for the code's architecture)" },
	{ 'M', "disassembler-style", "STYLE", parse_text, FIELD(annotate.style),
	  "An option for it, such as intel" },
	{ 'k', "vmlinux", "FILE", parse_text, FIELD(annotate.vmlinux),
	  "The kernel's image, for its instructions" },
	{ 0 },
};

/* An archive's files are gone again before anything is printed, so a closed pipe leaves none. */
static struct error *annotate(struct arguments *arguments, const char *name,
			      struct reading *reading, struct annotations *annotations)
{
	if (name && text_ends_with(name, ".data") && access(name, F_OK) == 0)
		return reading_refuse_operands((char *[]){ (char *)name, NULL });
	AUTO(private_folder_deinit) struct private_folder files = { 0 };
	TRY(reading_open_with_files(&arguments->reading, reading, &files,
				    &arguments->annotate.search));
	const struct query *query = reading->query;
	arguments->style.unit = query->unit;
	if (arguments->output_dir && !name) {
		annotate_sources(query, &arguments->annotate, vector_push(annotations, { 0 }));
		return NULL;
	}
	AUTO(vector_deinit) struct id_list functions = { 0 };
	if (!name && arguments->least_percent > 0 && !arguments->json)
		annotation_choose_all(query, arguments->least_percent, &functions);
	if (!functions.count)
		TRY(annotation_choose(query, name, vector_push(&functions, 0)));
	for (size_t i = 0; i < functions.count; i++)
		annotate_function(query, functions.items[i], &arguments->annotate,
				  vector_push(annotations, { 0 }));
	return NULL;
}

static struct error *write_tree(const struct arguments *arguments,
				const struct annotation *annotation)
{
	size_t count;
	TRY(annotation_write_tree(arguments->output_dir, annotation, arguments->style.unit,
				  &count));
	if (!count)
		return error_advise(
			error_create("none of the %zu source files that have a cost was found",
				     annotation->files.count),
			"build with -g, or give --source-dir or --prefix-map");
	fprintf(stderr, "Annotated %zu of the %zu source files that have a cost.\n", count,
		annotation->files.count);
	return NULL;
}

static struct error *run(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	const struct text_list *symbols = &arguments->reading.filter.symbols;
	const char *name = operands[0] ?: symbols->count == 1 ? symbols->items[0] : NULL;
	TRY(refuse_operands(operands + (operands[0] != NULL)));

	if (arguments->json && arguments->output_dir)
		return error_usage("--output-dir writes text, so it does not go with --json");
	AUTO(reading_close) struct reading reading = { 0 };
	AUTO(annotations_deinit) struct annotations annotations = { 0 };
	TRY(annotate(arguments, name, &reading, &annotations));
	struct annotation *first = annotations.items;
	assert(first);
	if (arguments->output_dir)
		return write_tree(arguments, first);
	if (annotations.count == 1 && first->no_instructions &&
	    (arguments->style.assembly || !first->files.count))
		return TAKE(first->no_instructions);
	if (arguments->json) {
		if (first->no_instructions)
			notify_warn(&terminal_notifier, "%s", first->no_instructions->message);
		return annotation_print_json(stdout, first, arguments->style.unit);
	}
	vector_for_each(annotation, &annotations) {
		fputs(annotation == first ? "" : "\n", stdout);
		annotation_print(stdout, annotation, &arguments->style);
	}
	return NULL;
}

static void deinit(void *context)
{
	struct arguments *arguments = context;
	reading_options_deinit(&arguments->reading);
	file_search_deinit(&arguments->annotate.search);
}

const struct cli_command annotate_command = {
	.name = "annotate",
	.synopsis = "[OPTIONS] [SYMBOL]",
	.summary = "Show a function's source and instructions with their costs",
	.description = "Without SYMBOL, the costliest function outside the kernel.",
	.groups =
		(const struct cli_group[]){
			{ "Output", options },
			{ NULL, perf_annotate_options },
			SOURCE_GROUP(struct arguments, annotate.search),
			READING_GROUP(struct arguments, reading),
			{ 0 },
		},
	.examples =
		(const struct cli_example[]){
			{ "hotwait annotate parse_row",
			  "Its hottest lines, its source, and its instructions." },
			{ "hotwait annotate --view wait -s flush",
			  "The lines of flush that wait." },
			{ "hotwait annotate -i board.tar.zst --output-dir out",
			  "Every source file of an archive." },
			{ 0 },
		},
	.arguments_size = sizeof(struct arguments),
	.deinit = deinit,
	.run = run,
};
