/* `hotwait annotate`, as text, as JSON and as a tree of files. */
#ifndef OUTPUT_ANNOTATION_ANNOTATION_H
#define OUTPUT_ANNOTATION_ANNOTATION_H

#include "annotate/annotate.h"

struct annotation_style {
	enum weight_unit unit;
	/* With both or neither, the source comes first and then lies among the instructions too. */
	bool source, assembly;
	bool all; /* leave out no stretch for having no cost */
};

void annotation_print(FILE *stream, const struct annotation *annotation,
		      const struct annotation_style *style);
struct error *annotation_print_json(FILE *stream, const struct annotation *annotation,
				    enum weight_unit unit);

/* Every line of one source file, with its share of `annotation`. */
void annotation_print_file(FILE *stream, const struct annotation *annotation,
			   const struct annotated_file *file, enum weight_unit unit);
/* That for each source that was found, under `folder`. Gives how many there were. */
struct error *annotation_write_tree(const char *folder, const struct annotation *annotation,
				    enum weight_unit unit, size_t *count);

struct hot_line {
	const struct annotated_file *file;
	struct annotated_line line;
};

DEFINE_VECTOR(hot_lines, struct hot_line);
/* Appends the lines that have a cost, hottest first. */
void annotation_hot_lines(const struct annotation *annotation, struct hot_lines *out);

#endif
