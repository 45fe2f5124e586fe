#include "cli/completion.h"

#include "base/text.h"
#include "cli/command.h"

/* What to offer for a value. */
enum offer { OFFER_NOTHING, OFFER_FILES, OFFER_FOLDERS, OFFER_WORDS };

typedef void option_printer(FILE *stream, const struct cli_command *command,
			    const struct cli_option *option);

#define WORD_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-"

/* Whether a placeholder or a synopsis has the form "a|b|c". */
static bool lists_choices(const char *text)
{
	return text[strspn(text, WORD_CHARACTERS)] == '|';
}

/* Prints those words, parted by spaces. Brackets and capitals are placeholders, and left out. */
static void print_choices(FILE *stream, const char *text)
{
	AUTO(text_list_deinit) struct text_list pieces = { 0 };
	text_list_split(&pieces, text, "|");
	for (size_t i = 0; i < pieces.count; i++) {
		const char *piece = pieces.items[i];
		int length = (int)strspn(piece, WORD_CHARACTERS);
		fprintf(stream, "%s%.*s", i && length ? " " : "", length, piece);
	}
}

static enum offer offer_for(const char *placeholder)
{
	if (lists_choices(placeholder))
		return OFFER_WORDS;
	if (strstr(placeholder, "FILE"))
		return OFFER_FILES;
	return strstr(placeholder, "DIR") ? OFFER_FOLDERS : OFFER_NOTHING;
}

static bool needs_value(const struct cli_option *option)
{
	return option->value && option->value[0] != '[';
}

static void print_options(FILE *stream, const struct cli_command *command, option_printer *print)
{
	for (const struct cli_group *group = command->groups; group && group->options; group++)
		for (const struct cli_option *option = group->options; option->parse; option++)
			if (option->help)
				print(stream, command, option);
}

/* Prints text to stand within single quotes, with a backslash before each of `special`. */
static void print_quoted(FILE *stream, const char *text, const char *special)
{
	for (; *text; text++) {
		if (*text == '\'')
			fputs("'\\''", stream);
		else
			fprintf(stream, "%s%c", strchr(special, *text) ? "\\" : "", *text);
	}
}

static void print_spellings(FILE *stream, const struct cli_option *option, const char *separator)
{
	if (option->letter)
		fprintf(stream, "-%c%s", option->letter, option->name ? separator : "");
	if (option->name)
		fprintf(stream, "--%s", option->name);
}

/* bash */

static void print_bash_name(FILE *stream, const struct cli_command *command,
			    const struct cli_option *option)
{
	print_spellings(stream, option, " ");
	fputc(' ', stream);
}

static void print_bash_value(FILE *stream, const struct cli_command *command,
			     const struct cli_option *option)
{
	static const char *const actions[] = { "-W ''", "-f", "-d", "-W '" };
	if (!needs_value(option))
		return;
	enum offer offer = offer_for(option->value);
	fputs("\t\t", stream);
	print_spellings(stream, option, "|");
	fprintf(stream, ") value=(%s", actions[offer]);
	if (offer == OFFER_WORDS) {
		print_choices(stream, option->value);
		fputc('\'', stream);
	}
	fputs(") ;;\n", stream);
}

static void print_bash_command(FILE *stream, const struct cli_command *command)
{
	fprintf(stream, "\t%s)\n\t\tflags='", command->name);
	print_options(stream, command, print_bash_name);
	fputs("--help'\n", stream);
	if (lists_choices(command->synopsis)) {
		fputs("\t\toperand=(-W '", stream);
		print_choices(stream, command->synopsis);
		fputs("')\n", stream);
	} else if (command->runs_target) {
		fputs("\t\toperand=(-c -f)\n", stream);
	}
	fputs("\t\tcase $previous in\n", stream);
	print_options(stream, command, print_bash_value);
	fputs("\t\tesac ;;\n", stream);
}

void completion_print_bash(FILE *stream)
{
	fputs("_hotwait() {\n\tlocal commands='", stream);
	for (const struct cli_command *const *each = cli_commands; *each; each++)
		fprintf(stream, "%s ", (*each)->name);
	fputs("'\n"
	      "\tlocal word=$2 previous=$3 command=record flags value=() operand=(-f)\n"
	      "\t[[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
	      "\t[[ COMP_CWORD -gt 1 && \" $commands\" == *\" ${COMP_WORDS[1]} \"* ]] &&\n"
	      "\t\tcommand=${COMP_WORDS[1]}\n"
	      "\tcase $command in\n",
	      stream);
	for (const struct cli_command *const *each = cli_commands; *each; each++)
		print_bash_command(stream, *each);
	fputs("\tesac\n"
	      "\tif ((${#value[@]})); then\n\t\toperand=(\"${value[@]}\")\n"
	      "\telif [[ $word == -* ]]; then\n\t\toperand=(-W \"$flags\")\n"
	      "\telif [[ COMP_CWORD -eq 1 && $word != */* ]]; then\n"
	      "\t\toperand=(-W \"$commands\")\n"
	      "\t\t[[ \" $commands\" == *\" $word\"* ]] || operand=(-c)\n\tfi\n"
	      "\tmapfile -t COMPREPLY < <(compgen \"${operand[@]}\" -- \"$word\")\n"
	      "}\ncomplete -o filenames -F _hotwait hotwait\n",
	      stream);
}

/* zsh */

static void print_zsh_meaning(FILE *stream, const struct cli_option *option)
{
	static const char *const actions[] = { " ", "_files", "_files -/", "(" };
	fputc('[', stream);
	print_quoted(stream, option->help, "[]:\\");
	fputc(']', stream);
	if (needs_value(option)) {
		enum offer offer = offer_for(option->value);
		fputc(':', stream);
		print_quoted(stream, option->value, ":");
		fprintf(stream, ":%s", actions[offer]);
		if (offer == OFFER_WORDS) {
			print_choices(stream, option->value);
			fputc(')', stream);
		}
	}
	fputs("' \\\n", stream);
}

static void print_zsh_option(FILE *stream, const struct cli_command *command,
			     const struct cli_option *option)
{
	if (option->letter) {
		fprintf(stream, "\t\t'*-%c%s", option->letter, needs_value(option) ? "+" : "");
		print_zsh_meaning(stream, option);
	}
	if (option->name) {
		fprintf(stream, "\t\t'*--%s%s", option->name, needs_value(option) ? "=" : "");
		print_zsh_meaning(stream, option);
	}
}

static void print_zsh_command(FILE *stream, const struct cli_command *command)
{
	fprintf(stream, "%s)\n\t_arguments -S \\\n", command->name);
	print_options(stream, command, print_zsh_option);
	if (lists_choices(command->synopsis)) {
		fputs("\t\t'1:action:(", stream);
		print_choices(stream, command->synopsis);
		fputs(")' \\\n", stream);
	}
	fprintf(stream, "\t\t'%s' ;;\n",
		command->runs_target ? "(-)*::program:_normal" : "*:file:_files");
}

void completion_print_zsh(FILE *stream)
{
	fputs("#compdef hotwait\nlocal name=record\nlocal -a names=(\n", stream);
	for (const struct cli_command *const *each = cli_commands; *each; each++) {
		fprintf(stream, "\t'%s:", (*each)->name);
		print_quoted(stream, (*each)->summary, "");
		fputs("'\n", stream);
	}
	fputs(")\n"
	      "if [[ CURRENT -eq 2 && $PREFIX != -* && $PREFIX != */* ]]; then\n"
	      "\t_describe command names && return\n"
	      "elif [[ CURRENT -gt 2 && -n ${names[(r)${(b)words[2]}:*]} ]]; then\n"
	      "\tname=$words[2]\n\tshift words\n\t((CURRENT--))\nfi\n"
	      "case $name in\n",
	      stream);
	for (const struct cli_command *const *each = cli_commands; *each; each++)
		print_zsh_command(stream, *each);
	fputs("esac\n", stream);
}

/* fish */

static void print_fish_start(FILE *stream, const struct cli_command *command)
{
	fprintf(stream, "complete -c hotwait -n '__hotwait_runs %s'", command->name);
}

static void print_fish_description(FILE *stream, const char *text)
{
	fputs(" -d '", stream);
	print_quoted(stream, text, "\\");
	fputs("'\n", stream);
}

static void print_fish_option(FILE *stream, const struct cli_command *command,
			      const struct cli_option *option)
{
	static const char *const actions[] = { " -x", " -r",
					       " -x -a '(__fish_complete_directories)'",
					       " -x -a '" };
	print_fish_start(stream, command);
	if (option->letter)
		fprintf(stream, " -s %c", option->letter);
	if (option->name)
		fprintf(stream, " -l %s", option->name);
	if (needs_value(option)) {
		enum offer offer = offer_for(option->value);
		fputs(actions[offer], stream);
		if (offer == OFFER_WORDS) {
			print_choices(stream, option->value);
			fputc('\'', stream);
		}
	}
	print_fish_description(stream, option->help);
}

void completion_print_fish(FILE *stream)
{
	fputs("function __hotwait_runs\n\tset -l name (commandline -opc)[2]\n"
	      "\tcontains -- \"$name\"",
	      stream);
	for (const struct cli_command *const *each = cli_commands; *each; each++)
		fprintf(stream, " %s", (*each)->name);
	fputs("; or set name record\n\ttest $name = $argv[1]\nend\n", stream);

	for (const struct cli_command *const *each = cli_commands; *each; each++) {
		fprintf(stream,
			"complete -c hotwait -n 'test (count (commandline -opc)) = 1' -a %s",
			(*each)->name);
		print_fish_description(stream, (*each)->summary);
		if (lists_choices((*each)->synopsis)) {
			print_fish_start(stream, *each);
			fputs(" -f -a '", stream);
			print_choices(stream, (*each)->synopsis);
			fputs("'\n", stream);
		}
		print_options(stream, *each, print_fish_option);
	}
}
