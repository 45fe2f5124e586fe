/* Decompression of ELF sections, no further than anyone has asked to read. */
#ifndef SYMBOL_INFLATE_H
#define SYMBOL_INFLATE_H

#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* The values of ch_type in a section's compression header. */
enum inflate_format { INFLATE_ZLIB = 1, INFLATE_ZSTD = 2 };

struct inflater;

/* `stored` must outlive it. `size` is what the file claims, and is checked on first use. */
struct inflater *inflater_create(uint32_t format, const uint8_t *stored, size_t stored_size,
				 uint64_t size);
void inflater_destroy(struct inflater *inflater);

/* Decompresses up to byte `wanted`, and gives the whole buffer, which never moves. Any thread. */
struct error *inflater_fill(struct inflater *inflater, uint64_t wanted, const uint8_t **data,
			    size_t *size);

/* Appends the contents of an xz stream. */
struct error *inflate_xz(const uint8_t *stored, size_t stored_size, struct buffer *out);

#endif
