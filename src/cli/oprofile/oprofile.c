#include "cli/oprofile/oprofile.h"

#include <getopt.h>

#include "base/file.h"
#include "base/folder.h"
#include "cli/oprofile/settings.h"
#include "cli/terminal.h"
#include "config.h"
#include "daemon/store.h"
#include "load/series.h"

#define LOCAL_SESSION "oprofile_data"
#define PREVIOUS_SESSION "previous"
#define SYSTEM_SESSION "/var/lib/oprofile"

enum { OPTION_HELP = 256, OPTION_VERSION, FIRST_LONG };

extern const struct cli_command record_command;

struct given {
	const struct translation *option;
	const char *value;
};

struct call {
	const struct oprofile_command *command;
	VECTOR(struct given) options;
	char **operands;
	const char *session;
	char *recording; /* the name of the one to be made, or NULL */
	bool appends;
	bool answered; /* by --help or --version */
};

const struct oprofile_command *oprofile_find(const char *name)
{
	for (const struct oprofile_command *each = oprofile_commands; each->name; each++)
		if (text_equal(each->name, name))
			return each;
	return NULL;
}

static int name_length(const struct translation *option)
{
	return (int)strcspn(option->name, "=?");
}

/* As getopt_long() has it. */
static int argument_of(const struct translation *option)
{
	if (text_ends_with(option->name, "?"))
		return optional_argument;
	return text_ends_with(option->name, "=") ? required_argument : no_argument;
}

static void print_help(const struct oprofile_command *command)
{
	printf("%s, as hotwait provides it, stands for hotwait %s. It takes:\n", command->name,
	       command->ours->name);
	for (const struct translation *option = command->options; option->name; option++)
		printf("  %c%c  --%-20.*s %s\n", option->letter ? '-' : ' ', option->letter ?: ' ',
		       name_length(option), option->name, option->words);
}

static const struct translation *option_for(const struct oprofile_command *command, int code)
{
	for (const struct translation *option = command->options; option->name; option++)
		if (code == option->letter || code == FIRST_LONG + (option - command->options))
			return option;
	return NULL;
}

static struct error *take_option(struct call *call, int code, const char *word)
{
	const struct translation *option = option_for(call->command, code);
	if (code == ':')
		return error_usage("%s needs a value", word);
	if (!option && optopt && optopt < OPTION_HELP)
		return error_usage("option -%c is not provided", optopt);
	if (!option)
		return error_usage("option %.*s is not provided", (int)strcspn(word, "="), word);
	if (option->kind == AS_SESSION)
		call->session = optarg;
	call->appends |= option->kind == AS_APPEND;
	vector_push(&call->options, { option, optarg ?: "" });
	return NULL;
}

static struct error *parse(struct call *call, int argc, char **argv)
{
	AUTO(text_list_deinit) struct text_list names = { 0 };
	AUTO(vector_deinit) VECTOR(struct option) longs = { 0 };
	AUTO(vector_deinit) struct buffer letters = { 0 };
	buffer_append_text(&letters, call->command->operands == OPERANDS_PROGRAM ? "+:" : ":");
	for (const struct translation *option = call->command->options; option->name; option++) {
		int takes = argument_of(option);
		char *name = *vector_push(&names,
					  string_copy_n(option->name, (size_t)name_length(option)));
		vector_push(&longs, { name, takes, NULL, FIRST_LONG + (int)longs.count });
		if (option->letter)
			buffer_printf(&letters, "%c%.*s", option->letter, takes, "::");
	}
	vector_push(&longs, { "help", no_argument, NULL, OPTION_HELP });
	vector_push(&longs, { "version", no_argument, NULL, OPTION_VERSION });
	vector_push(&longs, { 0 });

	optind = 0;
	for (int code;
	     (code = getopt_long(argc, argv, buffer_text(&letters), longs.items, NULL)) != -1;) {
		call->answered = code == OPTION_HELP || code == OPTION_VERSION;
		if (code == OPTION_HELP)
			print_help(call->command);
		else if (code == OPTION_VERSION)
			printf("%s: hotwait " HOTWAIT_VERSION "\n", call->command->name);
		if (call->answered)
			return NULL;
		TRY(take_option(call, code, argv[optind - 1]));
	}
	call->operands = argv + optind;
	return NULL;
}

/* The words are split first, so a value is always one word whatever it holds. */
static void expand(const struct call *call, const char *words, const char *value,
		   struct text_list *out)
{
	AUTO(text_list_deinit) struct text_list patterns = { 0 };
	text_list_split(&patterns, words, " ");
	vector_for_each(pattern, &patterns) {
		struct buffer word = { 0 };
		for (const char *at = *pattern; *at; at++) {
			if (*at == '%' || *at == '@')
				buffer_append_text(&word, *at == '%' ? value : call->session);
			else
				buffer_append(&word, at, 1);
		}
		vector_push(out, buffer_take_text(&word));
	}
}

/* ocount's NAME:MASK:KERNEL:USER lacks the second field of operf's NAME:COUNT:MASK:KERNEL:USER. */
static void expand_counted_events(const struct call *call, const struct given *given,
				  struct text_list *out)
{
	AUTO(text_list_deinit) struct text_list events = { 0 };
	text_list_split(&events, given->value, ",");
	vector_for_each(event, &events) {
		int length = (int)strcspn(*event, ":");
		const char *rest = *event + length;
		bool has_mask = rest[0] && rest[1] >= '0' && rest[1] <= '9';
		AUTO(mem_free) char *full =
			string_format("%.*s%s%s", length, *event, has_mask ? ":100000" : "", rest);
		expand(call, given->option->words, full, out);
	}
}

static struct error *expand_specification(const struct call *call, const char *word,
					  struct text_list *out)
{
	size_t length = strcspn(word, ":/");
	if (word[length] != ':' || text_starts_with(word, "image:")) {
		expand(call, call->command->image_words,
		       path_base_name(word[length] == ':' ? word + length + 1 : word), out);
		return NULL;
	}
	for (const struct translation *tag = specification_tags; tag->name; tag++) {
		if (strlen(tag->name) == length && text_starts_with(word, tag->name)) {
			expand(call, tag->words, word + length + 1, out);
			return NULL;
		}
	}
	return error_usage("the profile specification %.*s: is not provided", (int)length, word);
}

static struct error *translate(const struct call *call, struct text_list *words)
{
	vector_for_each(given, &call->options) {
		if (given->option->kind == AS_FOLDER)
			TRY(folder_create_all(given->value, 0700));
		if (given->option->kind == AS_COUNTED_EVENTS)
			expand_counted_events(call, given, words);
		else
			expand(call, given->option->words, given->value, words);
	}
	if (call->command->operands != OPERANDS_SPECIFICATION)
		vector_push(words, string_copy("--"));
	for (char **operand = call->operands; *operand; operand++) {
		if (call->command->operands == OPERANDS_SPECIFICATION)
			TRY(expand_specification(call, *operand, words));
		else
			vector_push(words, string_copy(*operand));
	}
	return NULL;
}

static void begin_words(const struct call *call, struct text_list *words)
{
	vector_push(words, string_copy(call->command->name));
	expand(call, call->command->words, call->recording ?: "", words);
}

static int run_words(const struct call *call, struct text_list *words)
{
	vector_push(words, NULL);
	return command_main(call->command->ours, (int)words->count - 1, words->items);
}

static bool daemon_is_running(const char *session)
{
	AUTO(store_deinit) struct store store = { 0 };
	return !error_discard(store_init(&store, session, false)) && !store_lock(&store);
}

static int make_request(const struct call *call, const struct given *request)
{
	if (request->option->kind == AS_REQUEST_IF_RUNNING && !daemon_is_running(call->session))
		return 0;
	AUTO(text_list_deinit) struct text_list words = { 0 };
	begin_words(call, &words);
	expand(call, request->option->words, request->value, &words);

	AUTO(text_list_deinit) struct text_list settings = { 0 };
	settings_read(call->session, &settings);
	vector_for_each(setting, &settings) {
		for (const struct translation *option = call->command->options; option->name;
		     option++)
			if (option->kind == AS_SETTING &&
			    text_starts_with(*setting, option->name) &&
			    !text_equal(*setting, "event=default"))
				expand(call, option->words, *setting + strlen(option->name),
				       &words);
	}
	return run_words(call, &words);
}

/* opcontrol first keeps its settings, then makes its requests in the order given. */
static struct error *control(const struct call *call, int *status)
{
	if (*call->operands || !call->options.count)
		return error_usage("it takes options, and nothing else");
	AUTO(text_list_deinit) struct text_list settings = { 0 };
	vector_for_each(given, &call->options)
		if (given->option->kind == AS_SETTING)
			vector_push(&settings, string_format("%.*s=%s", name_length(given->option),
							     given->option->name, given->value));
	if (settings.count)
		TRY(settings_update(call->session, &settings));

	/* A daemon that one of them starts comes back here too, when it ends. */
	pid_t self = getpid();
	vector_for_each(given, &call->options)
		if (given->option->kind >= AS_REQUEST && !*status && getpid() == self)
			*status = make_request(call, given);
	return NULL;
}

static struct error *run_translated(const struct call *call, int *status)
{
	AUTO(text_list_deinit) struct text_list words = { 0 };
	begin_words(call, &words);
	TRY(translate(call, &words));
	*status = run_words(call, &words);
	return NULL;
}

/* What the session held becomes the previous one, once there is a recording to take its place. */
static struct error *record(struct call *call, int *status)
{
	AUTO(mem_free) char *current = string_format("%s/" SERIES_CURRENT, call->session);
	TRY(folder_create_all(current, 0700));
	AUTO(store_deinit) struct store store = { 0 };
	struct error *err = store_init(&store, call->session, false);
	if (err)
		return error_advise(err, "name a folder of your own with --session-dir");
	if (!store_lock(&store))
		return error_create("another profiler is at work in %s", call->session);
	call->recording = store_name_recording();
	TRY(run_translated(call, status));
	return call->appends ? NULL : store_supersede(&store, PREVIOUS_SESSION, call->recording);
}

static struct error *run(struct call *call, int argc, char **argv, int *status)
{
	TRY(parse(call, argc, argv));
	if (call->answered)
		return NULL;
	enum operand_kind operands = call->command->operands;
	bool is_local = operands == OPERANDS_PROGRAM ||
			(operands == OPERANDS_SPECIFICATION && access(LOCAL_SESSION, F_OK) == 0);
	call->session = call->session ?: is_local ? LOCAL_SESSION : SYSTEM_SESSION;
	if (operands == OPERANDS_NONE)
		return control(call, status);

	return call->command->ours == &record_command ? record(call, status) :
							run_translated(call, status);
}

int oprofile_main(const struct oprofile_command *command, int argc, char **argv)
{
	struct call call = { command };
	int status = 0;
	AUTO(error_release) struct error *err = run(&call, argc, argv, &status);
	vector_deinit(&call.options);
	free(call.recording);
	if (!err)
		return status;
	if (err->usage)
		err = error_advise(err, "see: %s --help", command->name);
	terminal_print_error(err = error_wrap(err, "%s", command->name));
	return err->usage ? EXIT_USAGE : EXIT_FAILED;
}
