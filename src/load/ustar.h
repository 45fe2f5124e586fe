/* The header block of POSIX.1-2001's pax format. Numbers are octal text. */
#ifndef LOAD_USTAR_H
#define LOAD_USTAR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TAR_BLOCK 512

enum { TAR_REGULAR = '0', TAR_EXTENDED = 'x', TAR_GNU_LONG_NAME = 'L' };

struct ustar {
	char name[100], mode[8], uid[8], gid[8], size[12], modified[12], checksum[8];
	char type, link[100], magic[6], version[2], user[32], group[32], device[16];
	char prefix[155], unused[12];
};

/* The sum of its bytes, with the checksum itself taken as spaces. */
static inline uint32_t ustar_checksum(const struct ustar *header)
{
	uint32_t sum = 0;
	for (size_t i = 0; i < sizeof(*header); i++) {
		bool own = i - offsetof(struct ustar, checksum) < sizeof(header->checksum);
		sum += own ? ' ' : ((const uint8_t *)header)[i];
	}
	return sum;
}

static inline size_t tar_padding(uint64_t size)
{
	return (size_t)(-size % TAR_BLOCK);
}

#endif
