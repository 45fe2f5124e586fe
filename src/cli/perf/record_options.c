#include <linux/perf_event.h>

#include "base/clock.h"
#include "cli/perf/options.h"
#include "run/session/recording.h"

#define FIELD(name) offsetof(struct recording_options, name)
#define DELAY_MAX_MS (UINT64_C(1) << 32)

static struct error *parse_delay(const char *text, void *field)
{
	uint64_t ms = 0;
	if (!text_equal(text, "-1") && !text_equal(text, "0") &&
	    error_discard(parse_positive(text, &ms)))
		return error_usage("'%s' is neither a number of milliseconds nor -1", text);
	*(uint64_t *)field = *text == '-' ? DELAY_UNTIL_ENABLED : MIN(ms, DELAY_MAX_MS) * NS_PER_MS;
	return NULL;
}

static struct error *parse_all_user(const char *text, void *field)
{
	*(const char **)field = "u";
	return NULL;
}

static struct error *parse_all_kernel(const char *text, void *field)
{
	*(const char **)field = "k";
	return NULL;
}

const struct cli_option perf_watching_options[] = {
	{ 'D', "delay", "MS", parse_delay, FIELD(delay_ns),
	  "Begin after this many milliseconds; with -1, when --control says so" },
	{ 0, "control", "fifo:CTL[,ACK]", parse_text, FIELD(control),
	  "Take enable, disable, ping and stop from this FIFO, or from fd:N[,M]" },
	{ 0, "all-user", NULL, parse_all_user, FIELD(capture.levels) },
	{ 0, "all-kernel", NULL, parse_all_kernel, FIELD(capture.levels) },
	ACCEPTED('v', "verbose", NULL),
	REFUSED(0, "group", "write the events between braces: -e '{A,B}'"),
	{ 0 },
};

static struct error *parse_data(const char *text, void *field)
{
	*(uint64_t *)field |= PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC;
	return NULL;
}

static struct error *parse_weight(const char *text, void *field)
{
	*(uint64_t *)field |= PERF_SAMPLE_WEIGHT;
	return NULL;
}

static struct error *parse_branch_filter(const char *text, void *field)
{
	/* In the order of the bits of enum perf_branch_sample_type. */
	static const char *const names[] = { "u",	  "k",	     "hv",	 "any",
					     "any_call",  "any_ret", "ind_call", "abort_tx",
					     "in_tx",	  "no_tx",   "cond",	 "stack",
					     "ind_jmp",	  "call",    "no_flags", "no_cycles",
					     "save_type", NULL };
	uint64_t *type = field;
	AUTO(text_list_deinit) struct text_list words = { 0 };
	text_list_split(&words, text ?: "any", ",");
	vector_for_each(word, &words) {
		int bit;
		TRY(parse_choice(*word, names, &bit));
		*type |= UINT64_C(1) << bit;
	}
	if (!(*type & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL))
		*type |= PERF_SAMPLE_BRANCH_ANY;
	return NULL;
}

/* A number of pages, or a size with a unit. What follows a comma is for hardware traces. */
static struct error *parse_ring_size(const char *text, void *field)
{
	static const char units[] = "BKMG";
	char *end;
	uint64_t count = strtoull(text, &end, 10);
	const char *unit = *end ? strchr(units, *end) : NULL;
	if (!count || count > UINT32_MAX || !strchr(",", end[unit != NULL]))
		return error_usage("'%s' is neither a number of pages nor a size such as 8M", text);
	*(uint64_t *)field = unit ? count << 10 * (unit - units) : count * (uint64_t)getpagesize();
	return NULL;
}

static struct error *parse_clock(const char *text, void *field)
{
	const char *name = text + (strncasecmp(text, "CLOCK_", 6) ? 0 : 6);
	if (!strcasecmp(name, "monotonic") || !strcasecmp(name, "mono") || text_equal(text, "1"))
		return NULL;
	return error_advise(error_usage("times cannot be those of %s", text),
			    "they are CLOCK_MONOTONIC's; report --since takes the time of day");
}

const struct cli_option perf_record_options[] = {
	{ 'd', "data", NULL, parse_data, FIELD(capture.sample_type),
	  "Keep each sample's data address and data source" },
	{ 'W', "weight", NULL, parse_weight, FIELD(capture.sample_type),
	  "Keep the cost that the processor gives each sample" },
	{ 'b', "branch-any", NULL, parse_branch_filter, FIELD(capture.branch_type),
	  "Keep the processor's record of the last branches" },
	{ 'j', "branch-filter", "KINDS", parse_branch_filter, FIELD(capture.branch_type) },
	{ 'm', "mmap-pages", "PAGES", parse_ring_size, FIELD(capture.least_ring_bytes) },
	{ 'k', "clockid", "CLOCK", parse_clock },
	{ 0, "off-cpu", NULL, parse_flag_off, FIELD(capture.no_waits) },
	{ 0, "switch-events", NULL, parse_flag_off, FIELD(capture.no_waits) },

	/* What every recording has. */
	ACCEPTED('s', "stat", NULL),
	ACCEPTED('T', "timestamp", NULL),
	ACCEPTED('P', "period", NULL),
	ACCEPTED('R', "raw-samples", NULL),
	ACCEPTED('z', "compression-level", "[LEVEL]"),
	ACCEPTED(0, "sample-cpu", NULL),
	ACCEPTED(0, "sample-identifier", NULL),
	ACCEPTED(0, "timestamp-boundary", NULL),
	ACCEPTED(0, "buildid-all", NULL),
	ACCEPTED(0, "buildid-mmap", NULL),
	/* Work that perf can leave out, or do in another way, and that hotwait never has. */
	ACCEPTED('B', "no-buildid", NULL),
	ACCEPTED('N', "no-buildid-cache", NULL),
	ACCEPTED('r', "realtime", "PRIORITY"),
	ACCEPTED(0, "no-bpf-event", NULL),
	ACCEPTED(0, "no-buffering", NULL),
	ACCEPTED(0, "per-thread", NULL),
	ACCEPTED(0, "aio", "[COUNT]"),
	ACCEPTED(0, "threads", "[LAYOUT]"),
	ACCEPTED(0, "affinity", "KIND"),
	ACCEPTED(0, "mmap-flush", "SIZE"),
	ACCEPTED(0, "proc-map-timeout", "MS"),
	ACCEPTED(0, "num-thread-synthesize", "COUNT"),
	ACCEPTED(0, "synth", "KINDS"),
	ACCEPTED(0, "tail-synthesize", NULL),

	REFUSED('u', "uid", "give the user's processes with -p \"$(pgrep -d, -u USER)\""),
	REFUSED('n', "no-samples", "count with hotwait stat"),
	REFUSED('I', "intr-regs", "registers are never stored; -d keeps data addresses"),
	REFUSED(0, "user-regs", "registers are never stored; -d keeps data addresses"),
	REFUSED(0, "phys-data", "-d keeps virtual addresses"),
	REFUSED(0, "data-page-size", "-d keeps data addresses"),
	REFUSED(0, "code-page-size", "sample -e iTLB-load-misses"),
	REFUSED(0, "transaction", "-j in_tx keeps the branches within transactions"),
	REFUSED('S', "snapshot", "hardware traces are not recorded; -b keeps branches"),
	REFUSED(0, "aux-sample", "hardware traces are not recorded; -b keeps branches"),
	REFUSED(0, "overwrite", "hotwait daemon keeps the latest stretch of time"),
	REFUSED(0, "switch-output", "hotwait daemon writes one file after another"),
	REFUSED(0, "switch-output-event", "hotwait daemon writes one file after another"),
	REFUSED(0, "switch-max-files", "hotwait daemon removes its oldest files"),
	REFUSED(0, "timestamp-filename", "name the file with -o"),
	REFUSED(0, "max-size", "limit the time with --duration"),
	REFUSED(0, "user-callchains", "--all-user leaves the kernel out"),
	REFUSED(0, "kernel-callchains", "--all-kernel samples only the kernel"),
	REFUSED(0, "all-cgroups", "-G records one cgroup"),
	REFUSED(0, "namespaces", "each thread's id in its own pid namespace is kept anyway"),
	REFUSED(0, "exclude-perf", "write --filter 'comm != \"hotwait\"'"),
	REFUSED(0, "running-time", "hotwait stat says how long each event had a counter"),
	REFUSED(0, "strict-freq", "a rate that is too high is lowered, with a warning"),
	REFUSED(0, "kcore", "give the kernel's image with --vmlinux"),
	REFUSED(0, "debuginfod", "set DEBUGINFOD_URLS"),
	REFUSED(0, "dry-run", "record the program true, with -o /dev/null"),
	{ 0 },
};
