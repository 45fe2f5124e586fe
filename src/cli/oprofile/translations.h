/* What OProfile's commands and options mean in ours. */
#ifndef CLI_OPROFILE_TRANSLATIONS_H
#define CLI_OPROFILE_TRANSLATIONS_H

#include "cli/command.h"

enum translation_kind {
	AS_WORDS, /* our words, in which % is the option's value and @ the session's folder */
	AS_COUNTED_EVENTS, /* the same, for events that lack the count of a sampled one */
	AS_FOLDER, /* the same, once the value has been created as a folder */
	AS_SESSION, /* the value is the session's folder */
	AS_APPEND, /* the session keeps its earlier recordings */
	AS_SETTING, /* words that opcontrol keeps for the daemon's next start */
	AS_REQUEST, /* words for the daemon now */
	AS_REQUEST_IF_RUNNING,
};

struct translation {
	char letter; /* or 0 */
	const char *name; /* ends with "=" where it takes a value, and with "?" where it may */
	const char *words;
	enum translation_kind kind;
};

enum operand_kind {
	OPERANDS_NONE,
	OPERANDS_PASSED,
	OPERANDS_PROGRAM,
	OPERANDS_SPECIFICATION, /* images, and "tag:value": see `specification_tags` */
};

struct oprofile_command {
	const char *name;
	const struct cli_command *ours;
	const char *words; /* that come before the translated ones; % names a new recording */
	const struct translation *options; /* ends with a zeroed one */
	enum operand_kind operands;
	const char *image_words; /* for an image of a profile specification, with % its base name */
};

/* Both end with a zeroed one. */
extern const struct oprofile_command oprofile_commands[];
extern const struct translation specification_tags[];

#endif
