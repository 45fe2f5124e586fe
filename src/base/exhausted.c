#include "base/memory.h"

void mem_exhausted(void)
{
	fputs("hotwait: out of memory\n", stderr);
	abort();
}
