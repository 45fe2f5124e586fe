/*
 * A command is a table: its options, its help, and one function. The parser, --help, the manual
 * pages and the shell completions are all made from these tables.
 */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include "base/error.h"

enum { EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_EXCEEDED = 3, EXIT_OURS = 125 };

/*
 * A status with which we die of `signal`, if there is one, once all is done. A shell tells that
 * from an exit with 128 + `signal`: it leaves a loop, for one.
 */
#define EXIT_KILLED 0x180
static inline int status_or_signal(int status, int signal)
{
	return signal ? EXIT_KILLED + signal : status;
}

/* Stores an option's value in `field`. `text` is NULL for a flag, else it lives as long as argv. */
typedef struct error *option_parser(const char *text, void *field);

struct cli_option {
	char letter; /* or 0 */
	const char *name; /* or NULL */
	/* The value's placeholder, or NULL for a flag. In brackets, the value is optional. */
	const char *value;
	option_parser *parse;
	size_t offset; /* of the field, in its group's struct */
	const char
		*help; /* NULL for one that is not listed: another spelling, or for our own use */
	const char *instead; /* for one that is refused: what comes nearest to it */
	bool takes_next_word; /* its optional value may also be the next word, if that is no option
			       */
};

/* Options that fill one struct, which several commands may embed in their arguments. */
struct cli_group {
	const char *title; /* or NULL, to go on under the one before */
	const struct cli_option *options; /* ends with a zeroed one */
	size_t offset; /* of that struct, in the command's arguments */
};

struct cli_example {
	const char *command;
	const char *purpose;
};

struct cli_command {
	const char *name;
	const char *synopsis; /* what follows the name */
	const char *summary; /* one line, no full stop */
	const char *description; /* paragraphs, parted by "\n\n", or NULL */
	const struct cli_group *groups; /* ends with a zeroed one */
	const struct cli_example *examples; /* likewise */
	bool runs_target; /* options end at the first operand, which begins the target's words */
	bool passes_status; /* it exits as its target does, so any failure of ours is EXIT_OURS */
	size_t arguments_size; /* of its arguments, which start zeroed */
	void (*deinit)(void *arguments); /* or NULL */
	/*
	 * `operands` ends with NULL. `status` starts at 0; an error with it left there exits with
	 * the usual status for that error.
	 */
	struct error *(*run)(void *arguments, char **operands, int *status);
};

/* Ends with NULL. */
extern const struct cli_command *const cli_commands[];

/* Whether we were started through a link named perf. The usual file is then perf.data. */
bool command_runs_as_perf(void);
#define PERF_DEFAULT_FILE "perf.data"

/* Parses argv[1] onwards, runs the command, prints any error, and returns the exit status. */
int command_main(const struct cli_command *command, int argc, char **argv);

#endif
