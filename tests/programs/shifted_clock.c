/*
 * shifted_clock shown|hidden COMMAND...: runs the command in a time namespace, whose monotonic
 * clock is off by no whole number of ticks. If hidden, the command cannot read by how much.
 * Exits with 77 where that cannot be done.
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#define OFFSETS "/proc/self/timens_offsets"
#define NEW_TIME_NAMESPACE 0x80

static int put(const char *path, const char *format, int id)
{
	int fd = open(path, O_WRONLY);
	return dprintf(fd, format, id, id) > 0 && close(fd) == 0;
}

int main(int argc, char **argv)
{
	int uid = getuid(), gid = getgid();
	if (argc < 3 || unshare(CLONE_NEWUSER | CLONE_NEWNS | NEW_TIME_NAMESPACE) != 0 ||
	    !put("/proc/self/uid_map", "%d %d 1", uid) || !put("/proc/self/setgroups", "deny", 0) ||
	    !put("/proc/self/gid_map", "%d %d 1", gid) || !put(OFFSETS, "monotonic -2 600000", 0) ||
	    setns(open("/proc/self/ns/time_for_children", O_RDONLY | O_CLOEXEC), 0) != 0)
		return 77;
	if (strcmp(argv[1], "hidden") == 0 && mount("/dev/null", OFFSETS, NULL, MS_BIND, NULL) != 0)
		return 77;
	execvp(argv[2], argv + 2);
	return 127;
}
