#include "cli/manual.h"

#include <ctype.h>

#include "config.h"

/* Prints `text` so that none of it is taken for markup, and options can be copied as shown. */
static void print_escaped(FILE *stream, const char *text)
{
	for (const char *at = text; *at; at++) {
		bool begins_line = at == text || at[-1] == '\n';
		if (*at == '\n' && at[1] == '\n')
			fputs("\n.PP", stream);
		else if (*at == '\\')
			fputs("\\e", stream);
		else if (*at == '-')
			fputs("\\-", stream);
		else if (*at == '\'')
			fputs("\\(aq", stream);
		else if (*at == '.' && begins_line)
			fputs("\\&.", stream);
		else
			fputc(*at, stream);
	}
}

static void print_line(FILE *stream, const char *markup, const char *text)
{
	fputs(markup, stream);
	print_escaped(stream, text);
	fputs(*markup ? "\\fR\n" : "\n", stream);
}

static void print_capitals(FILE *stream, const char *text)
{
	for (; *text; text++)
		fputc(toupper((unsigned char)*text), stream);
}

static void print_head(FILE *stream, const char *page, const char *summary)
{
	fputs(".TH ", stream);
	print_capitals(stream, page);
	fputs(" 1 \"\" \"hotwait " HOTWAIT_VERSION "\"\n.nh\n.ad l\n.SH NAME\n", stream);
	fprintf(stream, "%s \\- ", page);
	print_line(stream, "", summary);
}

static void print_option(FILE *stream, const struct cli_option *option)
{
	fputs(".TP\n", stream);
	if (option->letter)
		fprintf(stream, "\\fB\\-%c\\fR%s", option->letter, option->name ? ", " : "");
	if (option->name) {
		fputs("\\fB\\-\\-", stream);
		print_escaped(stream, option->name);
	}
	print_line(stream, option->value ? " \\fI" : "\\&", option->value ?: "");
	print_line(stream, "", option->help);
}

static void print_exit_status(FILE *stream, const struct cli_command *command)
{
	fputs(".SH EXIT STATUS\n", stream);
	if (command->passes_status)
		fputs("That of the program, or 128 plus the signal that ended it;\n"
		      "127 if it was not found, 126 if it could not be run,\n"
		      "and 125 if hotwait itself failed.\n",
		      stream);
	else
		fputs("0 on success, 1 on failure and 2 on wrong usage,\n"
		      "unless an option above says otherwise.\n",
		      stream);
}

void manual_print_command(FILE *stream, const struct cli_command *command)
{
	AUTO(mem_free) char *page = string_format("hotwait-%s", command->name);
	print_head(stream, page, command->summary);
	fprintf(stream, ".SH SYNOPSIS\n.B hotwait %s\n", command->name);
	print_line(stream, "\\&", command->synopsis);
	fputs(".SH DESCRIPTION\n", stream);
	print_line(stream, "", command->description ?: command->summary);

	for (const struct cli_group *group = command->groups; group && group->options; group++) {
		if (group->title) {
			fputs(".SH ", stream);
			print_capitals(stream, group->title);
			fputc('\n', stream);
		}
		for (const struct cli_option *option = group->options; option->parse; option++)
			if (option->help)
				print_option(stream, option);
	}
	print_exit_status(stream, command);
	if (command->examples)
		fputs(".SH EXAMPLES\n", stream);
	for (const struct cli_example *each = command->examples; each && each->command; each++) {
		print_line(stream, ".TP\n\\fB", each->command);
		print_line(stream, "", each->purpose);
	}
	fputs(".SH SEE ALSO\n.BR hotwait (1)\n", stream);
}

void manual_print_overview(FILE *stream)
{
	print_head(stream, "hotwait", "Say where a program's time went");
	fputs(".SH SYNOPSIS\n"
	      ".B hotwait\n[OPTIONS] [\\-\\-] PROGRAM...\n.br\n"
	      ".B hotwait\nCOMMAND [OPTIONS]\n"
	      ".SH DESCRIPTION\n"
	      "Every thread is always running, waiting for a CPU, or blocked.\n"
	      "One recording accounts for all three, with whole call stacks,\n"
	      "on binaries as they ship, with or without root.\n"
	      "Given a program in place of a command, hotwait records it and prints a summary.\n"
	      ".SH COMMANDS\n",
	      stream);
	for (const struct cli_command *const *each = cli_commands; *each; each++) {
		fprintf(stream, ".TP\n.BR hotwait\\-%s (1)\n", (*each)->name);
		print_line(stream, "", (*each)->summary);
	}
	fputs(".SH ENVIRONMENT\n"
	      ".TP\n.B DEBUGINFOD_URLS\nServers to ask for debug files.\n"
	      ".TP\n.B NO_COLOR\nIf set, nothing is coloured.\n"
	      ".SH FILES\n"
	      ".TP\n.I hotwait.data\nThe latest recording.\n"
	      ".TP\n.I hotwait.data.old\nThe one before.\n"
	      ".SH SEE ALSO\n.BR libhotwait (3),\n.BR perf (1)\n",
	      stream);
}
