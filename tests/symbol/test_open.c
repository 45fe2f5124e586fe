/* Another user's files lead neither out of their root nor into a wait. */
#include <fcntl.h>
#include <sys/stat.h>

#include "fixture.h"
#include "symbol/open.h"

static int make_root(void)
{
	shell("mkdir -p root/etc root/tmp && echo outside > secret && echo in > root/secret && "
	      "ln -s \"$PWD/secret\" root/out && ln -s ../../../secret root/etc/up && "
	      "ln -s /secret root/etc/absolute && ln -s /etc root/tmp/folder && ln -s loop root/loop && "
	      "mkfifo root/fifo");
	return open("root", O_PATH | O_CLOEXEC);
}

static void assert_is_inside(int fd)
{
	struct stat status;
	assert_int_equal(fstat(fd, &status), 0);
	assert_int_equal(status.st_size, strlen("in\n"));
	close(fd);
}

TEST(links_stay_inside)
{
	AUTO(fd_close) int root_fd = make_root();
	const char *const inside[] = {
		"/secret",	 "../secret",	   "/etc/up",
		"/etc/absolute", "/tmp/folder/up", "/tmp/folder/..//./secret"
	};
	const char *const nowhere[] = { "/out", "/loop", "/missing", "/secret/more" };
	int fd = -1;
	for (size_t i = 0; i < ARRAY_SIZE(inside); i++) {
		assert_ok(open_in_root(root_fd, inside[i], &fd));
		assert_is_inside(fd);
		assert_is_inside(open_path_by_walking(root_fd, inside[i], true));
	}
	for (size_t i = 0; i < ARRAY_SIZE(nowhere); i++) {
		assert_fails(open_in_root(root_fd, nowhere[i], &fd), nowhere[i]);
		assert_true(open_path_by_walking(root_fd, nowhere[i], true) < 0);
	}
	assert_false(root_is_ours(root_fd));
}

TEST(only_regular_files)
{
	AUTO(fd_close) int root_fd = make_root();
	int fd;
	assert_fails(open_in_root(root_fd, "/fifo", &fd), "not a regular file");
	assert_fails(open_in_root(-1, "root/fifo", &fd), "not a regular file");
	assert_fails(open_in_root(root_fd, "/etc", &fd), "not a regular file");
	assert_fails(open_in_root(-1, "/proc/self/status", &fd), "not a regular file");
	assert_fails(open_on_behalf(0, "root/fifo", &fd), "not a regular file");
}

TEST(files_in_shared_folders)
{
	AUTO(fd_close) int root_fd = make_root();
	uid_t owner = geteuid() ?: 4711;
	int fd = -1;
	assert_int_equal(chown("root/secret", owner, (gid_t)-1), 0);
	assert_ok(open_owned_in_root(root_fd, "/secret", owner, &fd));
	assert_is_inside(fd);
	assert_fails(open_owned_in_root(root_fd, "/secret", owner + 1, &fd), "belongs to user");
	assert_fails(open_owned_in_root(root_fd, "/etc/absolute", owner, &fd),
		     "not a regular file");
	shell("ln root/secret root/tmp/twin");
	assert_fails(open_owned_in_root(root_fd, "/tmp/twin", owner, &fd), "hard links");
}

TEST(a_file_speaks_for_its_owner_only_under_its_own_name)
{
	shell("echo > file && chmod 644 file && cp file copy");
	AUTO(fd_close) int fd = open("file", O_RDONLY | O_CLOEXEC);
	assert_int_equal(file_author(fd, "file"), geteuid());
	assert_int_equal(file_author(fd, "copy"), USER_UNKNOWN);
	assert_int_equal(fchmod(fd, 0666), 0);
	assert_int_equal(file_author(fd, "file"), geteuid() ?: USER_UNKNOWN);
}

RUN_TESTS(FIXTURE_TEST(links_stay_inside), FIXTURE_TEST(only_regular_files),
	  FIXTURE_TEST(files_in_shared_folders),
	  FIXTURE_TEST(a_file_speaks_for_its_owner_only_under_its_own_name))
