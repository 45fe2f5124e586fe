/* Tracepoints: finding them in tracefs, and decoding what they record. */
#ifndef EVENT_TRACEPOINT_H
#define EVENT_TRACEPOINT_H

#include "base/error.h"
#include "base/label.h"
#include "base/text.h"

/*
 * A descriptor of the root of tracefs, for openat(). Where it is not mounted, this is a mount that
 * is attached nowhere and ends with the descriptor.
 */
struct error *tracefs_open(int *fd);

/* Appends each "subsystem:name" that the shell pattern matches, in order. */
void tracepoint_match(int tracefs, const char *pattern, struct text_list *names);
/* The path of its folder within tracefs, which the caller frees. */
char *tracepoint_folder(const char *name);
/* For "subsystem:name", the `config` of its perf event. */
struct error *tracepoint_read_id(int tracefs, const char *name, uint64_t *id);
/* Appends one of the files in its folder to `text`. */
struct error *tracepoint_read_file(int tracefs, const char *name, const char *file,
				   struct buffer *text);

struct tracepoint_format;

/* Reads this machine's format of "subsystem:name". */
struct error *tracepoint_format_load(const char *name, struct tracepoint_format **out);
struct error *tracepoint_format_read(int tracefs, const char *name, struct tracepoint_format **out);
/* From the text of a `format` file, which need not be terminated, and may come from anywhere. */
struct error *tracepoint_format_parse(const char *text, size_t size, bool big_endian,
				      struct tracepoint_format **out);
void tracepoint_format_destroy(struct tracepoint_format *format);
DEFINE_RELEASE(tracepoint_format)

/* Without the subsystem, which a format does not hold. */
const char *tracepoint_format_name(const struct tracepoint_format *format);
uint64_t tracepoint_format_id(const struct tracepoint_format *format);
/* The name of the field at `index`, or NULL past the last. */
const char *tracepoint_format_field(const struct tracepoint_format *format, size_t index);

/*
 * Decodes the bytes of PERF_SAMPLE_RAW, and appends a label for each field, but for the common_
 * ones and any that the payload is too short for. Their values replace what `texts` held.
 */
void tracepoint_decode(const struct tracepoint_format *format, const void *payload, size_t size,
		       struct buffer *texts, struct label_list *out);

#endif
