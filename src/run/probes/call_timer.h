/*
 * Times the functions of --calls, and delivers RAW_CALLs.
 *
 * It probes a function's entry and its return instructions. A return address is never changed,
 * so exceptions, moving stacks and our own unwinder notice nothing. Where those instructions are
 * not all known, or are too many or too dear, it also or instead probes the places that calls are
 * seen to come from. Those probes come some milliseconds after the first such call has begun.
 */
#ifndef RUN_PROBES_CALL_TIMER_H
#define RUN_PROBES_CALL_TIMER_H

#include "base/clock.h"
#include "capture/capture.h"

/* How often to call call_timer_collect(). */
#define CALL_TIMER_INTERVAL_NS (10 * NS_PER_MS)

struct call_timer;

/* All three must outlive it. Create it before the capture, which locks what memory is left. */
struct error *call_timer_create(const struct text_list *names,
				const struct capture_options *options, const struct raw_sink *sink,
				struct call_timer **out);
void call_timer_destroy(struct call_timer *timer);
DEFINE_RELEASE(call_timer)

/* Sets the probes in the processes that the options name. */
struct error *call_timer_attach(struct call_timer *timer);
/*
 * Or in a child: after entry_stop_request(), and its exec. A failure kills it. It was held from
 * `held_ns[0]` to `held_ns[1]`.
 */
struct error *call_timer_launch(struct call_timer *timer, pid_t child, uint64_t held_ns[2]);

/* Show it the capture's events, so that it can follow forks. */
void call_timer_see(struct call_timer *timer, const struct raw_event *event);
/* Delivers the calls up to a time that the capture has reached. */
void call_timer_collect(struct call_timer *timer, uint64_t until_ns);
/* The same, and removes the probes. */
void call_timer_end_run(struct call_timer *timer, uint64_t until_ns);

#endif
