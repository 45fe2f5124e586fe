/* A library for hard.c. Built with -DNAME=..., each copy has the same layout. */
#define _GNU_SOURCE
#include "burn.h"

BURNER(NAME)

void plugin_run(void)
{
	NAME();
	KEEP_FRAME();
}

/* A processor may never take an interrupt in two instructions, so now and then it has more. */
int plugin_tiny(int n)
{
	if (n == 0)
		spin(1500);
	return n + 1;
}
