/* sleeper [ROUNDS]: per round 10 ms asleep, 6 ms in a pipe read, 4 ms on CPU and
 * one fdatasync of a file in the current directory. Prints the true totals. */
#define _GNU_SOURCE
#include "common.h"
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

static int request[2], reply[2], file;

NOINLINE void in_sleep(void)
{
	usleep(10000);
	KEEP_FRAME();
}

NOINLINE void in_pipe(void)
{
	char c = 0;
	if (write(request[1], &c, 1) != 1 || read(reply[0], &c, 1) != 1)
		exit(1);
}

NOINLINE void on_cpu(void)
{
	for (double end = now() + 4e-3; now() < end;)
		spin(5000);
}

NOINLINE void in_disk(void)
{
	static char block[4096];
	if (pwrite(file, block, sizeof block, 0) < 0 || fdatasync(file))
		exit(1);
}

int main(int argc, char **argv)
{
	void (*phase[4])(void) = { in_sleep, in_pipe, on_cpu, in_disk };
	double total[4] = { 0 };

	file = open(".", O_TMPFILE | O_RDWR, 0600);
	if (file < 0 || pipe(request) || pipe(reply))
		return 1;
	if (fork() == 0) {
		char c;
		close(request[1]);
		while (read(request[0], &c, 1) == 1 && !usleep(6000) && write(reply[1], &c, 1) == 1)
			;
		_exit(0);
	}
	for (long n = arg(argc, argv, 1, 50); n > 0; n--)
		for (int i = 0; i < 4; i++) {
			double start = now();
			phase[i]();
			total[i] += now() - start;
		}
	close(request[1]);
	wait(NULL);
	printf("sleep %.3f pipe %.3f cpu %.3f disk %.3f\n", total[0], total[1], total[2], total[3]);
	return 0;
}
