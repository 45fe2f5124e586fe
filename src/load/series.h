/* A folder of recordings, such as the daemon writes, read as one. */
#ifndef LOAD_SERIES_H
#define LOAD_SERIES_H

#include "base/text.h"
#include "load/load.h"

/* Where the daemon keeps the recordings of the session that is going on. */
#define SERIES_CURRENT "current"
#define SERIES_SUFFIX ".data"

/* Appends the names of a folder's recordings. The daemon's names put them in time order. */
void series_list(int at_fd, const char *path, struct text_list *names);

/* Joins those in the folder, or in its SERIES_CURRENT if it has one, into an anonymous file. */
struct error *series_read(int folder_fd, const struct load_options *options, int *recording_fd);

#endif
