#include "cli/values.h"
#include "output/text/doctor.h"

struct doctor_arguments {
	bool json;
};

static struct error *run_doctor(void *parsed, char **operands, int *status)
{
	const struct doctor_arguments *arguments = parsed;
	TRY(refuse_operands(operands));
	AUTO(diagnosis_deinit) struct diagnosis diagnosis;
	diagnosis_init(&diagnosis);
	*status = diagnosis.capture ? 0 : EXIT_FAILED;
	if (arguments->json)
		return diagnosis_print_json(stdout, &diagnosis);
	diagnosis_print(stdout, &diagnosis);
	return NULL;
}

static const struct cli_option options[] = {
	{ 0, "json", NULL, parse_flag, offsetof(struct doctor_arguments, json), "Print JSON" },
	{ 0 },
};

const struct cli_command doctor_command = {
	.name = "doctor",
	.synopsis = "[--json]",
	.summary = "Say what this machine allows, and how to get more",
	.description = "Records a child of its own with each capture method, and checks the "
		       "counters, the kernel's settings and the debug symbols. It changes nothing, "
		       "and fails only if no method can record.",
	.groups = (const struct cli_group[]){ { "Options", options }, { 0 } },
	.examples =
		(const struct cli_example[]){
			{ "hotwait doctor", "What works for you" },
			{ "sudo hotwait doctor", "What root would add" },
			{ 0 },
		},
	.arguments_size = sizeof(struct doctor_arguments),
	.run = run_doctor,
};
