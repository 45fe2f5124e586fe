#include <assert.h>
#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/file.h"
#include "load/tar.h"
#include "load/ustar.h"

#define MEMBER_SIZE_MAX UINT64_C(077777777777)

struct tar_writer {
	FILE *stream;
	ZSTD_CCtx *compressor;
	uint8_t in[1 << 17], out[1 << 17];
};

static const uint8_t zeros[2 * TAR_BLOCK];

struct tar_writer *tar_writer_create(FILE *stream)
{
	struct tar_writer *writer = NEW(struct tar_writer);
	writer->stream = stream;
	writer->compressor = ZSTD_createCCtx();
	assert(writer->compressor);
	ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
	return writer;
}

void tar_writer_destroy(struct tar_writer *writer)
{
	if (writer)
		ZSTD_freeCCtx(writer->compressor);
	free(writer);
}

static void compress(struct tar_writer *writer, const void *bytes, size_t size,
		     ZSTD_EndDirective directive)
{
	ZSTD_inBuffer in = { bytes, size };
	size_t pending;
	do {
		ZSTD_outBuffer out = { writer->out, sizeof(writer->out) };
		pending = ZSTD_compressStream2(writer->compressor, &out, &in, directive);
		assert(!ZSTD_isError(pending));
		fwrite(out.dst, 1, out.pos, writer->stream);
	} while (directive == ZSTD_e_end ? pending > 0 : in.pos < in.size);
}

static void put(struct tar_writer *writer, const void *bytes, size_t size)
{
	compress(writer, bytes, size, ZSTD_e_continue);
}

static void put_octal(char *field, size_t size, uint64_t value)
{
	for (size_t i = size - 1; i-- > 0; value >>= 3)
		field[i] = (char)('0' + (value & 7));
}

static void put_header(struct tar_writer *writer, const char *name, char type, uint64_t size,
		       const struct stat *status)
{
	struct ustar header = { .type = type, .magic = "ustar", .version = { '0', '0' } };
	memcpy(header.name, name, strnlen(name, sizeof(header.name)));
	put_octal(header.mode, sizeof(header.mode), status->st_mode & 0755);
	put_octal(header.uid, sizeof(header.uid), 0);
	put_octal(header.gid, sizeof(header.gid), 0);
	put_octal(header.size, sizeof(header.size), size);
	put_octal(header.modified, sizeof(header.modified), (uint64_t)MAX(status->st_mtime, 0));
	put_octal(header.checksum, sizeof(header.checksum), ustar_checksum(&header));
	put(writer, &header, sizeof(header));
}

/* A record is "LENGTH path=NAME\n", where the length counts itself. Tars accept it padded. */
static void put_long_name(struct tar_writer *writer, const char *name, const struct stat *status)
{
	size_t length = strlen("000000 path=\n") + strlen(name);
	AUTO(mem_free) char *record = string_format("%06zu path=%s\n", length, name);
	put_header(writer, "PaxHeader", TAR_EXTENDED, length, status);
	put(writer, record, length);
	put(writer, zeros, tar_padding(length));
}

struct error *tar_writer_add(struct tar_writer *writer, const char *name, int fd)
{
	struct stat status;
	if (fstat(fd, &status))
		return error_from_errno(errno, "%s", name);
	uint64_t size = (uint64_t)status.st_size;
	if (size > MEMBER_SIZE_MAX)
		return error_create("%s is larger than the limit of 8 GiB", name);
	if (strlen(name) > sizeof(((struct ustar *)0)->name))
		put_long_name(writer, name, &status);
	put_header(writer, name, TAR_REGULAR, size, &status);

	for (uint64_t at = 0; at < size; at += sizeof(writer->in)) {
		size_t piece = (size_t)MIN(size - at, sizeof(writer->in));
		struct error *err = fd_read_at(fd, at, piece, writer->in);
		if (err)
			return error_wrap(err, "reading %s", name);
		put(writer, writer->in, piece);
	}
	put(writer, zeros, tar_padding(size));
	return NULL;
}

void tar_writer_finish(struct tar_writer *writer)
{
	compress(writer, zeros, sizeof(zeros), ZSTD_e_end);
}
