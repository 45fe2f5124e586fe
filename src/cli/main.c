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

int main(int argc, char **argv)
{
	const struct oprofile_command *alias = argc ? oprofile_find(path_base_name(argv[0])) : NULL;
	if (alias)
		return oprofile_main(alias, argc, argv);
	if (argc < 2) {
		help_print_overview(stderr);
		return EXIT_USAGE;
	}
	if (text_equal(argv[1], "--version")) {
		puts("hotwait " HOTWAIT_VERSION);
		return 0;
	}
	if (text_equal(argv[1], "--help") || text_equal(argv[1], "-h") ||
	    text_equal(argv[1], "help")) {
		const struct cli_command *topic = argc > 2 ? find_command(argv[2]) : NULL;
		if (topic)
			help_print_command(stdout, topic);
		else
			help_print_overview(stdout);
		return 0;
	}
	const struct cli_command *command = find_command(argv[1]);
	if (command)
		return command_main(command, argc - 1, argv + 1);
	return command_main(&record_command, argc, argv);
}
