/* The channel of --control, through which a benchmark or a script steers us. The protocol is
 * perf's. */
#ifndef RUN_SESSION_CONTROL_H
#define RUN_SESSION_CONTROL_H

#include "base/notify.h"

enum control_request { CONTROL_NONE, CONTROL_ENABLE, CONTROL_DISABLE, CONTROL_PING, CONTROL_STOP };

/* A zeroed one never has a request. */
struct control_channel {
	int fd; /* readable when there may be a request; 0 without a channel */
	bool has_ended; /* the sender has closed it, so it is readable for ever */
	int answer_fd; /* or 0 */
	const struct notifier *notifier;
};

/* `text` is "fifo:PATH[,PATH]" or "fd:N[,N]", or NULL for no channel. */
struct error *control_channel_init(struct control_channel *channel, const char *text,
				   const struct notifier *notifier);
void control_channel_deinit(struct control_channel *channel);

/* The next request, without waiting. One that is not understood is a ping, with a warning. */
enum control_request control_channel_take(struct control_channel *channel);
/* Tells the sender that its request has taken effect. */
void control_channel_answer(const struct control_channel *channel);

#endif
