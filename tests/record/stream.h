/* A recorder that is fed invented events, with no kernel and no binaries behind them. */
#ifndef TESTS_RECORD_STREAM_H
#define TESTS_RECORD_STREAM_H

#include "analysis/query/query.h"
#include "base/clock.h"
#include "record/recorder.h"
#include "tests/unit.h"

#define US NS_PER_US
#define MS NS_PER_MS
/* Every process has this code mapped, so that a stack is known by its one address. */
#define CODE_START 0x1000
#define CODE_SIZE 0x1000

struct stream {
	struct raw_event_type event;
	struct raw_source source;
	struct host host;
	int fd;
	struct profile_writer *writer;
	struct recorder *recorder;
	struct profile *profile; /* from stream_finish() on */
	struct query *query; /* of the wall view */
};

/* Starts a run of process 1 at time 0, sampled each millisecond. `source` gives the flags. */
void stream_init(struct stream *stream, struct raw_source source);
void stream_deinit(struct stream *stream);
void stream_flush(struct stream *stream, uint64_t time_ns);
/* Goes on in a new file, and returns the one before, which the caller destroys. */
struct profile *stream_rotate(struct stream *stream, uint64_t time_ns);
void stream_finish(struct stream *stream, uint64_t time_ns);

/* Times are from 0. A tid of 100 and more is a thread of process 1. */
void stream_send(struct stream *stream, uint32_t tid, uint64_t time_ns, struct raw_event event);
void stream_fork(struct stream *stream, uint32_t parent, uint32_t tid, uint64_t time_ns);
void stream_exit(struct stream *stream, uint32_t tid, uint64_t time_ns);
void stream_sample(struct stream *stream, uint32_t tid, uint64_t time_ns, uint64_t pc);
void stream_switch(struct stream *stream, uint32_t tid, uint64_t time_ns, enum thread_state to);
void stream_sight(struct stream *stream, uint32_t tid, uint64_t began_ns, uint64_t time_ns,
		  uint64_t pc, struct raw_cause cause);
void stream_hold(struct stream *stream, uint32_t tid, struct raw_hold hold);
/* A blocked wait from a source that puts them together itself. An owner holds throughout. */
void stream_wait(struct stream *stream, uint32_t tid, uint64_t from_ns, uint64_t to_ns,
		 struct raw_cause cause, uint32_t waker);

/* The address that a stack ends at. */
uint64_t stream_leaf(const struct stream *stream, uint32_t stack);
/* The weight of the samples in a state: of those that end at `pc`, or for 0 of all. */
uint64_t stream_weight(const struct stream *stream, enum thread_state state, uint64_t pc);
/* The intervals' total. */
uint64_t stream_counted(const struct stream *stream, enum thread_state state);

#endif
