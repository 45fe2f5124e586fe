#include "output/text/opreport.h"

#include <inttypes.h>

#include "analysis/query/totals.h"
#include "base/file.h"
#include "output/text/style.h"

#define RULE "-------------------------------------------------------------------------------\n"
#define IMAGE_WIDTH 24
#define LINE_INFO_WIDTH 27

struct printer {
	FILE *stream;
	const struct query *query;
	const struct opreport_options *options;
	struct counts counts;
};

static bool is_whole_kernel(const struct printer *printer, const struct function *function)
{
	return printer->options->counts.whole_kernel && function->code == CODE_KERNEL;
}

static const char *image_name(const struct printer *printer, const struct function *function)
{
	const struct profile *profile = printer->query->profile;
	const struct profile_object *object = &profile->objects.items[function->object];
	const char *path = profile_string(profile, object->path);
	if (is_whole_kernel(printer, function))
		path = "/no-vmlinux";
	else if (object->kind == OBJECT_KERNEL)
		path = printer->options->vmlinux ?: "/proc/kallsyms";
	else if (object->kind != OBJECT_FILE)
		return function->dso;
	return printer->options->long_filenames ? path : path_base_name(path);
}

static void print_padded(FILE *stream, const char *text, size_t width)
{
	text_print(stream, text);
	fprintf(stream, "%*s ", (int)(width - MIN(text_width(text), width)), "");
}

static void print_line_info(const struct printer *printer, const struct function *function)
{
	const struct profile *profile = printer->query->profile;
	const struct profile_function *source = &profile->functions.items[function->source];
	const char *file = profile_string(profile, source->file);
	AUTO(mem_free) char *text = string_format(
		"%s:%" PRIu32, printer->options->long_filenames ? file : path_base_name(file),
		source->line);
	bool known = source->line && !is_whole_kernel(printer, function);
	print_padded(printer->stream, known ? text : "(no location information)", LINE_INFO_WIDTH);
}

static void print_symbol(const struct printer *printer, const char *indent, uint32_t index,
			 uint64_t samples, uint64_t whole, const char *suffix)
{
	const struct function *function = &printer->query->functions.items[index];
	fprintf(printer->stream, "%s%-8" PRIu64 " %7.4f  ", indent, samples,
		percent_of(samples, whole));
	if (printer->options->debug_info)
		print_line_info(printer, function);
	print_padded(printer->stream, image_name(printer, function), IMAGE_WIDTH);
	text_print(printer->stream,
		   is_whole_kernel(printer, function) ? "/no-vmlinux" : function->name);
	fprintf(printer->stream, "%s\n", suffix);
}

/* Its callers above, the least first; itself; then its own time among its callees. */
static void print_entry(const struct printer *printer, const struct counts_row *row)
{
	const struct counts_arcs *arcs = &printer->counts.arcs;
	uint64_t from_callers = 0, in_callees = row->samples;
	vector_for_each(arc, arcs) {
		from_callers += arc->callee == row->function ? arc->samples : 0;
		in_callees += arc->caller == row->function ? arc->samples : 0;
	}
	for (size_t i = arcs->count; i-- > 0;)
		if (arcs->items[i].callee == row->function)
			print_symbol(printer, "  ", arcs->items[i].caller, arcs->items[i].samples,
				     from_callers, "");
	print_symbol(printer, "", row->function, row->samples, printer->counts.samples, "");

	bool self_shown = false;
	for (size_t i = 0; i <= arcs->count; i++) {
		const struct counts_arc *arc = i < arcs->count ? &arcs->items[i] : NULL;
		if (!self_shown && (!arc || arc->samples <= row->samples)) {
			print_symbol(printer, "  ", row->function, row->samples, in_callees,
				     " [self]");
			self_shown = true;
		}
		if (arc && arc->caller == row->function)
			print_symbol(printer, "  ", arc->callee, arc->samples, in_callees, "");
	}
	fputs(RULE, printer->stream);
}

static void print_header(const struct printer *printer, bool by_image)
{
	const struct profile *profile = printer->query->profile;
	const char *model = profile_string(profile, profile->recording.cpu_model);
	const char *event = query_event_name(printer->query);
	AUTO(mem_free) char *name = string_copy_n(event, strcspn(event, ":"));
	FILE *stream = printer->stream;
	fputs("CPU: ", stream);
	text_print(stream, *model ? model : arch_info(profile->recording.arch)->name);
	fputs("\nCounted ", stream);
	text_print(stream, name);
	const struct profile_event *row =
		profile->events.count ? &profile->events.items[printer->query->event] : NULL;
	if (row && row->period)
		fprintf(stream, " events with a count of %" PRIu64 "\n", row->period);
	else
		fprintf(stream, " events at %" PRIu64 " Hz\n", row ? row->frequency : 0);

	if (by_image) {
		text_print_fitted(stream, name, 17, true);
		fputs("|\n  samples|      %|\n------------------\n", stream);
	} else {
		fprintf(stream, "samples  %%        %-*s%-*s symbol name\n",
			printer->options->debug_info ? LINE_INFO_WIDTH + 1 : 0,
			printer->options->debug_info ? "linenr info" : "", IMAGE_WIDTH,
			"image name");
	}
}

void opreport_print(FILE *stream, const struct query *query, const struct opreport_options *options)
{
	struct printer printer = { stream, query, options };
	counts_init(&printer.counts, query, &options->counts);
	const struct counts *counts = &printer.counts;
	bool by_image = !options->symbols && !options->callgraph && !options->debug_info;
	if (!options->no_header)
		print_header(&printer, by_image);
	if (options->callgraph)
		fputs(RULE, stream);

	vector_for_each(row, by_image ? &counts->images : &counts->functions) {
		double share = percent_of(row->samples, counts->samples);
		if (share < options->threshold_percent)
			break;
		if (by_image) {
			fprintf(stream, "%9" PRIu64 " %7.4f ", row->samples, share);
			text_print(stream,
				   image_name(&printer, &query->functions.items[row->function]));
			fputc('\n', stream);
		} else if (options->callgraph) {
			print_entry(&printer, row);
		} else if (row->samples) {
			print_symbol(&printer, "", row->function, row->samples, counts->samples,
				     "");
		}
	}
	counts_deinit(&printer.counts);
}
