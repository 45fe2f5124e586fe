#include "run/files/archiving.h"

#include <errno.h>

#include "load/archive.h"
#include "load/tar.h"
#include "symbol/open.h"
#include "symbol/symbolizer.h"

struct archiver {
	const struct profile *profile;
	const struct archive_options *options;
	struct archive_contents *contents;
	struct tar_writer *tar;
	struct string_table names;
};

static void archiver_deinit(struct archiver *archiver)
{
	tar_writer_destroy(archiver->tar);
	string_table_deinit(&archiver->names);
}

static struct error *add_file(struct archiver *archiver, const char *path, int fd, size_t *count)
{
	AUTO(mem_free) char *confined = path_confine(path);
	AUTO(mem_free) char *name = string_format(ARCHIVE_ROOT "%s", confined);
	if (string_lookup(&archiver->names, name))
		return NULL;
	string_intern(&archiver->names, name);
	++*count;
	return tar_writer_add(archiver->tar, name, fd);
}

/* Filed by build id where it has one: that is found whatever led to it here. */
static struct error *add_debug_file(struct archiver *archiver, const struct profile_object *object,
				    const struct binary *binary)
{
	struct debug_search search = { .path = profile_string(archiver->profile, object->path),
				       .symfs = archiver->options->search.symfs,
				       .root_fd = -1 };
	AUTO(symbolizer_release) struct symbolizer *symbolizer = symbolizer_create(binary, &search);
	const char *path = symbolizer_status(symbolizer).debug_path;
	if (!*path)
		path = profile_string(archiver->profile, object->debug_path);
	AUTO(fd_close) int fd = -1;
	if (!*path || error_discard(open_in_root(-1, path, &fd)))
		return NULL;
	AUTO(binary_release) struct binary *debug = NULL;
	if (error_discard(binary_open(fd, path, &debug)) ||
	    !build_id_equal(&debug->build_id, &binary->build_id))
		return NULL;
	struct build_id_text id = build_id_format(&binary->build_id);
	AUTO(mem_free) char *by_id =
		string_format("/usr/lib/debug/.build-id/%.2s/%s.debug", id.text, id.text + 2);
	return add_file(archiver, binary->build_id.size ? by_id : path, fd,
			&archiver->contents->debug_files);
}

static struct error *add_object(struct archiver *archiver, const struct profile_object *object)
{
	AUTO(fd_close) int fd = -1;
	AUTO(binary_release) struct binary *binary = NULL;
	struct error *err =
		find_binary(&archiver->options->search, archiver->profile, object, &fd, &binary);
	if (err) {
		notify_error(archiver->options->notifier, error_wrap(err, "left out"));
		return NULL;
	}
	TRY(add_file(archiver, profile_string(archiver->profile, object->path), fd,
		     &archiver->contents->binaries));
	return add_debug_file(archiver, object, binary);
}

static struct error *add_source(struct archiver *archiver, struct source_claim claim)
{
	AUTO(fd_close) int fd = -1;
	AUTO(error_release) struct error *err = find_source(&archiver->options->search, claim, &fd);
	if (!err)
		return add_file(archiver, claim.path, fd, &archiver->contents->sources);
	if (err->errnum == EACCES)
		notify_warn(archiver->options->notifier, "left out: %s", err->message);
	else
		archiver->contents->missing_sources++;
	return NULL;
}

/* A file that several objects name is judged by the first. */
static struct error *add_sources(struct archiver *archiver)
{
	const struct profile *profile = archiver->profile;
	AUTO(mem_free) bool *done = mem_alloc(string_count(&profile->strings), sizeof(bool));
	vector_for_each(location, &profile->locations) {
		const struct profile_function *function =
			&profile->functions.items[location->function];
		const uint32_t files[] = { location->file, function->file };
		for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
			if (files[i] && !done[files[i]])
				TRY(add_source(archiver,
					       source_claim_of(profile, function->object,
							       profile_string(profile, files[i]))));
			done[files[i]] = true;
		}
	}
	return NULL;
}

struct error *archive_write(FILE *stream, const struct profile *profile,
			    const struct archive_options *options,
			    struct archive_contents *contents)
{
	*contents = (struct archive_contents){ 0 };
	AUTO(archiver_deinit) struct archiver archiver = { profile, options, contents,
							   tar_writer_create(stream) };
	TRY(tar_writer_add(archiver.tar, ARCHIVE_RECORDING, profile_fd(profile)));
	vector_for_each(object, &profile->objects)
		if (object->kind == OBJECT_FILE)
			TRY(add_object(&archiver, object));
	if (!options->no_sources)
		TRY(add_sources(&archiver));
	tar_writer_finish(archiver.tar);
	return NULL;
}
