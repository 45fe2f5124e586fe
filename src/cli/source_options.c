#include "cli/source_options.h"

#include "cli/values.h"

static struct error *parse_prefix_map(const char *text, void *field)
{
	if (!strchr(text, '='))
		return error_usage("'%s' is not OLD=NEW, such as /build/app=.", text);
	return parse_text_repeated(text, field);
}

const struct cli_option source_option_table[] = {
	{ 0, "source-dir", "DIR", parse_text_repeated, offsetof(struct file_search, source_dirs),
	  "Look here too, with ever shorter tails of each recorded path; may be repeated" },
	{ 0, "prefix-map", "OLD=NEW", parse_prefix_map, offsetof(struct file_search, prefix_maps),
	  "Paths that began with OLD now begin with NEW; may be repeated" },
	{ 0 },
};

struct error *reading_open_with_files(const struct reading_options *options,
				      struct reading *reading, struct private_folder *files,
				      struct file_search *search)
{
	struct reading_options unpacking = *options;
	unpacking.load.files = files;
	TRY(reading_open(&unpacking, reading));
	search->symfs = options->load.symfs ?: files->path;
	return NULL;
}
