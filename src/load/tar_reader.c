#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <zstd.h>

#include "base/file.h"
#include "load/tar.h"
#include "load/ustar.h"

#define LONG_NAME_MAX 65536
/* Binaries and sources shrink some 3 to 10 times. An archive that grows far more is a trap. */
#define UNPACKED_ALLOWED(packed) ((UINT64_C(256) << 20) + 200 * (packed))

struct tar_reader {
	int fd;
	ZSTD_DCtx *decompressor;
	ZSTD_inBuffer in;
	uint64_t packed, unpacked; /* the bytes read so far */
	uint64_t left; /* of the current member */
	size_t padding;
	char *name;
	uint8_t in_bytes[1 << 17], out_bytes[1 << 17];
};

bool tar_has_magic(const void *start)
{
	return memcmp(start, "\x28\xb5\x2f\xfd", TAR_MAGIC_SIZE) == 0;
}

struct tar_reader *tar_reader_create(int fd)
{
	struct tar_reader *reader = NEW(struct tar_reader);
	reader->fd = fd;
	reader->decompressor = ZSTD_createDCtx();
	assert(reader->decompressor);
	reader->in.src = reader->in_bytes;
	return reader;
}

void tar_reader_destroy(struct tar_reader *reader)
{
	if (!reader)
		return;
	ZSTD_freeDCtx(reader->decompressor);
	free(reader->name);
	free(reader);
}

static struct error *take(struct tar_reader *reader, void *bytes, size_t size)
{
	ZSTD_outBuffer out = { bytes, size };
	while (out.pos < size) {
		size_t result = ZSTD_decompressStream(reader->decompressor, &out, &reader->in);
		if (ZSTD_isError(result))
			return error_create("damaged before byte %" PRIu64 ": %s", reader->packed,
					    ZSTD_getErrorName(result));
		if (out.pos == size || reader->in.pos < reader->in.size)
			continue;
		ssize_t got = pread(reader->fd, reader->in_bytes, sizeof(reader->in_bytes),
				    (off_t)reader->packed);
		if (got <= 0)
			return got ? error_from_errno(errno, "read") :
				     error_create("cut off at byte %" PRIu64, reader->packed);
		reader->in = (ZSTD_inBuffer){ reader->in_bytes, (size_t)got };
		reader->packed += (uint64_t)got;
	}
	reader->unpacked += size;
	if (reader->unpacked > UNPACKED_ALLOWED(reader->packed))
		return error_create("it unpacks to far more than an archive of this size does");
	return NULL;
}

/* An `fd` of -1 skips it. */
struct error *tar_reader_copy(struct tar_reader *reader, int fd)
{
	while (reader->left) {
		size_t piece = (size_t)MIN(reader->left, sizeof(reader->out_bytes));
		TRY(take(reader, reader->out_bytes, piece));
		reader->left -= piece;
		if (fd >= 0)
			TRY(fd_write_all(fd, reader->out_bytes, piece));
	}
	return NULL;
}

static uint64_t octal(const char *field, size_t size)
{
	AUTO(mem_free) char *text = string_copy_n(field, size);
	return strtoull(text, NULL, 8);
}

/* Reads a member that holds the name of the next. */
static struct error *take_long_name(struct tar_reader *reader, char type)
{
	if (reader->left > LONG_NAME_MAX)
		return error_create("a name is longer than the limit of %d bytes", LONG_NAME_MAX);
	size_t size = (size_t)reader->left;
	AUTO(mem_free) char *text = mem_alloc(size + 1, 1);
	reader->left = 0;
	TRY(take(reader, text, size));
	const char *name = type == TAR_EXTENDED ? strstr(text, " path=") : text;
	if (!name)
		return NULL;
	name += type == TAR_EXTENDED ? strlen(" path=") : 0;
	free(reader->name);
	reader->name = string_copy_n(name, strcspn(name, "\n"));
	return NULL;
}

static struct error *take_header(struct tar_reader *reader, struct ustar *header)
{
	TRY(tar_reader_copy(reader, -1));
	TRY(take(reader, reader->out_bytes, reader->padding));
	TRY(take(reader, header, sizeof(*header)));
	if (header->name[0] &&
	    octal(header->checksum, sizeof(header->checksum)) != ustar_checksum(header))
		return error_create("it is compressed with zstd, but %s",
				    reader->unpacked == TAR_BLOCK ? "is no tar archive" :
								    "a header is damaged");
	reader->left = octal(header->size, sizeof(header->size));
	reader->padding = tar_padding(reader->left);
	return NULL;
}

struct error *tar_reader_next(struct tar_reader *reader, struct tar_member *member)
{
	struct ustar header = { 0 };
	do {
		if (header.type != TAR_EXTENDED && header.type != TAR_GNU_LONG_NAME)
			free(TAKE(reader->name));
		TRY(take_header(reader, &header));
		if (header.type == TAR_EXTENDED || header.type == TAR_GNU_LONG_NAME)
			TRY(take_long_name(reader, header.type));
	} while (header.name[0] && header.type != TAR_REGULAR);

	if (header.name[0] && !reader->name)
		reader->name = string_format("%.*s/%.*s", (int)sizeof(header.prefix), header.prefix,
					     (int)sizeof(header.name), header.name);
	*member = (struct tar_member){ header.name[0] ? reader->name : NULL, reader->left,
				       octal(header.modified, sizeof(header.modified)) };
	return NULL;
}
