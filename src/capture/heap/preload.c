#include "capture/heap/preload.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "shim_image.h"

/* Linux 6.3 wants to be told of a file that will be executed. Earlier ones refuse the flag. */
#define MEMFD_EXEC 0x10U

/* By path, so that the program's own descriptors are as they would be without us. */
static char *path_of(int fd)
{
	return string_format("/proc/%d/fd/%d", getpid(), fd);
}

/*
 * Has the kernel clear `reader` if we are killed. A robust mutex would do the same, but would keep
 * pointers that we follow in memory that the program can write.
 */
static void become_reader(struct heap_preload *preload)
{
	preload->area->reader = (uint32_t)gettid();
	struct robust_list_head *list = &preload->robust_list;
	list->list.next = &preload->robust_entry;
	preload->robust_entry.next = &list->list;
	list->futex_offset = (long)((uintptr_t)&preload->area->reader - (uintptr_t)list->list.next);
	size_t size;
	if (!syscall(SYS_get_robust_list, 0, &preload->former_robust_list, &size))
		syscall(SYS_set_robust_list, list, sizeof(*list));
}

static struct error *share_area(struct heap_preload *preload)
{
	int fd = memfd_create("hotwait-heap", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd >= 0)
		vector_push(&preload->fds, fd);
	void *area = MAP_FAILED;
	if (fd >= 0 && !ftruncate(fd, sizeof(*preload->area)) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		area = mmap(NULL, sizeof(*preload->area), PROT_READ | PROT_WRITE, MAP_SHARED, fd,
			    0);
	if (area == MAP_FAILED)
		return error_from_errno(errno, "sharing memory for --heap");
	preload->area = area;
	become_reader(preload);
	return NULL;
}

static struct error *share_shim(struct heap_preload *preload)
{
	AUTO(mem_free) char *area_path = path_of(*vector_last(&preload->fds));
	AUTO(mem_free) char *image = mem_copy(shim_so, sizeof(shim_so));
	char *mark = memmem(image, sizeof(shim_so), HEAP_PATH_MARK, sizeof(HEAP_PATH_MARK));
	snprintf(mark, sizeof(HEAP_PATH_MARK), "%s", area_path);

	const char *name = strchr(HEAP_SHIM_PATH, ':') + 1;
	int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | MEMFD_EXEC);
	if (fd < 0)
		fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (fd < 0)
		return error_from_errno(errno, "making the library for --heap");
	vector_push(&preload->fds, fd);
	struct error *err = fd_write_all(fd, image, sizeof(shim_so));
	if (!err &&
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE | F_SEAL_SEAL))
		err = error_from_errno(errno, "sealing it");
	return err ? error_wrap(err, "making the library for --heap") : NULL;
}

/* Both variables are lists that colons separate. */
static void put_first(struct text_list *environment, const char *name, const char *value)
{
	const char *rest = getenv(name);
	vector_push(environment,
		    string_format("%s=%s%s%s", name, value, rest ? ":" : "", rest ? rest : ""));
}

struct error *heap_preload_init(struct heap_preload *preload, char *const *settings)
{
	TRY(share_area(preload));
	TRY(share_shim(preload));
	AUTO(mem_free) char *path = path_of(*vector_last(&preload->fds));
	put_first(&preload->environment, "LD_PRELOAD", path);
	/* AddressSanitizer would refuse to start behind another library. */
	put_first(&preload->environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
	for (; *settings; settings++)
		vector_push(&preload->environment, string_copy(*settings));
	vector_push(&preload->environment, NULL);
	return NULL;
}

void heap_preload_deinit(struct heap_preload *preload)
{
	if (preload->area) {
		__atomic_store_n(&preload->area->reader, 0, __ATOMIC_RELAXED);
		syscall(SYS_set_robust_list, preload->former_robust_list,
			sizeof(preload->robust_list));
		munmap(preload->area, sizeof(*preload->area));
	}
	fd_list_deinit(&preload->fds);
	text_list_deinit(&preload->environment);
}
