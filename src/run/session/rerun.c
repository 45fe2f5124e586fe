#include "run/session/rerun.h"

#include <errno.h>
#include <fcntl.h>

struct error *rerun_init(struct rerun *rerun, const struct notifier *notifier)
{
	int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (null_fd < 0)
		return error_from_errno(errno, "opening /dev/null");
	*rerun = (struct rerun){
		.notifier = notifier,
		.input_offset = isatty(STDIN_FILENO) ? -1 : lseek(STDIN_FILENO, 0, SEEK_CUR),
		.null_fd = null_fd,
	};
	return NULL;
}

void rerun_deinit(struct rerun *rerun)
{
	if (rerun->null_fd > 0)
		fd_close(&rerun->null_fd);
}

/* What we were started without is held by a stand-in, which no exec passes on. */
static bool was_closed(int fd)
{
	return fcntl(fd, F_GETFD) != 0;
}

void rerun_begin(struct rerun *rerun, int stdio[3])
{
	bool first = rerun->begun++ == 0;
	bool rewound =
		rerun->input_offset >= 0 && lseek(STDIN_FILENO, rerun->input_offset, SEEK_SET) >= 0;
	if (rerun->begun == 2 && !rewound && !isatty(STDIN_FILENO) && !was_closed(STDIN_FILENO))
		notify_warn(rerun->notifier,
			    "standard input cannot be rewound, so later runs get an "
			    "empty one; redirect it from a file to repeat it");
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
		bool keeps_ours = first || was_closed(fd) || (fd == STDIN_FILENO && rewound);
		stdio[fd] = keeps_ours ? -1 : rerun->null_fd;
	}
}

struct error *rerun_end(struct rerun *rerun, int status)
{
	if (rerun->ended++ == 0)
		rerun->first_status = status;
	if (status == rerun->first_status)
		return NULL;
	return error_create("run %u exited with status %d and the first with %d, so it is the last",
			    rerun->ended, status, rerun->first_status);
}
