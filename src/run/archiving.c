#include "run/archiving.h"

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
	struct build_id_text id = build_id_format(&binary->build_id);
	AUTO(mem_free)
	char *by_id = string_format("/usr/lib/debug/.build-id/%.2s/%s.debug", id.text, id.text + 2);
	return add_file(archiver, binary->build_id.size ? by_id : path, fd,
			&archiver->contents->debug_files);
}

static struct error *add_object(struct archiver *archiver, const struct profile_object *object)
{
	AUTO(fd_close) int fd = -1;
	AUTO(binary_release) struct binary *binary = NULL;
	struct error *err = find_binary(&archiver->options->search, archiver->profile, object, &fd,
					&binary);
	if (err) {
		notify_error(archiver->options->notifier, error_wrap(err, "left out"));
		return NULL;
	}
	TRY(add_file(archiver, profile_string(archiver->profile, object->path), fd,
		     &archiver->contents->binaries));
	return add_debug_file(archiver, object, binary);
}

static struct error *add_sources(struct archiver *archiver)
{
	const struct profile *profile = archiver->profile;
	AUTO(mem_free) bool *named = mem_alloc(string_count(&profile->strings), sizeof(bool));
	vector_for_each(location, &profile->locations)
		named[location->file] = named[profile->functions.items[location->function].file] =
			true;

	for (uint32_t id = 1; id < string_count(&profile->strings); id++) {
		if (!named[id])
			continue;
		const char *path = profile_string(profile, id);
		AUTO(fd_close) int fd = -1;
		if (error_discard(find_source(&archiver->options->search, path, &fd)))
			archiver->contents->missing_sources++;
		else
			TRY(add_file(archiver, path, fd, &archiver->contents->sources));
	}
	return NULL;
}

struct error *archive_write(FILE *stream, const struct profile *profile,
			    const struct archive_options *options,
			    struct archive_contents *contents)
{
	*contents = (struct archive_contents){ 0 };
	AUTO(archiver_deinit)
	struct archiver archiver = { profile, options, contents, tar_writer_create(stream) };
	TRY(tar_writer_add(archiver.tar, ARCHIVE_RECORDING, profile_fd(profile)));
	vector_for_each(object, &profile->objects)
		if (object->kind == OBJECT_FILE)
			TRY(add_object(&archiver, object));
	if (!options->no_sources)
		TRY(add_sources(&archiver));
	tar_writer_finish(archiver.tar);
	return NULL;
}
