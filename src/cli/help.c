#include "cli/help.h"

#include <string.h>

#define WIDTH 80
#define OPTION_COLUMN 28

/* Prints the words of `text` from `column` on, and wraps to `indent`. */
static void print_wrapped(FILE *stream, const char *text, int column, int indent)
{
	while (*text) {
		int length = (int)strcspn(text, " \n");
		if (column > indent && column + 1 + length > WIDTH)
			column = fprintf(stream, "\n%*s", indent, "") - 1;
		column += fprintf(stream, "%s%.*s", column > indent ? " " : "", length, text);
		for (text += length; *text == '\n'; text++)
			column = fprintf(stream, "\n%*s", indent, "") - 1;
		text += strspn(text, " ");
	}
	fputc('\n', stream);
}

static void print_option(FILE *stream, const struct cli_option *option)
{
	int column =
		option->letter ? fprintf(stream, "  -%c", option->letter) : fprintf(stream, "    ");
	if (option->name)
		column += fprintf(stream, "%s--%s", option->letter ? ", " : "  ", option->name);
	if (option->value)
		column += fprintf(stream, " %s", option->value);
	if (column + 2 > OPTION_COLUMN)
		column = fprintf(stream, "\n") - 1;
	fprintf(stream, "%*s", OPTION_COLUMN - column, "");
	print_wrapped(stream, option->help, OPTION_COLUMN, OPTION_COLUMN);
}

void help_print_command(FILE *stream, const struct cli_command *command)
{
	fprintf(stream, "Usage: hotwait %s %s\n\n%s.\n", command->name, command->synopsis,
		command->summary);
	if (command->description) {
		fputc('\n', stream);
		print_wrapped(stream, command->description, 0, 0);
	}
	for (const struct cli_group *group = command->groups; group && group->options; group++) {
		if (group->title)
			fprintf(stream, "\n%s:\n", group->title);
		for (const struct cli_option *option = group->options; option->parse; option++)
			if (option->help)
				print_option(stream, option);
	}
	if (command->examples)
		fputs("\nExamples:\n", stream);
	for (const struct cli_example *each = command->examples; each && each->command; each++) {
		fprintf(stream, "  %s\n      ", each->command);
		print_wrapped(stream, each->purpose, 6, 6);
	}
}

void help_print_overview(FILE *stream)
{
	fputs("Usage: hotwait [OPTIONS] [--] PROGRAM...   record it and say where its time went\n"
	      "       hotwait COMMAND [OPTIONS]\n\nCommands:\n",
	      stream);
	for (const struct cli_command *const *each = cli_commands; *each; each++)
		fprintf(stream, "  %-12s %s\n", (*each)->name, (*each)->summary);
	fputs("\nAs in perf: buildid-list, evlist, inject, mem, sched, trace -s, version.\n"
	      "\nExamples:\n"
	      "  hotwait ./program          run it, and print the summary\n"
	      "  hotwait -p 1234            watch a running process until Ctrl-C\n"
	      "  hotwait report             look through the last recording\n"
	      "  hotwait doctor             see what this machine allows\n"
	      "\nhotwait COMMAND --help lists a command's options; hotwait --version gives the "
	      "version.\n",
	      stream);
}
