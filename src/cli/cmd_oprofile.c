#include <errno.h>

#include "base/folder.h"
#include "cli/oprofile/oprofile.h"
#include "cli/values.h"

struct arguments {
	const char *link_dir;
};

static const struct cli_option options[] = {
	{ 0, "link", "DIR", parse_text, offsetof(struct arguments, link_dir),
	  "Put a link to this hotwait under each command's name in a folder, for the PATH" },
	{ 0 },
};

static struct error *make_links(const char *folder)
{
	AUTO(mem_free) char *self = realpath("/proc/self/exe", NULL);
	if (!self)
		return error_from_errno(errno, "finding hotwait's own file");
	TRY(folder_create_all(folder, 0777));
	for (const struct oprofile_command *each = oprofile_commands; each->name; each++) {
		AUTO(mem_free) char *path = string_format("%s/%s", folder, each->name);
		if (symlink(self, path))
			return error_from_errno(errno, "creating %s", path);
	}
	return NULL;
}

static struct error *run(void *context, char **operands, int *status)
{
	const struct arguments *arguments = context;
	if (arguments->link_dir)
		return refuse_operands(operands) ?: make_links(arguments->link_dir);
	const struct oprofile_command *command = operands[0] ? oprofile_find(operands[0]) : NULL;
	if (!command)
		return error_usage("name one of OProfile's commands, such as opreport");
	int count = 0;
	while (operands[count])
		count++;
	*status = oprofile_main(command, count, operands);
	return NULL;
}

const struct cli_command oprofile_command = {
	.name = "oprofile",
	.synopsis = "COMMAND [ITS OPTIONS] | --link DIR",
	.summary = "Stand in for OProfile's commands",
	.description =
		"COMMAND is opcontrol, operf, ocount, opreport, opannotate, opgprof, oparchive, "
		"opimport or ophelp. Run through a link of that name, hotwait is that command; "
		"make install puts such links in PREFIX/libexec/hotwait/oprofile.",
	.groups = (const struct cli_group[]){ { "Options", options }, { 0 } },
	.examples =
		(const struct cli_example[]){
			{ "hotwait oprofile opreport --symbols", "A report in OProfile's layout." },
			{ "hotwait oprofile --link ~/oprofile-bin",
			  "Make the links for a hotwait that was only copied." },
			{ 0 },
		},
	.runs_target = true,
	.arguments_size = sizeof(struct arguments),
	.run = run,
};
