#include "daemon/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/trust.h"
#include "load/series.h"

char *store_default_path(void)
{
	const char *state = getenv("XDG_STATE_HOME"), *home = getenv("HOME");
	if (geteuid() != 0 && state && *state == '/')
		return string_format("%s/hotwait", state);
	if (geteuid() != 0 && home)
		return string_format("%s/.local/state/hotwait", home);
	return string_copy("/var/lib/hotwait");
}

struct error *store_init(struct store *store, const char *path, bool create)
{
	if (create)
		TRY(folder_create_all(path, 0700));
	AUTO(fd_close) int fd = -1;
	TRY(write_target_open_folder(path, &fd));
	struct stat status;
	if (fstat(fd, &status))
		return error_from_errno(errno, "opening %s", path);
	if (status.st_uid != geteuid())
		return error_advise(
			error_create("%s belongs to another user (uid %u)", path, status.st_uid),
			"only its owner controls a daemon; choose your own with --dir");
	if ((status.st_mode & S_IWOTH) ||
	    ((status.st_mode & S_IWGRP) && status.st_gid != getegid()))
		return error_advise(error_create("other users may write to %s", path),
				    "choose a folder of your own with --dir; it will be created");
	*store = (struct store){ path, TAKE_FD(fd) };
	return NULL;
}

void store_deinit(struct store *store)
{
	if (store->path)
		fd_close(&store->fd);
}

bool store_lock(const struct store *store)
{
	return flock(store->fd, LOCK_EX | LOCK_NB) == 0;
}

void store_unlock(const struct store *store)
{
	flock(store->fd, LOCK_UN);
}

char *store_name_recording(void)
{
	uint64_t now_ns = clock_read_ns(CLOCK_REALTIME);
	struct tm now;
	char stamp[32];
	strftime(stamp, sizeof(stamp), "%Y%m%dT%H%M%S",
		 gmtime_r(&(time_t){ (time_t)(now_ns / NS_PER_S) }, &now));
	return string_format("%s.%06" PRIu64 "Z" SERIES_SUFFIX, stamp,
			     now_ns % NS_PER_S / NS_PER_US);
}

struct error *store_create_recording(const struct store *store, bool queued, int *fd, char **name)
{
	AUTO(mem_free) char *base = store_name_recording();
	AUTO(mem_free) char *path = string_format(SERIES_CURRENT "/%s", base);
	mkdirat(store->fd, SERIES_CURRENT, 0700);
	AUTO(fd_close) int created =
		openat(store->fd, path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (created < 0)
		return error_from_errno(errno, "creating %s/%s", store->path, path);
	/* It tells readers that the file is unfinished for a good reason. */
	flock(created, LOCK_EX | LOCK_NB);

	/* Queued from the start, it is pushed even if we are killed before it is complete. */
	AUTO(mem_free) char *link = string_format(STORE_QUEUE "/%s", base);
	if (queued && ((mkdirat(store->fd, STORE_QUEUE, 0700) && errno != EEXIST) ||
		       linkat(store->fd, path, store->fd, link, 0)))
		return error_from_errno(errno, "creating %s/%s", store->path, link);
	*fd = TAKE_FD(created);
	*name = TAKE(base);
	return NULL;
}

void store_remove_recording(const struct store *store, const char *name)
{
	AUTO(mem_free) char *path = string_format(SERIES_CURRENT "/%s", name);
	AUTO(mem_free) char *link = string_format(STORE_QUEUE "/%s", name);
	unlinkat(store->fd, path, 0);
	unlinkat(store->fd, link, 0);
}

struct store_usage store_trim(const struct store *store, const char *folder, uint64_t limit,
			      const char *spared)
{
	struct store_usage usage = { 0 };
	AUTO(text_list_deinit) struct text_list names = { 0 };
	series_list(store->fd, folder, &names);
	for (size_t i = names.count; i-- > 0;) {
		AUTO(mem_free) char *path = string_format("%s/%s", folder, names.items[i]);
		struct stat status;
		if (fstatat(store->fd, path, &status, AT_SYMLINK_NOFOLLOW))
			continue;
		bool fits =
			limit && !usage.removed && usage.bytes + (uint64_t)status.st_size <= limit;
		if (fits || (spared && text_equal(names.items[i], spared))) {
			usage.files++;
			usage.bytes += (uint64_t)status.st_size;
		} else {
			usage.removed += unlinkat(store->fd, path, 0) == 0;
		}
	}
	return usage;
}

struct error *store_check_name(const struct store *store, const char *name)
{
	static const char *const taken[] = { SERIES_CURRENT, STORE_QUEUE, STORE_SOCKET, STORE_LOG };
	bool usable = *name && *name != '.' && !strchr(name, '/') && strlen(name) <= NAME_MAX;
	for (size_t i = 0; i < ARRAY_SIZE(taken); i++)
		usable &= !text_equal(name, taken[i]);
	if (!usable)
		return error_usage("'%s' cannot name a session: give a plain file name of your own",
				   name);
	if (faccessat(store->fd, name, F_OK, AT_SYMLINK_NOFOLLOW) == 0)
		return error_create("%s/%s exists already", store->path, name);
	return NULL;
}

struct error *store_save(const struct store *store, const char *name, const char *spared)
{
	TRY(store_check_name(store, name));
	AUTO(text_list_deinit) struct text_list files = { 0 };
	series_list(store->fd, SERIES_CURRENT, &files);
	if (files.count <= (spared != NULL))
		return error_create("nothing has been recorded in %s since the last reset",
				    store->path);
	if (mkdirat(store->fd, name, 0700))
		return error_from_errno(errno, "creating %s/%s", store->path, name);
	vector_for_each(file, &files) {
		AUTO(mem_free) char *from = string_format(SERIES_CURRENT "/%s", *file);
		AUTO(mem_free) char *to = string_format("%s/%s", name, *file);
		if (!(spared && text_equal(*file, spared)) &&
		    renameat(store->fd, from, store->fd, to))
			return error_from_errno(errno, "moving %s/%s", store->path, from);
	}
	return NULL;
}

struct error *store_supersede(const struct store *store, const char *name, const char *newest)
{
	AUTO(mem_free) char *path = string_format(SERIES_CURRENT "/%s", newest);
	if (faccessat(store->fd, path, F_OK, 0) ||
	    store_trim(store, SERIES_CURRENT, UINT64_MAX, NULL).files < 2)
		return NULL;
	store_trim(store, name, 0, NULL);
	unlinkat(store->fd, name, AT_REMOVEDIR);
	return store_save(store, name, newest);
}
