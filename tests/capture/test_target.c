#include <poll.h>

#include "base/file.h"
#include "capture/target.h"
#include "unit.h"

#define SHELL(script) ((char *[]){ "sh", "-c", script, NULL })

static struct target_result run(const struct target_options *options, const char *complaint)
{
	AUTO(target_release) struct target *target = NULL;
	assert_ok(target_create(options, &target));
	assert_false(target_has_exited(target));
	if (complaint)
		assert_fails(target_run(target), complaint);
	else
		assert_ok(target_run(target));
	assert_int_equal(poll(&(struct pollfd){ target_exit_fd(target), POLLIN }, 1, -1), 1);
	struct target_result result;
	assert_ok(target_wait(target, &result));
	return result;
}

static int status_of(char *const *argv, const char *complaint)
{
	return run(&(struct target_options){ argv }, complaint).exit_status;
}

TEST(the_status_is_a_shells)
{
	assert_int_equal(status_of(SHELL("exit 7"), NULL), 7);
	assert_int_equal(status_of(SHELL("kill -KILL $$"), NULL), 128 + SIGKILL);
	assert_int_equal(status_of((char *[]){ "/no/such/program", NULL }, "No such file"),
			 TARGET_NOT_FOUND);
	assert_int_equal(status_of((char *[]){ "/dev/null", NULL }, "Permission denied"),
			 TARGET_NOT_RUNNABLE);
}

TEST(it_gets_what_we_were_given_and_not_what_we_changed)
{
	struct target_origin origin;
	signal(SIGUSR1, SIG_IGN);
	target_origin_save(&origin);
	origin.descriptors.rlim_cur = 99;
	signal(SIGUSR1, SIG_DFL);
	signal(SIGUSR2, SIG_IGN);
	AUTO(fd_close) int output = -1;
	assert_ok(file_create_anonymous(&output));
	struct target_options options = {
		SHELL("kill -USR1 $$; echo $WORD $(ulimit -n); kill -USR2 $$"),
		(char *[]){ "WORD=added", NULL },
		&origin,
		.stdout_fd = output,
		.stagger_ns = 1000,
	};
	assert_int_equal(run(&options, NULL).signal, SIGUSR2);
	char text[9];
	assert_ok(fd_read_at(output, 0, sizeof(text), text));
	assert_memory_equal(text, "added 99\n", sizeof(text));
}

TEST(one_that_is_never_run_is_ended)
{
	struct target *target = NULL;
	assert_ok(target_create(&(struct target_options){ SHELL("exit 0") }, &target));
	pid_t pid = target_pid(target);
	target_destroy(target);
	assert_int_equal(kill(pid, 0), -1);
}

/* Only a child that has no copy of our memory sees what we change after creating it. */
static int status_after_a_change(bool measures_memory)
{
	char script[] = "exit 1";
	struct target_options options = { SHELL(script), .measures_memory = measures_memory };
	AUTO(target_release) struct target *target = NULL;
	assert_ok(target_create(&options, &target));
	script[5] = '2';
	assert_ok(target_run(target));
	struct target_result result;
	assert_ok(target_wait(target, &result));
	return result.exit_status;
}

TEST(its_exec_has_no_copy_of_our_memory_to_free)
{
	assert_int_equal(status_after_a_change(false), 2);
	assert_int_equal(status_after_a_change(true), 1);
}

RUN_TESTS(cmocka_unit_test(the_status_is_a_shells),
	  cmocka_unit_test(it_gets_what_we_were_given_and_not_what_we_changed),
	  cmocka_unit_test(its_exec_has_no_copy_of_our_memory_to_free),
	  cmocka_unit_test(one_that_is_never_run_is_ended))
