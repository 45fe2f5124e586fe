#include "base/clock.h"
#include "cli/perf/options.h"
#include "run/stat/stat.h"

#define FIELD(name) offsetof(struct stat_options, name)
#define TIMEOUT_MAX_MS (UINT64_C(1) << 32)

static struct error *parse_timeout(const char *text, void *field)
{
	uint64_t ms;
	TRY(parse_positive(text, &ms));
	*(uint64_t *)field = MIN(ms, TIMEOUT_MAX_MS) * NS_PER_MS;
	return NULL;
}

static struct error *parse_topdown(const char *text, void *field)
{
	return parse_text_list("TopdownL1", field);
}

static struct error *parse_topdown_level(const char *text, void *field)
{
	return text_equal(text, "1") ? NULL : error_usage("only level 1 is computed");
}

const struct cli_option perf_stat_options[] = {
	{ 'M', "metrics", "NAMES", parse_text_list, FIELD(metrics),
	  "Compute these, such as IPC, or the groups Summary, Branches, Cache and TLB" },
	{ 0, "topdown", NULL, parse_topdown, FIELD(metrics),
	  "Divide the processor's slots into retiring, misspeculated and stalled" },
	{ 0, "td-level", "LEVEL", parse_topdown_level },
	{ 'n', "null", NULL, parse_flag, FIELD(no_events) },
	{ 0, "table", NULL, parse_flag, FIELD(lists_runs) },
	{ 0, "timeout", "MS", parse_timeout, FIELD(watch.duration_ns) },
	{ 0, "interval-count", "N", parse_positive, FIELD(interval_count) },
	{ 0, "pre", "COMMAND", parse_text, FIELD(before_run) },
	{ 0, "post", "COMMAND", parse_text, FIELD(after_run) },

	ACCEPTED('B', "big-num", NULL),
	ACCEPTED(0, "scale", NULL),
	ACCEPTED(0, "hybrid-merge", NULL),
	ACCEPTED(0, "metric-no-group", NULL),
	ACCEPTED(0, "no-csv-summary", NULL),

	REFUSED(0, "no-big-num", "-x, prints numbers without separators"),
	REFUSED(0, "no-scale", "--exact reruns the program, so that nothing is scaled"),
	REFUSED('S', "sync", "write --pre sync"),
	REFUSED('g', NULL, "write the events between braces: -e '{A,B}'"),
	REFUSED('T', "transaction", "count -e tx-start,tx-abort"),
	REFUSED(0, "filter", "hotwait record --filter counts the hits that pass"),
	REFUSED(0, "metric-only", "-x, and --json give each metric a line or an object"),
	REFUSED(0, "summary", "without -x, the totals follow the intervals anyway"),
	REFUSED(0, "interval-clear", "hotwait top redraws the screen"),
	REFUSED(0, "per-core", "-A gives each CPU"),
	REFUSED(0, "per-die", "-A gives each CPU"),
	REFUSED(0, "per-socket", "-A gives each CPU"),
	REFUSED(0, "per-node", "-A gives each CPU"),
	REFUSED(0, "no-merge", "name each PMU, as in -e cpu_core/cycles/"),
	REFUSED(0, "cputype", "name the PMU, as in -e cpu_core/cycles/"),
	REFUSED(0, "for-each-cgroup", "-G counts one cgroup"),
	REFUSED(0, "smi-cost", "count -a -e msr/smi/"),
	REFUSED(0, "iostat", "count the uncore events that hotwait list shows"),
	REFUSED(0, "quiet", "write -o /dev/null"),
	{ 0 },
};
