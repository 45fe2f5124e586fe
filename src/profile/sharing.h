/*
 * What may leave the machine: docs/security.md, "What is shared". A command's *public name* is its
 * program, then the base names of those arguments that were existing files, quoted for a shell.
 */
#ifndef PROFILE_SHARING_H
#define PROFILE_SHARING_H

#include "base/text.h"
#include "profile/profile.h"

/* It takes paths, and keeps their base names. The caller frees the result. */
char *public_name_format(const char *program, const struct text_list *files);
/* The same for a command that is about to run in our own folder. `words` ends with NULL. */
char *public_name_of_command(char *const *words);

/* The base name of the first word of a quoted command line. The caller frees it. */
char *command_program(const char *line);

/*
 * Replaces each command line with its public name, and each thread name that is a process title
 * with the program's name. A recording that holds no public names gives the program alone. It
 * cannot be undone, and the profile must not be refreshed afterwards.
 *
 * A new column that can hold text from a command line is dealt with here, or in the next function.
 */
void profile_withhold_arguments(struct profile *profile);

/* The same for a sample of such a profile. Queries call it, once their filters have seen it. */
void sample_withhold_arguments(const struct profile *profile, struct sample *sample);

/* For profile_destroy(). */
void withheld_names_destroy(struct withheld_names *names);

#endif
