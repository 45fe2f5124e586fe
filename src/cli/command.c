#include "cli/command.h"

#include <errno.h>
#include <getopt.h>
#include <signal.h>

#include "base/text.h"
#include "cli/help.h"
#include "cli/output_file.h"
#include "cli/terminal.h"

/* getopt_long() returns this plus the index of a long option's binding. */
#define FIRST_LONG 256

struct binding {
	const struct cli_option *option;
	void *field;
};

struct parser {
	const struct cli_command *command;
	VECTOR(struct binding) bindings;
	VECTOR(struct option) long_options;
	struct buffer letters;
};

bool command_runs_as_perf(void)
{
	return text_equal(program_invocation_short_name, "perf");
}

static void parser_bind(struct parser *parser, const struct cli_option *option, void *field)
{
	static const char *const marks[] = { "", ":", "::" };
	int takes = no_argument;
	if (option->value)
		takes = option->value[0] == '[' ? optional_argument : required_argument;
	if (option->letter)
		buffer_printf(&parser->letters, "%c%s", option->letter, marks[takes]);
	if (option->name)
		vector_push(&parser->long_options, { option->name, takes, NULL,
						     FIRST_LONG + (int)parser->bindings.count });
	vector_push(&parser->bindings, { option, field });
	if (command_runs_as_perf() && option->name && text_equal(option->name, "input"))
		error_discard(option->parse(PERF_DEFAULT_FILE, field));
}

static void parser_init(struct parser *parser, const struct cli_command *command, char *arguments)
{
	parser->command = command;
	buffer_append_text(&parser->letters, command->runs_target ? "+:h" : ":h");
	for (const struct cli_group *group = command->groups; group && group->options; group++)
		for (const struct cli_option *option = group->options; option->parse; option++)
			parser_bind(parser, option, arguments + group->offset + option->offset);
	vector_push(&parser->long_options, { "help", no_argument, NULL, 'h' });
	vector_push(&parser->long_options, { 0 });
}

static void parser_deinit(struct parser *parser)
{
	vector_deinit(&parser->bindings);
	vector_deinit(&parser->long_options);
	vector_deinit(&parser->letters);
}

static const struct binding *parser_find(const struct parser *parser, int code)
{
	for (size_t i = 0; i < parser->bindings.count; i++) {
		const struct binding *binding = &parser->bindings.items[i];
		if (code == FIRST_LONG + (int)i || (code && code == binding->option->letter))
			return binding;
	}
	return NULL;
}

static struct error *unknown_option(const struct parser *parser, const char *word)
{
	if (optopt >= FIRST_LONG)
		return error_usage("%.*s takes no value", (int)strcspn(word, "="), word);
	if (optopt)
		return error_usage("unknown option -%c", optopt);

	AUTO(mem_free) char *name = string_copy_n(word + 2, strcspn(word + 2, "="));
	AUTO(vector_deinit) struct buffer longer = { 0 };
	size_t least = MIN(text_distance(name, "help"), 3);
	const char *nearest = least < 3 ? "help" : NULL;
	vector_for_each(binding, &parser->bindings) {
		const struct cli_option *option = binding->option;
		if (!option->name)
			continue;
		if (*name && text_starts_with(option->name, name))
			buffer_printf(&longer, "%s--%s", longer.count ? ", " : "", option->name);
		size_t distance = text_distance(name, option->name);
		if (distance < least && !option->instead) {
			least = distance;
			nearest = option->name;
		}
	}
	if (longer.count)
		return error_usage("--%s is short for several options: %s", name,
				   buffer_text(&longer));
	struct error *err = error_usage("unknown option --%s", name);
	return nearest ? error_advise(err, "did you mean --%s?", nearest) : err;
}

/* Leaves `optind` at the first operand. */
static struct error *parser_run(struct parser *parser, int argc, char **argv, bool *wants_help)
{
	const char *letters = buffer_text(&parser->letters);
	optind = 0;
	for (;;) {
		int code = getopt_long(argc, argv, letters, parser->long_options.items, NULL);
		*wants_help = code == 'h';
		if (code == -1 || *wants_help)
			return NULL;
		if (code == ':')
			return error_usage("%s needs a value", argv[optind - 1]);
		const struct binding *binding = parser_find(parser, code);
		if (!binding)
			return unknown_option(parser, argv[optind - 1]);

		if (!optarg && binding->option->takes_next_word && optind < argc &&
		    *argv[optind] != '-')
			optarg = argv[optind++];
		const char *instead = binding->option->instead;
		struct error *err =
			instead ? error_advise(error_usage("hotwait lacks this option of perf's"),
					       "%s", instead) :
				  binding->option->parse(optarg, binding->field);
		if (!err)
			continue;
		err->usage = true;
		return code >= FIRST_LONG ? error_wrap(err, "--%s", binding->option->name) :
					    error_wrap(err, "-%c", code);
	}
}

static struct error *parse_and_run(const struct cli_command *command, void *arguments, int argc,
				   char **argv, int *status)
{
	AUTO(parser_deinit) struct parser parser = { 0 };
	parser_init(&parser, command, arguments);
	bool wants_help;
	TRY(parser_run(&parser, argc, argv, &wants_help));
	if (!command->runs_target)
		TRY(output_file_check_stdout());
	if (wants_help)
		help_print_command(stdout, command);
	else
		TRY(command->run(arguments, argv + optind, status));

	if (fflush(stdout) != 0 || ferror(stdout))
		return error_from_errno(errno, "writing to standard output");
	return NULL;
}

static void do_nothing(int number)
{
}

/*
 * Past a limit on file size, a write should fail rather than kill us. Unlike SIG_IGN, a handler is
 * not passed on to the programs that we start.
 */
static void survive_size_limit(void)
{
	if (signal(SIGXFSZ, do_nothing) == SIG_IGN)
		signal(SIGXFSZ, SIG_IGN);
}

int command_main(const struct cli_command *command, int argc, char **argv)
{
	survive_size_limit();
	AUTO(mem_free) void *arguments = mem_alloc(1, command->arguments_size);
	int status = 0;
	AUTO(error_release) struct error *err =
		parse_and_run(command, arguments, argc, argv, &status);
	if (command->deinit)
		command->deinit(arguments);
	/* Whoever closed the pipe has seen all that they wanted. */
	if (!err || err->errnum == EPIPE)
		return status;

	if (err->usage && !err->remedy)
		err = error_advise(err, "see: hotwait %s --help", command->name);
	if (err->errnum == EMFILE && !err->remedy)
		err = error_advise(err, "raise `ulimit -n`");
	terminal_print_error(err);
	if (status)
		return status;
	if (command->passes_status)
		return EXIT_OURS;
	return err->usage ? EXIT_USAGE : EXIT_FAILED;
}
