/*
 * An open recording.
 *
 * The tables are in memory, and every index in them has been checked. Samples stay in the file
 * and are streamed, so memory follows the number of distinct stacks rather than of samples.
 * Several threads may read one profile at once, except during profile_refresh().
 */
#ifndef PROFILE_PROFILE_H
#define PROFILE_PROFILE_H

#include "base/error.h"
#include "base/intern.h"
#include "profile/model.h"

struct profile {
	struct recording recording;
	struct string_table strings;
	VECTOR(struct profile_note) notes;
	VECTOR(struct profile_event) events;
	VECTOR(struct profile_object) objects;
	VECTOR(struct profile_function) functions;
	VECTOR(struct profile_location) locations;
	VECTOR(struct profile_frame) frames;
	VECTOR(struct profile_stack) stacks;
	VECTOR(struct profile_thread) threads;
	VECTOR(struct profile_rename) renames; /* each thread's in time order */
	VECTOR(struct profile_interval) intervals; /* likewise */
	VECTOR(struct profile_lock) locks;
	VECTOR(struct profile_label) labels;
	VECTOR(struct profile_call) calls;
	VECTOR(struct profile_memory) memory; /* in time order */
	VECTOR(struct profile_mapping) mappings; /* likewise */
	VECTOR(struct profile_code) code;
	uint64_t sample_count; /* of every kind, fillers too */
	uint64_t file_size;
	char *damage; /* why reading stopped before the end of the file, or NULL */
	int damage_errnum; /* not 0 where a read failed, so that the file itself may be sound */
	struct withheld_names *withheld; /* NULL until profile_withhold_arguments() */
	struct id_list cut_stacks; /* empty until profile_limit_depth(): what each stack became */
	struct profile_file *file;
	const struct profile *recorded; /* in a shallow copy with other stacks, the original */
};

#define PROFILE_MAGIC_SIZE 8
/* Whether a file that starts with these PROFILE_MAGIC_SIZE bytes is a recording. */
bool profile_has_magic(const void *start);

/*
 * Reads the recording in the seekable `fd`, which stays the caller's. A file that is cut off or
 * damaged opens up to its last good chunk, with `damage` set.
 */
struct error *profile_open(int fd, struct profile **out);
void profile_destroy(struct profile *profile);
DEFINE_RELEASE(profile)

/* From now on, every sample has only so many of its innermost frames. Not with a refresh. */
void profile_limit_depth(struct profile *profile, uint64_t depth);

/* The recording's file, borrowed: for copying it. */
int profile_fd(const struct profile *profile);

/* Reads what was appended since, and says whether there was any. Tables grow and may move. */
bool profile_refresh(struct profile *profile);

static inline const char *profile_string(const struct profile *profile, uint32_t id)
{
	return string_text(&profile->strings, id);
}

static inline bool thread_is_goroutine(const struct profile *profile, uint32_t thread)
{
	const struct profile_thread *row = &profile->threads.items[thread];
	return !row->tid && text_equal(profile_string(profile, row->name), GOROUTINE_NAME);
}

/* Whether threads were found by polling, and stopped to be sampled. Format 1 has no flag for it. */
static inline bool profile_was_polled(const struct profile *profile)
{
	return text_equal(profile_string(profile, profile->recording.capture), "timer");
}

struct time_range {
	uint64_t from_ns;
	uint64_t to_ns; /* excluded; 0 for the end of the recording */
};

DEFINE_VECTOR(time_ranges, struct time_range);

/* Whether the range holds any moment from `first_ns` to `last_ns`, which is included. */
static inline bool time_range_touches(struct time_range range, uint64_t first_ns, uint64_t last_ns)
{
	return last_ns >= range.from_ns && (!range.to_ns || first_ns < range.to_ns);
}

/*
 * Cuts all of time into windows, for questions that need samples side by side: those of one window
 * fit in a few megabytes. `out` gets at least one, earliest first.
 */
void profile_windows(const struct profile *profile, struct time_ranges *out);

/* Streams the samples in file order, which is roughly that of their ends. */
struct sample_reader {
	const struct profile *profile;
	struct time_range wanted; /* set it, and most samples outside it are never unpacked */
	struct sample_decoder *decoder;
	const struct sample *next, *end;
};

void sample_reader_init(struct sample_reader *reader, const struct profile *profile);
void sample_reader_deinit(struct sample_reader *reader);
bool sample_reader_refill(struct sample_reader *reader);

/*
 * The next sample, valid until the next call, or NULL at the end. After a profile_refresh() it
 * goes on with the new ones.
 */
static inline const struct sample *sample_reader_next(struct sample_reader *reader)
{
	return reader->next != reader->end || sample_reader_refill(reader) ? reader->next++ : NULL;
}

/* Whether a reader has had to leave samples out, as the file was cut or overwritten once open. */
bool profile_was_changed(const struct profile *profile);

#endif
