#ifndef OUTPUT_EXPORT_GZIP_H
#define OUTPUT_EXPORT_GZIP_H

#include "base/buffer.h"
#include "base/error.h"

/* Appends `plain` to `out` as one gzip member (RFC 1952). */
struct error *gzip_append(const struct buffer *plain, struct buffer *out);

#endif
