/* Labels a wait with its system call, what it was on, and the process at the other end. */
#ifndef RECORD_RESOURCES_H
#define RECORD_RESOURCES_H

#include "record/state.h"

/* Sets the site's labels, and its `awaited` thread where the peer is recorded. */
void resources_label_site(struct recorder *recorder, const struct thread *thread,
			  const struct raw_cause *cause, struct wait_site *site);

#endif
