/*
 * What does one read() cost, in cycles, cache misses and TLB misses?
 *
 *     read_cost [FILE [BYTES]]
 *
 * Build: cc -O2 read_cost.c $(pkg-config --cflags --libs hotwait)
 */
#include <fcntl.h>
#include <hotwait.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const events[] = {
	"task-clock",	"page-faults",		 "cycles",
	"instructions", "L1-dcache-load-misses", "dTLB-load-misses",
};

struct request {
	int fd;
	char *buffer;
	size_t size;
};

static void read_once(void *argument)
{
	const struct request *request = argument;
	if (pread(request->fd, request->buffer, request->size, 0) < 0) {
		perror("pread");
		exit(1);
	}
}

/* One event at a time, so that each has a counter to itself and a missing one costs no other. */
static void measure(const char *event, struct request *request)
{
	struct hotwait_counters *counters = hotwait_counters_open(event);
	if (!counters) {
		printf("%-24s %s\n", event, hotwait_last_error());
		return;
	}

	uint64_t single;
	hotwait_counters_start(counters);
	read_once(request);
	int failed = hotwait_counters_stop(counters, &single);

	struct hotwait_estimate typical;
	if (failed || hotwait_measure(counters, read_once, request, NULL, &typical))
		printf("%-24s %s\n", event, hotwait_last_error());
	else
		printf("%-24s %10" PRIu64 " %12.2f   %.2f to %.2f%s\n", event, single,
		       typical.per_call, typical.low, typical.high,
		       hotwait_counters_user_only(counters, 0) ? "   (without the kernel)" : "");
	hotwait_counters_close(counters);
}

int main(int argc, char **argv)
{
	const char *path = argc > 1 ? argv[1] : "/dev/zero";
	struct request request = { .size = argc > 2 ? strtoul(argv[2], NULL, 10) : 4096 };
	request.fd = open(path, O_RDONLY);
	request.buffer = malloc(request.size + 1);
	if (request.fd < 0 || !request.buffer) {
		perror(path);
		return 1;
	}

	printf("%-24s %10s %12s   %s\n", "", "one call", "in a loop", "95% interval");
	for (size_t i = 0; i < sizeof(events) / sizeof(*events); i++)
		measure(events[i], &request);
	free(request.buffer);
	return 0;
}
