#include <sys/prctl.h>
#include <sys/resource.h>

#include "base/memory.h"

/* The signal lets the terminal be restored. A core as large as all our memory would help nobody. */
void mem_exhausted(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
		fprintf(stderr, "hotwait: out of memory: `ulimit -v` allows %llu MiB\n",
			(unsigned long long)limit.rlim_cur >> 20);
	else
		fputs("hotwait: out of memory\n", stderr);
	prctl(PR_SET_DUMPABLE, 0);
	abort();
}
