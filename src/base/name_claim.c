#include "base/name_claim.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/random.h"

#define ATTEMPTS 3
#define BACKOFF_MAX_NS NS_PER_MS

int name_claim_open(const char *path)
{
	AUTO(mem_free) char *folder = path_beside(path, ".");
	return open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* Returns the lock's type afterwards: F_UNLCK where there is none, or there can be none. */
static short lock_byte(int fd, int command, short type, off_t offset)
{
	struct flock lock = { .l_type = type, .l_whence = SEEK_SET, .l_start = offset, .l_len = 1 };
	return (short)(fcntl(fd, command, &lock) == 0 ? lock.l_type : F_UNLCK);
}

/*
 * The name's hash chooses a byte of the folder. A folder takes only shared locks, so each claimant
 * takes one and then looks for another's. Two that see each other both step back, and try again.
 */
bool name_claim(int folder_fd, const char *path)
{
	const char *name = path_base_name(path);
	off_t offset = (off_t)(hash_bytes(name, strlen(name)) >> 2);
	struct random random = { clock_now_ns() ^ (uint64_t)getpid() };
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		if (lock_byte(folder_fd, F_OFD_GETLK, F_WRLCK, offset) != F_UNLCK && !attempt)
			return false;
		lock_byte(folder_fd, F_OFD_SETLK, F_RDLCK, offset);
		if (lock_byte(folder_fd, F_OFD_GETLK, F_WRLCK, offset) == F_UNLCK)
			return true;
		lock_byte(folder_fd, F_OFD_SETLK, F_UNLCK, offset);
		struct timespec pause = timespec_from_ns(random_below(&random, BACKOFF_MAX_NS));
		nanosleep(&pause, NULL);
	}
	return false;
}
