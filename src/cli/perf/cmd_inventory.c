/* evlist and buildid-list. */
#include <inttypes.h>

#include "cli/perf/options.h"
#include "cli/reading.h"
#include "cli/terminal.h"
#include "load/inventory.h"

struct arguments {
	struct load_options load;
	bool rates, with_hits;
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option input_options[] = {
	{ 'i', "input", "FILE", parse_text, FIELD(load.path), "A recording or a perf.data" },
	{ 'f', "force", NULL, parse_flag, FIELD(load.force), "Read a file that another user owns" },
	{ 0 },
};

static const struct cli_option evlist_options[] = {
	{ 'F', "freq", NULL, parse_flag, FIELD(rates), "Add each one's frequency or period" },
	REFUSED('v', "verbose", "-F gives the frequency or the period"),
	REFUSED('g', "group", "without it, each event has a line"),
	REFUSED(0, "trace-fields", "hotwait list EVENT shows a tracepoint's fields"),
	{ 0 },
};

static const struct cli_option buildid_options[] = {
	{ 'H', "with-hits", NULL, parse_flag, FIELD(with_hits),
	  "Only those that samples pass through" },
	ACCEPTED('v', "verbose", NULL),
	REFUSED('k', "kernel", "the line of [kernel.kallsyms] has the recorded kernel's"),
	REFUSED('m', "kernel-maps", "hotwait script --show-mmap-events prints mappings"),
	{ 0 },
};

static struct error *run_evlist(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	TRY(reading_refuse_operands(operands));
	arguments->load.notifier = &terminal_notifier;
	AUTO(inventory_deinit) struct inventory inventory = { 0 };
	TRY(inventory_load(&arguments->load, &inventory));
	vector_for_each(event, &inventory.events) {
		text_print(stdout, event->name);
		if (arguments->rates)
			printf(": sample_%s=%" PRIu64, event->frequency ? "freq" : "period",
			       event->frequency ?: event->period);
		putchar('\n');
	}
	return NULL;
}

static struct error *run_buildid_list(void *context, char **operands, int *status)
{
	struct arguments *arguments = context;
	struct load_options *load = &arguments->load;
	TRY(reading_refuse_operands(operands));
	load->notifier = &terminal_notifier;
	load->no_lines = true;
	AUTO(inventory_deinit) struct inventory inventory = { 0 };
	/* A pipe's header lists none, and a pipe cannot be read twice. */
	if (!arguments->with_hits && !text_equal(load_path(load), "-"))
		TRY(inventory_load(load, &inventory));
	if (!inventory.binaries.count) {
		AUTO(profile_release) struct profile *profile = NULL;
		TRY(profile_load(load, &profile));
		inventory_add_profile(&inventory, profile);
	}
	vector_for_each(binary, &inventory.binaries) {
		AUTO(mem_free) char *line =
			string_format("%-40s %s", binary->build_id, binary->path);
		text_print(stdout, line);
		putchar('\n');
	}
	return NULL;
}

const struct cli_command evlist_command = {
	.name = "evlist",
	.synopsis = "[OPTIONS]",
	.summary = "List a recording's events",
	.groups = (const struct cli_group[]){ { "Options", input_options },
					      { NULL, evlist_options },
					      { 0 } },
	.arguments_size = sizeof(struct arguments),
	.run = run_evlist,
};

const struct cli_command buildid_list_command = {
	.name = "buildid-list",
	.synopsis = "[OPTIONS]",
	.summary = "List a recording's binaries, with their build ids",
	.groups = (const struct cli_group[]){ { "Options", input_options },
					      { NULL, buildid_options },
					      { 0 } },
	.arguments_size = sizeof(struct arguments),
	.run = run_buildid_list,
};
