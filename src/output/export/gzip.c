#include "output/export/gzip.h"

#include <limits.h>
#include <zlib.h>

/* Higher levels take several times as long over stacks, and gain a few per cent. */
#define LEVEL 4
#define GZIP_WRAPPER 16

struct error *gzip_append(const struct buffer *plain, struct buffer *out)
{
	z_stream stream = { .next_in = plain->items, .avail_in = (uInt)plain->count };
	if (plain->count > INT_MAX)
		return error_advise(error_create("the export is larger than 2 GB"),
				    "narrow it with --time or --comm");
	int status = deflateInit2(&stream, LEVEL, Z_DEFLATED, MAX_WBITS + GZIP_WRAPPER,
				  MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY);
	if (status != Z_OK)
		return error_create("compressing: %s", zError(status));

	stream.avail_out = (uInt)deflateBound(&stream, stream.avail_in);
	vector_reserve(out, out->count + stream.avail_out);
	stream.next_out = out->items + out->count;
	status = deflate(&stream, Z_FINISH);
	out->count += stream.total_out;
	deflateEnd(&stream);
	return status == Z_STREAM_END ? NULL : error_create("compressing: %s", zError(status));
}
