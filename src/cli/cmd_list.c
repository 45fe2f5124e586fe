#include "cli/terminal.h"
#include "cli/values.h"
#include "output/counts/list.h"

struct arguments {
	bool all, json;
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ 0, "all", NULL, parse_flag, FIELD(all),
	  "Also those that do not open here, each with why" },
	{ 0, "json", NULL, parse_flag, FIELD(json), "Print JSON" },
	{ 0 },
};

static struct error *run(void *context, char **operands, int *status)
{
	const struct arguments *arguments = context;
	AUTO(found_events_deinit) struct found_events found = { 0 };
	event_search(operands, &found);
	if (arguments->json) {
		json_auto_t *document = found_events_json(&found, arguments->all);
		return json_print(stdout, document);
	}
	if (!found.count) {
		struct error *err = error_create("no event matches '%s'", operands[0]);
		return found.no_tracepoints ? error_advise(err, "but %s", found.no_tracepoints) :
					      err;
	}
	struct text_style style = { terminal_has_colour(stdout), terminal_width(stdout) };
	found_events_print(stdout, &found, arguments->all, &style);
	return NULL;
}

const struct cli_command list_command = {
	.name = "list",
	.synopsis = "[OPTIONS] [WORD...]",
	.summary = "Name the events that open on this machine",
	.description =
		"A word is part of a name or a description, a shell pattern, or a kind: hardware, "
		"software, cache, pmu, vendor or tracepoint.\n\n"
		"Beside these names, -e takes modifiers (cycles:u), groups ({cycles,instructions}), "
		"raw codes (r1a8), a PMU's terms (cpu/event=0xa8,umask=1/), breakpoints "
		"(mem:0x404030/8:w) and OProfile's form (CPU_CYCLES:100000:0:1:1).",
	.groups = (const struct cli_group[]){ { "Options", options }, { 0 } },
	.examples =
		(const struct cli_example[]){
			{ "hotwait list tlb", "Whatever has to do with the TLB" },
			{ "hotwait list 'sched:*'",
			  "The scheduler's tracepoints, with their fields" },
			{ 0 },
		},
	.arguments_size = sizeof(struct arguments),
	.run = run,
};
