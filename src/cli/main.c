#include "base/file.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/help.h"
#include "cli/oprofile/oprofile.h"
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
	const struct cli_command *topic = operands[0] ? find_command(operands[0]) : NULL;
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
	puts("hotwait " HOTWAIT_VERSION);
	return NULL;
}

/* These two are run like the others, but are not listed among them. */
static const struct cli_command help_command = { "help", "[COMMAND]",
						 "List the commands, or one's options",
						 .run = run_help };
static const struct cli_command version_command = { "--version", "", "Print the version",
						    .run = run_version };

int main(int argc, char **argv)
{
	const struct oprofile_command *alias = argc ? oprofile_find(path_base_name(argv[0])) : NULL;
	if (alias)
		return oprofile_main(alias, argc, argv);
	if (argc < 2) {
		help_print_overview(stderr);
		return EXIT_USAGE;
	}
	const struct cli_command *command = find_command(argv[1]);
	if (text_equal(argv[1], "--version"))
		command = &version_command;
	else if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") ||
		 text_equal(argv[1], "help"))
		command = &help_command;
	if (command)
		return command_main(command, argc - 1, argv + 1);
	return command_main(&record_command, argc, argv);
}
