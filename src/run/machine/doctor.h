/* What this machine lets this user record, and the smallest change that would give more. */
#ifndef RUN_MACHINE_DOCTOR_H
#define RUN_MACHINE_DOCTOR_H

#include <sys/types.h>
#include <sys/utsname.h>

#include "base/vector.h"

enum check_status { CHECK_OK, CHECK_LIMITED, CHECK_UNAVAILABLE };

struct check {
	const char *id; /* static */
	enum check_status status;
	char *text; /* what was seen */
	char *remedy; /* or NULL */
};

struct diagnosis {
	struct utsname system;
	uid_t uid;
	const char *capture; /* the method that a recording would use, or NULL if none works */
	VECTOR(struct check) checks;
};

/* Starts a few short-lived children, and changes nothing. Call it while there is one thread. */
void diagnosis_init(struct diagnosis *diagnosis);
void diagnosis_deinit(struct diagnosis *diagnosis);

#endif
