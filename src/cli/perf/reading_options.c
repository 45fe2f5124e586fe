#include "cli/perf/options.h"
#include "cli/reading.h"

#define FIELD(name) offsetof(struct reading_options, name)
#define NO_TRACES "hardware traces are not decoded; record branches with -b"

const struct cli_option perf_reading_options[] = {
	{ 0, "inline", NULL, parse_flag_off, FIELD(filter.no_inline) },
	{ 0, "demangle", NULL, parse_flag_off, FIELD(load.no_demangle) },
	{ 0, "no-demangle", NULL, parse_flag, FIELD(load.no_demangle) },
	ACCEPTED('v', "verbose", NULL),
	ACCEPTED(0, "demangle-kernel", NULL),
	ACCEPTED(0, "no-itrace", NULL),
	ACCEPTED(0, "ignore-vmlinux", NULL),
	REFUSED('k', "vmlinux", "give it to record, or to annotate"),
	REFUSED(0, "kallsyms", "put perf's cache in $PERF_BUILDID_DIR, as perf archive makes it"),
	REFUSED('D', "dump-raw-trace", "hotwait script prints every sample"),
	REFUSED('I', "show-info", "--header describes the machine"),
	REFUSED(0, "itrace", NO_TRACES),
	REFUSED(0, "stitch-lbr", "record without lbr, for whole stacks"),
	REFUSED(0, "switch-on", "choose a stretch with --time or --region"),
	REFUSED(0, "switch-off", "choose a stretch with --time or --region"),
	REFUSED(0, "full-source-path", "hotwait annotate gives whole paths"),
	{ 0 },
};

const struct cli_option perf_script_options[] = {
	REFUSED('s', "script", "pipe this output to your script"),
	REFUSED('g', "gen-script", "pipe this output to your script"),
	REFUSED('l', "list", "for flame graphs and Firefox's profiler, see hotwait export"),
	REFUSED(0, "dlfilter", "pipe this output to a filter"),
	REFUSED(0, "show-task-events", "hotwait report --sort command lists the processes"),
	REFUSED(0, "show-switch-events", "--view wait prints the waits"),
	REFUSED(0, "show-lost-events", "hotwait report --summary counts the losses"),
	REFUSED(0, "per-event-dump", "-e prints one event"),
	REFUSED(0, "call-trace", NO_TRACES),
	REFUSED(0, "call-ret-trace", NO_TRACES),
	REFUSED(0, "insn-trace", NO_TRACES),
	{ 0 },
};

const struct cli_option perf_annotate_options[] = {
	ACCEPTED('l', "print-line", NULL),
	ACCEPTED('P', "full-paths", NULL),
	ACCEPTED('m', "modules", NULL),
	ACCEPTED('q', "quiet", NULL),
	ACCEPTED('v', "verbose", NULL),
	ACCEPTED(0, "stdio2", NULL),
	ACCEPTED(0, "skip-missing", NULL),
	REFUSED(0, "no-source", "-a shows the instructions alone"),
	REFUSED('n', "show-nr-samples", "--json has the samples of each line"),
	REFUSED(0, "show-total-period", "--json has the weight of each line"),
	REFUSED(0, "asm-raw", "objdump -d shows the bytes"),
	REFUSED(0, "tui", "in hotwait report, the key a annotates a function"),
	REFUSED(0, "group", "-e chooses one event"),
	{ 0 },
};
