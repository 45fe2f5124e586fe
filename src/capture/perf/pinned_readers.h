/*
 * Runs frame programs for the samples of perf events, which cannot run any themselves.
 *
 * A thread of ours is pinned to each CPU, and sleeps on that CPU's ring. The sample that passes the
 * ring's watermark wakes it, and it takes the CPU before the target can go on. That costs the
 * target some tens of microseconds, so only about one sample in five is read. That one is
 * delivered with the weight of those before it. Nothing starts until a process has a program.
 */
#ifndef CAPTURE_PERF_PINNED_READERS_H
#define CAPTURE_PERF_PINNED_READERS_H

#include "capture/frames/programs.h"
#include "capture/perf/feed.h"

/* How many of a busy CPU's samples should wake a poll each second. */
#define PINNED_READINGS_PER_SECOND 200

struct pinned_readers;

/*
 * `feed` is mapped, has one kind of event, and its rings are in the epoll set. The readers will
 * take them out, and wake the set themselves. All three must outlive them.
 */
struct pinned_readers *pinned_readers_create(struct frame_programs *programs,
					     const struct perf_feed *feed, int epoll_fd);
void pinned_readers_destroy(struct pinned_readers *readers);

/* Call it after each wake of the epoll set, before the rings are emptied. */
void pinned_readers_acknowledge(struct pinned_readers *readers);

/*
 * Sees every event, and returns whether to deliver it. It may give a sample a reading, which is
 * valid until the next call, and more weight.
 */
bool pinned_readers_filter(struct pinned_readers *readers, struct raw_event *event);

#endif
