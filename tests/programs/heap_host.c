/* A C program that tests for jemalloc as libraries do, and runs the plugin that it is given. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define MIB ((size_t)1 << 20)

__attribute__((weak)) void *mallocx(size_t size, int flags);
__attribute__((weak)) void sdallocx(void *block, size_t size, int flags);

static void *volatile kept;

__attribute__((noipa)) static void by_host(void)
{
	sdallocx(kept = malloc(2 * MIB), 2 * MIB, 0);
	kept = mallocx(MIB, 0);
}

int main(int count, char **words)
{
	puts(mallocx || sdallocx ? "jemalloc" : "no jemalloc");
	if (mallocx)
		by_host();
	if (count > 1)
		((void (*)(void))dlsym(dlopen(words[1], RTLD_NOW), "by_plugin"))();
	return 0;
}
