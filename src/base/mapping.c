#include "base/mapping.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

/* BUS_ADRERR is a page that its file can no longer supply. Any other SIGBUS stays fatal. */
static void replace_lost_page(int number, siginfo_t *info, void *context)
{
	int saved_errno = errno;
	size_t page_size = (size_t)getpagesize();
	void *page = (void *)((uintptr_t)info->si_addr & ~(uintptr_t)(page_size - 1));
	if (info->si_code != BUS_ADRERR ||
	    mmap(page, page_size, PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS,
		 -1, 0) == MAP_FAILED) {
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = saved_errno;
}

struct error *file_mapping_init(struct file_mapping *mapping, int fd, uint64_t size)
{
	if (size != (size_t)size)
		return error_from_errno(EFBIG, "mapping it");
	void *data = size ? mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
	if (data == MAP_FAILED)
		return error_from_errno(errno, "mapping it");

	struct sigaction action = { .sa_sigaction = replace_lost_page, .sa_flags = SA_SIGINFO };
	sigaction(SIGBUS, &action, NULL);
	*mapping = (struct file_mapping){ data, (size_t)size };
	return NULL;
}

void file_mapping_deinit(struct file_mapping *mapping)
{
	if (mapping->data)
		munmap((void *)mapping->data, mapping->size);
	*mapping = (struct file_mapping){ 0 };
}

void file_mapping_release(const struct file_mapping *mapping)
{
	if (mapping->data)
		madvise((void *)mapping->data, mapping->size, MADV_DONTNEED);
}
