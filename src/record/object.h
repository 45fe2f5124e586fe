/* The binaries and other code that processes map. Each is opened once, whoever maps it. */
#ifndef RECORD_OBJECT_H
#define RECORD_OBJECT_H

#include "base/intern.h"
#include "record/recorder.h"
#include "symbol/binary.h"
#include "unwind/unwind.h"

struct object {
	/* Fixed once it is made, so the naming threads read them too. */
	enum object_kind kind;
	char *path;
	struct binary *binary; /* NULL if it has none, or it could not be opened */
	int root_fd; /* its process's root, or -1 where that is ours */
	const struct runtime *runtime; /* that the binary holds, or NULL */
	void *detected; /* what that learnt from it */

	uint32_t index; /* in the profile; 0 until a frame lies in it */
	struct profile_object row;
	bool described; /* `row` says what symbols were found */
	struct unwind_table *unwind_table;
	struct symbolizer *debug_frame_source;
	unsigned int failed_opens;
	bool mapped; /* the caller sets it for objects_rotate() */
};

DEFINE_MAP(object_map, uint32_t, struct object *);

struct objects {
	const struct recorder_options *options;
	VECTOR(struct object *) all;
	struct string_table identities;
	struct object_map by_identity;
	struct object *unknown, *kernel;
	struct object *unknown_kernel; /* for kernel mode, at an address in no mapping */
	struct object *guest; /* whatever a virtual machine runs */
};

void objects_init(struct objects *objects, const struct recorder_options *options);
void objects_deinit(struct objects *objects);

/* What `map` shows, in the process `pid` or in the kernel. */
struct object *objects_find(struct objects *objects, uint32_t pid, const struct raw_map *map);

/* The module that the kernel calls `name`; for "", the kernel itself. */
struct object *objects_find_module(struct objects *objects, const char *name);

/* Whether a process's mapping is of memory that no file holds, or only a file in memory. */
bool object_is_anonymous(const struct raw_map *map);
/* Whether it may be a binary, with unwind tables, that we could not open. */
static inline bool object_is_unreadable(const struct object *object)
{
	return object->row.flags & OBJECT_UNREADABLE;
}

/* A new file begins. An object stays if it is mapped, holds a runtime, or had a frame in it. */
bool objects_needs(const struct objects *objects, const struct object *object);
void objects_rotate(struct objects *objects, const struct profile_writer *old_writer);

/* Its index in the profile, to which this adds it if need be. */
uint32_t object_index(struct objects *objects, struct object *object);
/* NULL without a binary. */
struct unwind_table *object_unwind_table(struct object *object);

#endif
