/* One function leaks 10 MiB at each request. Another allocates more, and frees it all. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MIB ((size_t)1 << 20)

static char *volatile latest;

__attribute__((noinline)) static void remember_request(void)
{
	latest = malloc(10 * MIB);
	memset(latest, 1, MIB);
}

__attribute__((noinline)) static void render_reply(void)
{
	latest = malloc(40 * MIB);
	memset(latest, 1, 2 * MIB);
	free(latest);
}

int main(void)
{
	for (int request = 0; request < 100; request++) {
		remember_request();
		render_reply();
		usleep(2000);
	}
	return 0;
}
