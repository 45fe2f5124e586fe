#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/help.h"
#include "cli/oprofile/oprofile.h"
#include "cli/perf/commands.h"
#include "cli/terminal.h"
#include "config.h"

#define COMMAND(name) extern const struct cli_command name##_command;
#include "cli/commands.def"
#undef COMMAND

const struct cli_command *const cli_commands[] = {
#define COMMAND(name) &name##_command,
#include "cli/commands.def"
#undef COMMAND
	NULL,
};

static const struct cli_command *find_command(const char *name)
{
	for (const struct cli_command *const *each = cli_commands; *each; each++)
		if (text_equal((*each)->name, name))
			return *each;
	return NULL;
}

static struct error *run_help(void *arguments, char **operands, int *status)
{
	const struct cli_command *topic =
		operands[0] ? find_command(operands[0]) ?: perf_command_find(operands[0]) : NULL;
	if (topic)
		help_print_command(stdout, topic);
	else if (!operands[0])
		help_print_overview(stdout);
	else
		return error_advise(error_usage("there is no command '%s'", operands[0]),
				    "see: hotwait --help");
	return NULL;
}

static struct error *run_version(void *arguments, char **operands, int *status)
{
	/* Scripts choose their options by perf's version, and these are the options of 6.1. */
	puts(command_runs_as_perf() ? "perf version 6.1 (hotwait " HOTWAIT_VERSION ")" :
				      "hotwait " HOTWAIT_VERSION);
	return NULL;
}

/* These two are run like the others, but are not listed among them. */
static const struct cli_command help_command = { "help", "[COMMAND]",
						 "List the commands, or one's options",
						 .run = run_help };
static const struct cli_command version_command = { "version", "", "Print the version",
						    .run = run_version };

/* To perf, a word that is no command is never a program to record. */
static int refuse_command(const char *word)
{
	AUTO(error_release) struct error *err =
		perf_command_refuse(word) ?:
			error_advise(error_usage("there is no command '%s'", word),
				     "this perf is hotwait; see: perf --help");
	terminal_print_error(err);
	return EXIT_USAGE;
}

static int dispatch(int argc, char **argv)
{
	const struct oprofile_command *alias = argc ? oprofile_find(path_base_name(argv[0])) : NULL;
	if (alias)
		return oprofile_main(alias, argc, argv);
	if (argc > 1 && text_equal(argv[1], "--no-pager")) {
		argv[1] = argv[0];
		argv++;
		argc--;
	}
	if (argc < 2) {
		help_print_overview(stderr);
		return EXIT_USAGE;
	}
	const struct cli_command *command = find_command(argv[1]);
	if (text_equal(argv[1], "--version") || text_equal(argv[1], "version") ||
	    (argc == 2 && text_equal(argv[1], "-v")))
		command = &version_command;
	else if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") ||
		 text_equal(argv[1], "help"))
		command = &help_command;
	if (command)
		return command_main(command, argc - 1, argv + 1);
	int status;
	if (perf_command_main(argc, argv, &status))
		return status;
	return command_runs_as_perf() ? refuse_command(argv[1]) :
					command_main(&record_command, argc, argv);
}

/*
 * Keeps our files off the numbers of closed standard descriptors. What stands in can be neither
 * read nor written, and is closed again in any program that we start.
 */
static void reserve_standard_descriptors(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/", O_PATH | O_CLOEXEC);
}

/* A core of ours would be of no use, and might replace the target's. */
static void die_of(int number)
{
	fflush(NULL);
	prctl(PR_SET_DUMPABLE, 0);
	signal(number, SIG_DFL);
	sigset_t only;
	sigemptyset(&only);
	sigaddset(&only, number);
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);
	raise(number);
}

int main(int argc, char **argv)
{
	reserve_standard_descriptors();
	int status = dispatch(argc, argv);
	if (status < EXIT_KILLED)
		return status;
	/* The first process of a pid namespace survives that. */
	die_of(status - EXIT_KILLED);
	return 128 + status - EXIT_KILLED;
}
