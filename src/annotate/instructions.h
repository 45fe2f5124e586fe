/* The instructions of an annotation. Private to this folder. */
#ifndef ANNOTATE_INSTRUCTIONS_H
#define ANNOTATE_INSTRUCTIONS_H

#include "annotate/annotate.h"

/* `costs` is not empty. Where it reads a binary, a known `author` becomes that file's. */
struct error *instructions_add(struct annotation *annotation, const struct profile *profile,
			       const struct frame_costs *costs,
			       const struct annotate_options *options, uid_t *author);

#endif
