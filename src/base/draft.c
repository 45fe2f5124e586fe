#include "base/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <sys/random.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define OWN_FDS "/proc/self/fd"
#define INTERIM_SUFFIX ".XXXXXXXX"

/* Only through /proc can an ordinary user give such a file a name. */
static int create_nameless(const char *path)
{
	AUTO(mem_free) char *copy = string_copy(path);
	if (access(OWN_FDS, X_OK) != 0)
		return -1;
	return open(dirname(copy), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
}

/* What is wrong with a name should be known before the work is done, not when it is published. */
static int check_name(const char *path)
{
	if (!*path || text_ends_with(path, "/"))
		return ENOENT;
	return strlen(path_base_name(path)) + strlen(INTERIM_SUFFIX) > NAME_MAX ? ENAMETOOLONG : 0;
}

struct error *draft_init(struct draft *draft, const char *path)
{
	if (check_name(path))
		return error_from_errno(check_name(path), "cannot write %s", path);
	AUTO(mem_free) char *interim_path = NULL;
	int fd = create_nameless(path);
	if (fd < 0) {
		interim_path = string_format("%s" INTERIM_SUFFIX, path);
		fd = mkostemp(interim_path, O_CLOEXEC);
	}
	if (fd < 0)
		return error_from_errno(errno, "cannot write %s", path);
	*draft = (struct draft){ string_copy(path), fd, TAKE(interim_path) };
	return NULL;
}

void draft_deinit(struct draft *draft)
{
	if (!draft->path)
		return;
	if (draft->interim_path)
		unlink(draft->interim_path);
	free(draft->interim_path);
	free(draft->path);
	close(draft->fd);
	*draft = (struct draft){ 0 };
}

/* A link replaces nothing, and may want room; so it comes first, and a rename does the rest. */
static struct error *link_interim(struct draft *draft)
{
	uint32_t number;
	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number))
		number = (uint32_t)clock_now_ns();
	AUTO(mem_free) char *own_path = string_format(OWN_FDS "/%d", draft->fd);
	AUTO(mem_free) char *interim_path = string_format("%s.%08" PRIx32, draft->path, number);
	if (linkat(AT_FDCWD, own_path, AT_FDCWD, interim_path, AT_SYMLINK_FOLLOW) != 0)
		return error_from_errno(errno, "cannot write %s", draft->path);
	draft->interim_path = TAKE(interim_path);
	return NULL;
}

struct error *draft_publish(struct draft *draft, const char *old_path)
{
	if (!draft->interim_path)
		TRY(link_interim(draft));
	if (old_path && rename(draft->path, old_path) != 0 && errno != ENOENT)
		return error_from_errno(errno, "cannot keep %s as %s", draft->path, old_path);
	if (rename(draft->interim_path, draft->path) != 0)
		return error_from_errno(errno, "cannot write %s", draft->path);
	free(TAKE(draft->interim_path));
	return NULL;
}
