/* The tar inside an archive. Its members go to anonymous files, whatever their names. */
#include <zstd.h>

#include "base/folder.h"
#include "base/text.h"
#include "fuzz.h"
#include "load/tar.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t bound = ZSTD_compressBound(size);
	AUTO(mem_free) void *packed = mem_alloc(bound, 1);
	AUTO(fd_close) int fd = fuzz_file(packed, ZSTD_compress(packed, bound, data, size, 1));
	AUTO(tar_reader_release) struct tar_reader *reader = tar_reader_create(fd);
	struct tar_member member;
	while (!error_discard(tar_reader_next(reader, &member)) && member.name) {
		AUTO(mem_free) char *path = path_confine(member.name);
		if (*path == '/' || text_starts_with(path, "../") || strstr(path, "/../"))
			abort();
		AUTO(fd_close) int out_fd = fuzz_file("", 0);
		if (error_discard(tar_reader_copy(reader, out_fd)))
			break;
	}
	return 0;
}
