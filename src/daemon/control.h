/* Requests to the daemon and its replies: one message each, over a socket that only its owner can
 * use. */
#ifndef DAEMON_CONTROL_H
#define DAEMON_CONTROL_H

#include "base/buffer.h"
#include "daemon/store.h"

enum control_verb {
	CONTROL_START,
	CONTROL_STOP,
	CONTROL_DUMP,
	CONTROL_RESET,
	CONTROL_SAVE,
	CONTROL_STATUS,
	CONTROL_SHUTDOWN,
};

/* In that order, then NULL. */
extern const char *const control_verbs[];

/* Returns when the daemon has done it, with any text that it gave. ESRCH says that none runs. */
struct error *control_send(const struct store *store, enum control_verb verb, const char *argument,
			   struct buffer *reply);

/* The caller must hold the store's lock. */
struct error *control_listen(const struct store *store, int *fd);

struct control_request {
	int fd; /* to answer on */
	enum control_verb verb;
	const char *argument;
	char message[512];
};

/* Never blocks for long. False if there was no valid request from the owner. */
bool control_receive(int listening_fd, struct control_request *request);
/* Sends `err` unless that is NULL, else `text`, and ends the request. */
void control_answer(struct control_request *request, const struct error *err, const char *text);

#endif
