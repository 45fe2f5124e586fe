/*
 * An archive is an ordinary tar.zst: the recording as ARCHIVE_RECORDING, then the files that it
 * names, each at its own path under ARCHIVE_ROOT.
 */
#ifndef LOAD_ARCHIVE_H
#define LOAD_ARCHIVE_H

#include "base/folder.h"
#include "base/notify.h"

#define ARCHIVE_RECORDING "hotwait.data"
#define ARCHIVE_ROOT "root/"

/*
 * Gives the recording as an anonymous file. Unless `files` is NULL, it also unpacks the rest into
 * that new folder, which then serves as a symfs; damage among them costs only a warning.
 */
struct error *archive_read(int fd, struct private_folder *files, const struct notifier *notifier,
			   int *recording_fd);

#endif
