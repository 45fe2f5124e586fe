/* Words for advice on privilege. Root, who in a container lacks most of it, cannot become root. */
#ifndef BASE_PRIVILEGE_H
#define BASE_PRIVILEGE_H

#include <unistd.h>

/* How to get a capability, such as "PERFMON": a clause in lower case. */
#define PRIVILEGE_REMEDY(capability) \
	(geteuid() ? "run as root" : \
		     "grant CAP_" capability " (in a container: --cap-add " capability ")")

/* What goes before a command that changes a setting of the system. */
static inline const char *privilege_sudo(void)
{
	return geteuid() ? "sudo " : "";
}

#endif
