/* A recording that is read while another thread makes it. */
#ifndef RUN_SESSION_LIVE_VIEW_H
#define RUN_SESSION_LIVE_VIEW_H

#include "profile/profile.h"
#include "run/session/recording.h"

struct live_recording;

/*
 * Returns once the recording is under way. `fd` is a seekable and readable file, which stays the
 * caller's and must outlive it. The command gets `stdio` as from rerun_begin(), or ours if that is
 * NULL. The options' `stop_fd` and `started` are not used, and `interrupts` is the other thread's
 * until the recording has been stopped.
 */
struct error *live_recording_start(const struct recording_options *options, int fd,
				   const int stdio[3], struct live_recording **out);
/* Stops it first, if need be. */
void live_recording_destroy(struct live_recording *live);
DEFINE_RELEASE(live_recording)

/* Borrowed. profile_refresh() brings it up to date. */
struct profile *live_recording_profile(const struct live_recording *live);
/* Readable once the recording has ended. Borrowed. */
int live_recording_ended_fd(const struct live_recording *live);

/*
 * Ends the recording, and a command that it started. Returns the error that cut it short, if any.
 */
struct error *live_recording_stop(struct live_recording *live);
/* Valid after that. */
const struct run_result *live_recording_result(const struct live_recording *live);

#endif
