/*
 * Writes a recording. Rows are buffered, and reach the file at a flush or when many have gathered.
 * The first failed write sticks: later ones do nothing, and the next flush reports it.
 *
 * The functions named `_intern` return the same index for the same row. One thread at a time.
 */
#ifndef PROFILE_WRITER_H
#define PROFILE_WRITER_H

#include "base/error.h"
#include "base/map.h"
#include "profile/model.h"

struct profile_writer;

/* Appends to `fd`, which stays the caller's and must outlive the writer. */
struct profile_writer *profile_writer_create(int fd);
/* Drops what was not flushed. */
void profile_writer_destroy(struct profile_writer *writer);
DEFINE_RELEASE(profile_writer)

/* For rows that come as fast as they can: between flushes, another thread packs and writes. */
void profile_writer_work_in_background(struct profile_writer *writer);

struct error *profile_writer_flush(struct profile_writer *writer);

/* For the caller to fill in. Each flush stores it as it then stands. */
struct recording *profile_writer_recording(struct profile_writer *writer);

/* NULL counts as "". Longer text is cut to PROFILE_STRING_MAX bytes, which end in "...". */
uint32_t profile_intern_string(struct profile_writer *writer, const char *text);
/* Valid for as long as the writer. */
const char *profile_writer_string(const struct profile_writer *writer, uint32_t id);

/* Changes a string id of one writer into that of another. */
static inline void profile_carry_string(struct profile_writer *to,
					const struct profile_writer *from, uint32_t *id)
{
	*id = profile_intern_string(to, profile_writer_string(from, *id));
}

/* The same for all that a row refers to. `threads` gives their new indexes by their old. */
void profile_carry_recording(struct profile_writer *to, const struct profile_writer *from);
void profile_carry_object(struct profile_writer *to, const struct profile_writer *from,
			  struct profile_object *object);
void profile_carry_labels(struct profile_writer *to, const struct profile_writer *from,
			  const struct index_map *threads, uint32_t *set);

/* The set that is `label` and then `set`. `process` is as in struct profile_label. */
uint32_t profile_label_set_add(struct profile_writer *writer, uint32_t set,
			       const struct label *label, uint32_t process);
uint32_t profile_intern_label_row(struct profile_writer *writer, struct profile_label row);

uint32_t profile_intern_function(struct profile_writer *writer,
				 const struct profile_function *function);
/* `added` may be NULL. */
uint32_t profile_intern_frame(struct profile_writer *writer, uint32_t object, uint64_t offset,
			      bool is_return, bool *added);
/* A named frame in the OBJECT_LABEL object, such as "[unsampled]". */
uint32_t profile_intern_label(struct profile_writer *writer, const char *label);
/* `parent` is a stack, or an enum stack_end for the outermost frame. */
uint32_t profile_intern_stack(struct profile_writer *writer, uint32_t parent, uint32_t frame);

/* Gives a frame its meaning, outermost first, in place of any that it had. */
void profile_name_frame(struct profile_writer *writer, uint32_t frame,
			const struct profile_location *locations, size_t count);

/* Each `_add` returns the new row's index. Each `_update` supersedes a row. */
uint32_t profile_add_event(struct profile_writer *writer, const struct profile_event *event);
uint32_t profile_add_object(struct profile_writer *writer, const struct profile_object *object);
void profile_update_object(struct profile_writer *writer, uint32_t index,
			   const struct profile_object *object);
/* A `process` of 0 stands for the new thread itself. One too many fails as a write does. */
uint32_t profile_add_thread(struct profile_writer *writer, const struct profile_thread *thread);
void profile_update_thread(struct profile_writer *writer, uint32_t index,
			   const struct profile_thread *thread);
uint32_t profile_add_lock(struct profile_writer *writer, const struct profile_lock *lock);
void profile_update_lock(struct profile_writer *writer, uint32_t index,
			 const struct profile_lock *lock);

void profile_add_note(struct profile_writer *writer, const char *id, const char *text);
void profile_add_rename(struct profile_writer *writer, const struct profile_rename *rename);
void profile_add_interval(struct profile_writer *writer, const struct profile_interval *interval);
void profile_add_memory(struct profile_writer *writer, const struct profile_memory *memory);
void profile_add_call(struct profile_writer *writer, const struct profile_call *call);
void profile_add_mapping(struct profile_writer *writer, const struct profile_mapping *mapping);
void profile_add_code(struct profile_writer *writer, const struct profile_code *code);
void profile_add_sample(struct profile_writer *writer, const struct sample *sample);
/* Leaves out the samples and the intervals from `time_ns` on, or keeps them again. */
void profile_writer_pause(struct profile_writer *writer, uint64_t time_ns, bool paused);
/* Likewise leaves out a time in which the recorder itself kept the program stopped. */
void profile_writer_hold(struct profile_writer *writer, uint64_t from_ns, uint64_t to_ns);

#endif
