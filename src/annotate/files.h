/* Finds the binaries and sources that a recording names, and checks that they are what ran. */
#ifndef ANNOTATE_FILES_H
#define ANNOTATE_FILES_H

#include "base/text.h"
#include "profile/profile.h"
#include "symbol/binary.h"

/* Zeroed, it looks only where the files were when they were recorded. */
struct file_search {
	const char *symfs; /* a folder that stands for the root: tried first */
	struct text_list source_dirs; /* each is tried with ever shorter tails of a source's path */
	struct text_list prefix_maps; /* "OLD=NEW" */
};

void file_search_deinit(struct file_search *search);

/* Fails, saying why, rather than give another build. `binary` may be NULL. */
struct error *find_binary(const struct file_search *search, const struct profile *profile,
			  const struct profile_object *object, int *fd, struct binary **binary);

/* A source file, and the code that names it. */
struct source_claim {
	const char *path;
	uid_t author; /* of the code, or USER_UNKNOWN */
	uint64_t built_ns; /* when the code was, since 1970; or 0 */
};

struct source_claim source_claim_of(const struct profile *profile, uint32_t object,
				    const char *path);

/*
 * A program can name any file as its source. So root is refused, with EACCES, one that the author
 * could not read, unless it lies within a folder of the search.
 */
struct error *find_source(const struct file_search *search, struct source_claim claim, int *fd);

struct source_text {
	struct buffer bytes;
	VECTOR(const char *) lines; /* line 1 first; none if it was not found */
	char *problem; /* why it is missing or may not be what was compiled; or NULL */
};

/* `last_line` is the highest that the code names. */
void source_text_init(struct source_text *text, const struct file_search *search,
		      struct source_claim claim, uint32_t last_line);
void source_text_deinit(struct source_text *text);

/* NULL if there is no such line. */
static inline const char *source_text_line(const struct source_text *text, uint32_t line)
{
	return line && line <= text->lines.count ? text->lines.items[line - 1] : NULL;
}

#endif
