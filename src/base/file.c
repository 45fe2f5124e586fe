#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

struct error *fd_write_all(int fd, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)bytes + done, size - done));
		if (n <= 0)
			return error_from_errno(n ? errno : ENOSPC, "write");
		done += (size_t)n;
	}
	return NULL;
}

struct error *fd_read_at(int fd, uint64_t offset, size_t size, void *bytes)
{
	for (size_t done = 0; done < size;) {
		uint64_t at = offset + done;
		ssize_t n =
			TEMP_FAILURE_RETRY(pread(fd, (char *)bytes + done, size - done, (off_t)at));
		if (n < 0)
			return error_from_errno(errno, "byte %" PRIu64, at);
		if (n == 0)
			return error_create("cut off at byte %" PRIu64, at);
		done += (size_t)n;
	}
	return NULL;
}

struct error *fd_read_all(int fd, size_t limit, struct buffer *out)
{
	for (size_t total = 0; total <= limit;) {
		vector_reserve(out, out->count + 16384);
		ssize_t n = TEMP_FAILURE_RETRY(
			read(fd, out->items + out->count, out->capacity - out->count));
		if (n <= 0)
			return n ? error_from_errno(errno, "read") : NULL;
		out->count += (size_t)n;
		total += (size_t)n;
	}
	return error_create("larger than the limit of %zu bytes", limit);
}

struct error *fd_copy(int from, int to)
{
	char block[65536];
	for (ssize_t size; (size = read(from, block, sizeof(block))) != 0;) {
		if (size > 0)
			TRY(fd_write_all(to, block, (size_t)size));
		else if (errno != EINTR)
			return error_from_errno(errno, "read");
	}
	return NULL;
}

struct error *file_read_all(const char *path, size_t limit, struct buffer *out)
{
	AUTO(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return error_from_errno(errno, "opening %s", path);
	struct error *err = fd_read_all(fd, limit, out);
	return err ? error_wrap(err, "%s", path) : NULL;
}

ssize_t file_read_small(char *text, size_t size, const char *path_format, ...)
{
	va_list args;
	va_start(args, path_format);
	AUTO(mem_free) char *path = string_vformat(path_format, args);
	va_end(args);

	text[0] = '\0';
	AUTO(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t length = fd < 0 ? -1 : TEMP_FAILURE_RETRY(read(fd, text, size - 1));
	if (length > 0 && text[length - 1] == '\n')
		length--;
	if (length >= 0)
		text[length] = '\0';
	return length;
}

long long file_read_number(const char *path, long long fallback)
{
	char text[32];
	if (file_read_small(text, sizeof(text), "%s", path) <= 0)
		return fallback;
	char *end;
	long long number = strtoll(text, &end, 10);
	return end == text ? fallback : number;
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

void folder_list(int at_fd, const char *path, struct text_list *names)
{
	AUTO(mem_free) struct dirent **entries = NULL;
	int count = scandirat(at_fd, path, &entries, is_visible, versionsort);
	for (int i = 0; i < count; i++) {
		vector_push(names, string_copy(entries[i]->d_name));
		free(entries[i]);
	}
}

void fd_list_deinit(struct fd_list *list)
{
	vector_for_each(fd, list)
		fd_close(fd);
	vector_deinit(list);
}

struct error *file_create_anonymous(int *fd)
{
	int created = memfd_create("hotwait", MFD_CLOEXEC);
	if (created < 0)
		return error_from_errno(errno, "creating a file in memory");
	*fd = created;
	return NULL;
}

struct error *file_create_spool(int *fd)
{
	/* Not /tmp, which is often in memory. O_EXCL: no one can ever give the file a name. */
	const char *folder = secure_getenv("TMPDIR");
	int created = open(folder && *folder ? folder : "/var/tmp",
			   O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
	if (created < 0)
		return file_create_anonymous(fd);
	*fd = created;
	return NULL;
}

int path_held_fd(const char *path)
{
	struct stat named, held;
	bool exists = stat(path, &named) == 0;
	for (int fd = STDOUT_FILENO; exists && fd <= STDERR_FILENO; fd++)
		if (fstat(fd, &held) == 0 && is_same_file(&named, &held))
			return fd;
	const char *number = path_base_name(path);
	size_t digits = strspn(number, "0123456789");
	AUTO(mem_free) char *folder = path_beside(path, "");
	bool is_descriptor = text_equal(folder, "/dev/fd/") || text_equal(folder, "/proc/self/fd/");
	return is_descriptor && digits && digits < 10 && !number[digits] ?
		       (int)strtol(number, NULL, 10) :
		       -1;
}

const char *path_base_name(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash && slash[1] ? slash + 1 : path;
}

char *path_beside(const char *path, const char *name)
{
	int folder_length = name[0] == '/' ? 0 : (int)(path_base_name(path) - path);
	return string_format("%.*s%s", folder_length, path, name);
}
