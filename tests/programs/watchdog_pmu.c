/*
 * Preloaded, this stands in for a PMU of four counters with the NMI watchdog on. Like the kernel,
 * it accepts any group that would fit without the watchdog. It prints the size of each group that
 * is started.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define COUNTERS 4
#define FDS 1024
#define REAL(name) ((typeof(name) *)dlsym(RTLD_NEXT, #name))

static int leader_of[FDS], size_of[FDS];

long syscall(long number, ...)
{
	long a[6];
	va_list list;
	va_start(list, number);
	for (int i = 0; i < 6; i++)
		a[i] = va_arg(list, long);
	va_end(list);
	if (number != SYS_perf_event_open)
		return REAL(syscall)(number, a[0], a[1], a[2], a[3], a[4], a[5]);

	int group = (int)a[3];
	if (group >= 0 && size_of[group] == COUNTERS) {
		errno = EINVAL;
		return -1;
	}
	int fd = memfd_create("counter", 0);
	leader_of[fd] = group >= 0 ? group : fd;
	size_of[leader_of[fd]]++;
	return fd;
}

int close(int fd)
{
	if (fd >= 0 && fd < FDS && leader_of[fd]) {
		size_of[leader_of[fd]]--;
		leader_of[fd] = 0;
	}
	return REAL(close)(fd);
}

int ioctl(int fd, unsigned long request, ...)
{
	if (request == PERF_EVENT_IOC_ENABLE)
		dprintf(STDOUT_FILENO, "group of %d\n", size_of[fd]);
	return 0;
}

int open64(const char *path, int flags, ...)
{
	if (strcmp(path, "/proc/sys/kernel/nmi_watchdog") != 0)
		return REAL(open64)(path, flags, 0);
	int fd = memfd_create("watchdog", 0);
	return pwrite(fd, "1\n", 2, 0) == 2 ? fd : -1;
}
