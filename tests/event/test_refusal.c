/* The advice when no event opens must be advice that works on that kernel. */
#include <errno.h>

#include "event/machine.h"
#include "tests/unit.h"

static void assert_advice(struct event_access access, int errnum, const char *wanted,
			  const char *useless)
{
	AUTO(mem_free) char *text = error_take_text(event_explain_refusal(&access, errnum));
	assert_non_null(strstr(text, wanted));
	assert_null(strstr(text, useless));
}

TEST(perfmon_is_advised_only_where_it_is_enough)
{
	assert_advice((struct event_access){ .paranoid = 2, .seccomp = true }, EPERM,
		      "--cap-add PERFMON", "SYS_ADMIN");
	for (int paranoid = 3; paranoid <= 4; paranoid++) {
		struct event_access container = { paranoid, .seccomp = true };
		assert_advice(container, EPERM, "--cap-add SYS_ADMIN", "PERFMON");
		container.privileged = true;
		assert_advice(container, EACCES, "perf_event_paranoid=2", "--cap-add PERFMON");
	}
}

RUN_TESTS(cmocka_unit_test(perfmon_is_advised_only_where_it_is_enough))
