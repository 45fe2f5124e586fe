/* An archive, or the tar inside one. Its members go to anonymous files, whatever their names. */
#include <zstd.h>

#include "base/folder.h"
#include "base/text.h"
#include "fuzz.h"
#include "load/archive.h"
#include "load/tar.h"
#include "load/ustar.h"

/* Puts right the checksum of each block that looks like a header, and compresses the whole. */
static int pack(const uint8_t *data, size_t size)
{
	AUTO(mem_free) struct ustar *blocks = mem_copy(data, size);
	for (struct ustar *block = blocks; block < blocks + size / TAR_BLOCK; block++)
		if (memcmp(block->magic, "ustar", strlen("ustar")) == 0)
			snprintf(block->checksum, sizeof(block->checksum), "%06o",
				 ustar_checksum(block));
	size_t bound = ZSTD_compressBound(size);
	AUTO(mem_free) void *packed = mem_alloc(bound, 1);
	return fuzz_file(packed, ZSTD_compress(packed, bound, blocks, size, 1));
}

void fuzz_archive(const uint8_t *data, size_t size)
{
	bool is_packed = size >= TAR_MAGIC_SIZE && tar_has_magic(data);
	AUTO(fd_close) int fd = is_packed ? fuzz_file(data, size) : pack(data, size);
	AUTO(fd_close) int recording_fd = -1;
	error_discard(archive_read(fd, NULL, NULL, &recording_fd));

	AUTO(tar_reader_release) struct tar_reader *reader = tar_reader_create(fd);
	struct tar_member member;
	while (!error_discard(tar_reader_next(reader, &member)) && member.name) {
		AUTO(mem_free) char *path = path_confine(member.name);
		AUTO(mem_free) char *fenced = string_format("/%s/", path);
		if (*path == '/' || strstr(fenced, "/../"))
			abort();
		AUTO(fd_close) int out_fd = fuzz_file("", 0);
		if (error_discard(tar_reader_copy(reader, out_fd)))
			break;
		if ((uint64_t)lseek(out_fd, 0, SEEK_CUR) != member.size)
			abort();
	}
}
