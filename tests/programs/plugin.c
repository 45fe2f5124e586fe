/* A library for hard.c. Built with -DNAME=..., each copy has the same layout. */
#define _GNU_SOURCE
#include "burn.h"

BURNER(NAME)

void plugin_run(void)
{
	NAME();
	KEEP_FRAME();
}

int plugin_tiny(int n)
{
	return n + 1;
}
