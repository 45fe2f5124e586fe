/* The system calls that threads wait in, by their numbers on each architecture. */
#include "base/memory.h"
#include "capture/cause.h"
#include "event/syscall_names.h"

#define NO (-1)

static const struct known_call {
	enum call_kind kind;
	int16_t numbers[ARCH_COUNT - 1]; /* x86-64, x86, arm64, ARM */
	const char *name;
} calls[] = {
	{ CALL_FUTEX, { 202, 240, 98, 240 }, "futex" },
	{ CALL_FUTEX, { NO, 422, NO, 422 }, "futex_time64" },
	{ CALL_FUTEX_WAIT, { 455, 455, 455, 455 }, "futex_wait" },
	{ CALL_FUTEX_OTHER, { 449, 449, 449, 449 }, "futex_waitv" },
	{ CALL_READ, { 0, 3, 63, 3 }, "read" },
	{ CALL_WRITE, { 1, 4, 64, 4 }, "write" },
	{ CALL_WRITE_VECTOR, { 20, 146, 66, 146 }, "writev" },
	{ CALL_READ, { 19, 145, 65, 145 }, "readv" },
	{ CALL_DESCRIPTOR, { 17, 180, 67, 180 }, "pread64" },
	{ CALL_DESCRIPTOR, { 18, 181, 68, 181 }, "pwrite64" },
	{ CALL_DESCRIPTOR, { 295, 333, 69, 361 }, "preadv" },
	{ CALL_DESCRIPTOR, { 296, 334, 70, 362 }, "pwritev" },
	{ CALL_DESCRIPTOR, { 327, 378, 286, 392 }, "preadv2" },
	{ CALL_DESCRIPTOR, { 328, 379, 287, 393 }, "pwritev2" },
	{ CALL_DESCRIPTOR, { 16, 54, 29, 54 }, "ioctl" },
	{ CALL_DESCRIPTOR, { 40, 187, 71, 187 }, "sendfile" },
	{ CALL_DESCRIPTOR, { NO, 239, NO, 239 }, "sendfile64" },
	{ CALL_DESCRIPTOR, { 276, 315, 77, 342 }, "tee" },
	{ CALL_DESCRIPTOR, { 278, 316, 75, 343 }, "vmsplice" },
	{ CALL_SEND, { NO, NO, NO, 289 }, "send" },
	{ CALL_SEND, { 44, 369, 206, 290 }, "sendto" },
	{ CALL_SEND_MESSAGE, { 46, 370, 211, 296 }, "sendmsg" },
	{ CALL_RECEIVE, { NO, NO, NO, 291 }, "recv" },
	{ CALL_RECEIVE, { 45, 371, 207, 292 }, "recvfrom" },
	{ CALL_RECEIVE, { 47, 372, 212, 297 }, "recvmsg" },
	{ CALL_SOCKET, { 299, 337, 243, 365 }, "recvmmsg" },
	{ CALL_SOCKET, { NO, 417, NO, 417 }, "recvmmsg_time64" },
	{ CALL_SOCKET, { 307, 345, 269, 374 }, "sendmmsg" },
	{ CALL_SOCKET, { 43, NO, 202, 285 }, "accept" },
	{ CALL_SOCKET, { 288, 364, 242, 366 }, "accept4" },
	{ CALL_SOCKET, { 42, 362, 203, 283 }, "connect" },
	{ CALL_SOCKETCALL, { NO, 102, NO, NO }, "socketcall" },
	{ CALL_POLL, { 7, 168, NO, 168 }, "poll" },
	{ CALL_POLL, { 271, 309, 73, 336 }, "ppoll" },
	{ CALL_POLL, { NO, 414, NO, 414 }, "ppoll_time64" },
	{ CALL_SELECT, { 23, 82, NO, NO }, "select" },
	{ CALL_SELECT, { NO, 142, NO, 142 }, "_newselect" },
	{ CALL_SELECT, { 270, 308, 72, 335 }, "pselect6" },
	{ CALL_SELECT, { NO, 413, NO, 413 }, "pselect6_time64" },
	{ CALL_EPOLL, { 232, 256, NO, 252 }, "epoll_wait" },
	{ CALL_EPOLL, { 281, 319, 22, 346 }, "epoll_pwait" },
	{ CALL_EPOLL, { 441, 441, 441, 441 }, "epoll_pwait2" },
	{ CALL_EPOLL, { 426, 426, 426, 426 }, "io_uring_enter" },
	{ CALL_SLEEP, { 35, 162, 101, 162 }, "nanosleep" },
	{ CALL_SLEEP, { 230, 267, 115, 265 }, "clock_nanosleep" },
	{ CALL_SLEEP, { NO, 407, NO, 407 }, "clock_nanosleep_time64" },
	{ CALL_CHILD, { 61, 114, 260, 114 }, "wait4" },
	{ CALL_CHILD, { NO, 7, NO, NO }, "waitpid" },
	{ CALL_CHILD, { 247, 284, 95, 280 }, "waitid" },
	{ CALL_CHILD, { 58, 190, NO, 190 }, "vfork" },
	{ CALL_CLONE, { 56, 120, 220, 120 }, "clone" },
	{ CALL_OTHER, { 435, 435, 435, 435 }, "clone3" },
	{ CALL_SIGNAL, { 34, 29, NO, 29 }, "pause" },
	{ CALL_SIGNAL, { 130, 179, 133, 179 }, "rt_sigsuspend" },
	{ CALL_SIGNAL, { 128, 177, 137, 177 }, "rt_sigtimedwait" },
	{ CALL_SIGNAL, { NO, 421, NO, 421 }, "rt_sigtimedwait_time64" },
	{ CALL_SEMAPHORE, { 65, NO, 193, 298 }, "semop" },
	{ CALL_SEMAPHORE, { 220, NO, 192, 312 }, "semtimedop" },
	{ CALL_SEMAPHORE, { NO, 420, NO, 420 }, "semtimedop_time64" },
	{ CALL_OPEN, { 2, 5, NO, 5 }, "open" },
	{ CALL_OPEN_AT, { 257, 295, 56, 322 }, "openat" },
	{ CALL_OPEN_AT, { 437, 437, 437, 437 }, "openat2" },
	{ CALL_FILE, { 4, 106, NO, 106 }, "stat" },
	{ CALL_FILE, { NO, 195, NO, 195 }, "stat64" },
	{ CALL_FILE, { 6, 107, NO, 107 }, "lstat" },
	{ CALL_FILE, { NO, 196, NO, 196 }, "lstat64" },
	{ CALL_FILE, { 262, NO, 79, NO }, "newfstatat" },
	{ CALL_FILE, { NO, 300, NO, 327 }, "fstatat64" },
	{ CALL_FILE, { 332, 383, 291, 397 }, "statx" },
	{ CALL_FILE_DESCRIPTOR, { 217, 220, 61, 217 }, "getdents64" },
	{ CALL_FILE_DESCRIPTOR, { 74, 118, 82, 118 }, "fsync" },
	{ CALL_FILE_DESCRIPTOR, { 75, 148, 83, 148 }, "fdatasync" },
	{ CALL_FILE, { 162, 36, 81, 36 }, "sync" },
	{ CALL_FILE_DESCRIPTOR, { 306, 344, 267, 373 }, "syncfs" },
	{ CALL_FILE, { 26, 144, 227, 144 }, "msync" },
	{ CALL_FILE_DESCRIPTOR, { 277, 314, 84, NO }, "sync_file_range" },
	{ CALL_FILE_DESCRIPTOR, { 285, 324, 47, 352 }, "fallocate" },
	{ CALL_FILE_DESCRIPTOR, { 77, 93, 46, 93 }, "ftruncate" },
	{ CALL_FILE_DESCRIPTOR, { NO, 194, NO, 194 }, "ftruncate64" },
	{ CALL_FILE, { 326, 377, 285, 391 }, "copy_file_range" },
	{ CALL_FILE, { 82, 38, NO, 38 }, "rename" },
	{ CALL_FILE, { 264, 302, 38, 329 }, "renameat" },
	{ CALL_FILE, { 316, 353, 276, 382 }, "renameat2" },
	{ CALL_FILE, { 83, 39, NO, 39 }, "mkdir" },
	{ CALL_FILE, { 258, 296, 34, 323 }, "mkdirat" },
	{ CALL_FILE, { 84, 40, NO, 40 }, "rmdir" },
	{ CALL_FILE, { 87, 10, NO, 10 }, "unlink" },
	{ CALL_FILE, { 263, 301, 35, 328 }, "unlinkat" },
	{ CALL_FLOCK, { 73, 143, 32, 143 }, "flock" },
	{ CALL_FCNTL, { 72, 55, 25, 55 }, "fcntl" },
	{ CALL_FCNTL, { NO, 221, NO, 221 }, "fcntl64" },
	{ CALL_ASYNCHRONOUS_FILE, { 208, 247, 4, 245 }, "io_getevents" },
	{ CALL_FILE, { 209, 248, 2, 246 }, "io_submit" },
	{ CALL_GETRANDOM, { 318, 355, 278, 384 }, "getrandom" },
	{ CALL_RESTART, { 219, 0, 128, 0 }, "restart_syscall" },
};

static const struct known_call *find_call(const struct system_call *call)
{
	for (size_t i = 0; call->number >= 0 && call->arch != ARCH_UNKNOWN && i < ARRAY_SIZE(calls);
	     i++)
		if (calls[i].numbers[call->arch - 1] == call->number)
			return &calls[i];
	return NULL;
}

enum call_kind system_call_kind(const struct system_call *call)
{
	const struct known_call *known = find_call(call);
	return known ? known->kind : CALL_OTHER;
}

const char *system_call_name(const struct system_call *call)
{
	const struct known_call *known = find_call(call);
	if (known)
		return known->name;
	return call->arch == ARCH_HOST && call->number >= 0 ?
		       syscall_known_name((uint32_t)call->number) :
		       NULL;
}
