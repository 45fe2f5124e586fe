#include <errno.h>

#include "base/folder.h"
#include "base/trust.h"
#include "output/annotation/annotation.h"

/* Added to each name, so that no choice of folder can replace a source with its annotation. */
#define SUFFIX ".txt"

static struct error *write_file(int folder_fd, const struct annotation *annotation,
				const struct annotated_file *file, enum weight_unit unit)
{
	AUTO(mem_free) char *path = string_format("%s" SUFFIX, file->path);
	AUTO(fd_close) int fd = -1;
	TRY(folder_create_file(folder_fd, path, 0666, &fd));
	AUTO(stream_close) FILE *stream = fdopen(fd, "w");
	if (stream) {
		fd = -1;
		annotation_print_file(stream, annotation, file, unit);
	}
	if (!stream || fflush(stream) || ferror(stream))
		return error_from_errno(errno, "writing %s", path);
	return NULL;
}

struct error *annotation_write_tree(const char *folder, const struct annotation *annotation,
				    enum weight_unit unit, size_t *count)
{
	TRY(folder_create_all(folder, 0777));
	AUTO(fd_close) int folder_fd = -1;
	TRY(write_target_open_folder(folder, &folder_fd));
	*count = 0;
	vector_for_each(file, &annotation->files) {
		if (!file->text.lines.count)
			continue;
		struct error *err = write_file(folder_fd, annotation, file, unit);
		if (err)
			return error_wrap(err, "in %s", folder);
		++*count;
	}
	return NULL;
}
