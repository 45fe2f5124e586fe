/*
 * Profiles with known answers, sketched in a few lines.
 *
 * A stack is written root first: "main;parse+next_byte:12;libc.so.6!read;k!__x64_sys_read". A frame
 * lies in "app" unless an object and ! come first, where k is the kernel. + joins inlined calls,
 * :N gives a line of app.c, ? is a frame without a name, and one in brackets is a label.
 */
#ifndef TESTS_ANALYSIS_SKETCH_H
#define TESTS_ANALYSIS_SKETCH_H

#include "../unit.h"
#include "analysis/query/query.h"
#include "base/clock.h"
#include "profile/writer.h"

#define MS NS_PER_MS

struct sketch {
	int fd;
	struct profile_writer *writer;
	struct recording *recording;
	struct index_map objects;
	enum stack_end end; /* of the stacks that are added next */
	/* What the next samples start from. Its time moves on with each. */
	struct sample next;
	struct profile_interval totals; /* of the current thread */
	struct profile *profile;
	struct query *query;
};

/* A finished recording of "./app" with stacks and waits, on cpu-clock, in a thread named app. */
void sketch_init(struct sketch *sketch);
void sketch_deinit(struct sketch *sketch);

/* Goes on in a new thread, from time 0. Its totals are those of its samples. */
uint32_t sketch_thread(struct sketch *sketch, const char *name, uint32_t tid, uint32_t flags);
uint32_t sketch_stack(struct sketch *sketch, const char *frames);
/* One sample for each millisecond. */
void sketch_run(struct sketch *sketch, const char *frames, unsigned int ms);
void sketch_wait(struct sketch *sketch, const char *frames, unsigned int ms,
		 enum wait_reason reason);
/* Running time that no sample saw. */
void sketch_fill(struct sketch *sketch, const char *label, unsigned int ms);

/* Ends the sketch. Both stay the sketch's; a query lasts until the next. */
const struct profile *sketch_profile(struct sketch *sketch);
const struct query *sketch_query(struct sketch *sketch, struct query_filter filter);

#define SKETCH(name)                                    \
	AUTO(sketch_deinit) struct sketch name = { 0 }; \
	sketch_init(&(name))

/* A list for a filter, good until the end of the block. */
#define TEXTS(...)                                                                 \
	{                                                                          \
		(char *[]){ __VA_ARGS__ }, ARRAY_SIZE(((char *[]){ __VA_ARGS__ })) \
	}

#endif
