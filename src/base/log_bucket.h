/* Buckets whose width grows with the value, as in an HDR histogram. */
#ifndef BASE_LOG_BUCKET_H
#define BASE_LOG_BUCKET_H

#include <stdint.h>

/* There are 2^`bits` buckets for each power of two, numbered in rising order. */
static inline uint32_t log_bucket(uint64_t value, unsigned int bits)
{
	if (!(value >> bits))
		return (uint32_t)value;
	unsigned int shift = 63 - (unsigned int)__builtin_clzll(value) - bits;
	return (shift << bits) + (uint32_t)(value >> shift);
}

#endif
