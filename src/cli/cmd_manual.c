#include <errno.h>
#include <sys/stat.h>

#include "cli/manual.h"
#include "cli/values.h"

struct manual_arguments {
	const char *folder;
};

/* For NULL, the overview. */
static struct error *write_page(const char *folder, const struct cli_command *command)
{
	AUTO(mem_free) char *path =
		command ? string_format("%s/hotwait-%s.1", folder, command->name) :
			  string_format("%s/hotwait.1", folder);
	AUTO(stream_close) FILE *stream = fopen(path, "we");
	if (!stream)
		return error_from_errno(errno, "creating %s", path);
	if (command)
		manual_print_command(stream, command);
	else
		manual_print_overview(stream);
	if (fflush(stream) != 0 || ferror(stream))
		return error_from_errno(errno, "writing %s", path);
	return NULL;
}

static struct error *run_manual(void *parsed, char **operands, int *status)
{
	const struct manual_arguments *arguments = parsed;
	TRY(refuse_operands(operands));
	if (!arguments->folder) {
		manual_print_overview(stdout);
		return NULL;
	}
	if (mkdir(arguments->folder, 0777) != 0 && errno != EEXIST)
		return error_from_errno(errno, "creating %s", arguments->folder);
	for (const struct cli_command *const *each = cli_commands; *each; each++)
		TRY(write_page(arguments->folder, *each));
	return write_page(arguments->folder, NULL);
}

static const struct cli_option options[] = {
	{ 0, "dir", "DIR", parse_text, offsetof(struct manual_arguments, folder),
	  "Write the pages of all commands into this folder" },
	{ 0 },
};

const struct cli_command manual_command = {
	.name = "manual",
	.synopsis = "[--dir DIR]",
	.summary = "Write the manual pages",
	.description = "Prints hotwait(1), or writes every page into a folder. "
		       "An installed hotwait has them already.",
	.groups = (const struct cli_group[]){ { "Options", options }, { 0 } },
	.examples =
		(const struct cli_example[]){
			{ "hotwait manual --dir ~/.local/share/man/man1",
			  "Give a copied binary its pages" },
			{ 0 },
		},
	.arguments_size = sizeof(struct manual_arguments),
	.run = run_manual,
};
