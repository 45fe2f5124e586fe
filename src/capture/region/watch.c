#include "capture/region/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

/*
 * By path, so that the program's own descriptors are as they would be without us. Slashes pad it
 * to one length: the environment's size moves the stack, and that changes counts from run to run.
 */
static char *setting_for(int fd)
{
	char path[32];
	snprintf(path, sizeof(path), "proc/%d/fd/%d", getpid(), fd);
	char *setting = string_format(REGION_VARIABLE "=%*s", (int)sizeof(path), path);
	for (char *c = setting; *c; c++)
		if (*c == ' ')
			*c = '/';
	return setting;
}

struct error *region_watch_init(struct region_watch *watch, enum region_mode mode,
				const char *events)
{
	/* Pages that no program touches cost nothing. The seal keeps one from cutting ours away. */
	AUTO(fd_close) int fd = memfd_create("hotwait-regions", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct region_area *area = MAP_FAILED;
	if (fd >= 0 && !ftruncate(fd, sizeof(*area)) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		area = mmap(NULL, sizeof(*area), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (area == MAP_FAILED)
		return error_from_errno(errno, "sharing memory for regions");

	area->magic = REGION_MAGIC;
	area->mode = mode;
	snprintf(area->events, sizeof(area->events), "%s", events);
	char *setting = setting_for(fd);
	*watch = (struct region_watch){ TAKE_FD(fd), area, { setting } };
	return NULL;
}

void region_watch_deinit(struct region_watch *watch)
{
	if (!watch->area)
		return;
	munmap(watch->area, sizeof(*watch->area));
	close(watch->fd);
	free(watch->environment[0]);
	*watch = (struct region_watch){ 0 };
}

bool region_watch_is_used(const struct region_watch *watch)
{
	return watch->area && __atomic_load_n(&watch->area->rows_used, __ATOMIC_RELAXED);
}

size_t region_watch_path(const struct region_watch *watch, uint32_t row, struct buffer *out)
{
	const struct region_row *chain[REGION_DEPTH_MAX];
	size_t depth = 0;
	while (row && row < REGION_ROWS && depth < ARRAY_SIZE(chain)) {
		const struct region_row *found = &watch->area->rows[row];
		if (!__atomic_load_n(&found->order, __ATOMIC_ACQUIRE))
			break;
		chain[depth++] = found;
		row = __atomic_load_n(&found->parent, __ATOMIC_RELAXED);
	}
	for (size_t i = depth; i--;)
		buffer_printf(out, "%.*s%s", REGION_NAME_SIZE, chain[i]->name, i ? "/" : "");
	return depth;
}
