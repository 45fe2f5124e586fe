#include "cli/completion.h"
#include "cli/values.h"

static struct error *run_completions(void *parsed, char **operands, int *status)
{
	static const char *const shells[] = { "bash", "zsh", "fish", NULL };
	static void (*const printers[])(FILE *) = { completion_print_bash, completion_print_zsh,
						    completion_print_fish };
	if (!operands[0])
		return error_usage("name a shell: bash, zsh or fish");
	TRY(refuse_operands(operands + 1));
	int shell;
	TRY(parse_choice(operands[0], shells, &shell));
	printers[shell](stdout);
	return NULL;
}

const struct cli_command completions_command = {
	.name = "completions",
	.synopsis = "bash|zsh|fish",
	.summary = "Print a shell's completion script",
	.description = "An installed hotwait has its scripts in place already.",
	.examples =
		(const struct cli_example[]){
			{ "source <(hotwait completions bash)",
			  "Complete a copied binary in this shell" },
			{ 0 },
		},
	.run = run_completions,
};
