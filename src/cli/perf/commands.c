#include "cli/perf/commands.h"

#include "base/text.h"
#include "cli/terminal.h"

extern const struct cli_command buildid_list_command, evlist_command, inject_command,
	mem_record_command, report_command, sched_latency_command, sched_record_command,
	sched_timehist_command, script_command, trace_command;

static const struct alias {
	const char *word, *second_word;
	const struct cli_command *command;
	const char *options; /* they go ahead of the user's, and so give way to those */
} aliases[] = {
	{ "buildid-list", NULL, &buildid_list_command, "" },
	{ "evlist", NULL, &evlist_command, "" },
	{ "inject", NULL, &inject_command, "-q -i - -o -" },
	{ "trace", NULL, &trace_command, "" },
	{ "mem", "record", &mem_record_command, "-d -W" },
	{ "mem", "report", &report_command, "--mem-mode" },
	{ "sched", "record", &sched_record_command, "" },
	{ "sched", "latency", &sched_latency_command, "" },
	{ "sched", "timehist", &sched_timehist_command, "" },
	{ "sched", "script", &script_command, "--view wait" },
};

static const struct {
	const char *word, *nearest;
} lacking[] = {
	{ "bench", "hotwait compare times any two commands" },
	{ "buildid-cache", "a recording holds its names; hotwait archive adds its binaries" },
	{ "c2c", "hotwait mem report --sort daddr,snoop shows contended addresses" },
	{ "config", "there are no settings: give options" },
	{ "data", "hotwait export writes other formats" },
	{ "ftrace", "hotwait record -e takes tracepoints" },
	{ "iostat", "hotwait report --view wait shows who waited for which file" },
	{ "kallsyms", "look the name up in /proc/kallsyms" },
	{ "kmem", "hotwait record -e 'kmem:*' records the kernel's allocations" },
	{ "kvm", "run hotwait inside the guest" },
	{ "kwork", "hotwait record -e takes the irq and workqueue tracepoints" },
	{ "lock", "record as usual, and run hotwait locks" },
	{ "probe", "hotwait record -e takes the probes that exist in tracefs" },
	{ "test", "hotwait doctor tries what this machine allows" },
	{ "timechart", "hotwait export -o FILE.html has a timeline" },
};

const struct cli_command *perf_command_find(const char *word)
{
	for (const struct alias *alias = aliases; alias < aliases + ARRAY_SIZE(aliases); alias++)
		if (text_equal(alias->word, word) && !alias->second_word)
			return alias->command;
	return NULL;
}

/* Where in argv the alias's last word is, or 0. perf takes options ahead of a second word too. */
static int find_last_word(const struct alias *alias, int argc, char **argv)
{
	if (!alias->second_word)
		return 1;
	for (int i = 2; i < argc && !text_equal(argv[i], "--"); i++) {
		const char *word = argv[i];
		if (strlen(word) >= 3 && text_starts_with(alias->second_word, word))
			return i;
		if (*word != '-' && *argv[i - 1] != '-')
			break;
	}
	return 0;
}

static int run_alias(const struct alias *alias, int last_word, int argc, char **argv)
{
	AUTO(text_list_deinit) struct text_list options = { 0 };
	text_list_split(&options, alias->options, " ");
	AUTO(vector_deinit) VECTOR(char *) words = { 0 };
	vector_push(&words, argv[last_word]);
	vector_for_each(option, &options)
		vector_push(&words, *option);
	/* Ahead of the second word, -t is mem's own option. */
	for (int i = 2; i <= argc; i++)
		if (i != last_word)
			vector_push(&words, i < last_word && text_equal(argv[i], "-t") ? "--type" :
											 argv[i]);
	return command_main(alias->command, (int)words.count - 1, words.items);
}

bool perf_command_main(int argc, char **argv, int *status)
{
	AUTO(vector_deinit) struct buffer choices = { 0 };
	for (const struct alias *alias = aliases; alias < aliases + ARRAY_SIZE(aliases); alias++) {
		if (!text_equal(alias->word, argv[1]))
			continue;
		int last_word = find_last_word(alias, argc, argv);
		if (last_word) {
			*status = run_alias(alias, last_word, argc, argv);
			return true;
		}
		buffer_printf(&choices, "%s%s", choices.count ? ", " : "", alias->second_word);
	}
	if (!choices.count)
		return false;
	AUTO(error_release) struct error *err = error_advise(
		error_usage("of perf's %s commands, hotwait has: %s", argv[1],
			    buffer_text(&choices)),
		"to record a program of that name, write: hotwait record -- %s", argv[1]);
	terminal_print_error(err);
	*status = EXIT_USAGE;
	return true;
}

struct error *perf_command_refuse(const char *word)
{
	for (size_t i = 0; i < ARRAY_SIZE(lacking); i++)
		if (text_equal(lacking[i].word, word))
			return error_advise(error_usage("hotwait lacks perf's command '%s'", word),
					    "%s", lacking[i].nearest);
	return NULL;
}
