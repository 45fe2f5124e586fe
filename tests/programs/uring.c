/*
 * uring MILLISECONDS: has io_uring's workers read random bytes for that much CPU time. Prints the
 * id of each thread that it has after each read. Exits with 77 where io_uring is not allowed.
 */
#define _GNU_SOURCE
#include "common.h"
#include <dirent.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static char buffer[4 << 20];

static void print_threads(void)
{
	DIR *tasks = opendir("/proc/self/task");
	for (struct dirent *task; (task = readdir(tasks));)
		if (task->d_name[0] != '.')
			puts(task->d_name);
	closedir(tasks);
}

int main(int argc, char **argv)
{
	struct io_uring_params ring = { 0 };
	int fd = (int)syscall(SYS_io_uring_setup, 1, &ring);
	if (fd < 0 || !(ring.features & IORING_FEAT_NATIVE_WORKERS))
		return 77;
	char *queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *request = mmap(NULL, sizeof(*request), PROT_READ | PROT_WRITE,
					    MAP_SHARED, fd, IORING_OFF_SQES);
	*request = (struct io_uring_sqe){ .opcode = IORING_OP_READ,
					  .flags = IOSQE_ASYNC,
					  .fd = open("/dev/urandom", O_RDONLY),
					  .addr = (uintptr_t)buffer,
					  .len = sizeof(buffer) };
	while (clock() < arg(argc, argv, 1, 300) * (CLOCKS_PER_SEC / 1000)) {
		++*(unsigned int *)(queues + ring.sq_off.tail);
		if (syscall(SYS_io_uring_enter, fd, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) != 1)
			return 1;
		++*(unsigned int *)(queues + ring.cq_off.head);
		print_threads();
	}
	return 0;
}
