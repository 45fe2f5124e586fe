#include "capture/bpf/kernel_bugs.h"
#include "tests/unit.h"

static void assert_verdict(bool refused, const char *release, const char *version)
{
	struct utsname system = { 0 };
	snprintf(system.release, sizeof(system.release), "%s", release);
	snprintf(system.version, sizeof(system.version), "%s", version);
	if (kernel_may_deadlock_on_user_reads(&system) != refused)
		fail_msg("%s (%s) must be %s", release, version, refused ? "refused" : "allowed");
}

TEST(each_series_is_safe_from_the_release_that_has_the_fix)
{
	const char *const refused[] = { "5.19.0", "5.19.17", "6.0.19", "6.1",	"6.1.4",
					"6.1.35", "6.2.16",  "6.2.99", "6.3.9", "6.3.0-rc7" };
	const char *const allowed[] = { "6.1.36",    "6.1.140", "6.3.10",  "6.4",
					"6.4.0-rc1", "6.10.0",	"6.12.48", "7.0.0" };
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_verdict(true, refused[i], "#1 SMP");
	for (size_t i = 0; i < ARRAY_SIZE(allowed); i++)
		assert_verdict(false, allowed[i], "#1 SMP");
}

TEST(debian_is_judged_by_the_version_of_its_package)
{
	assert_verdict(true, "6.1.0-7-amd64",
		       "#1 SMP PREEMPT_DYNAMIC Debian 6.1.20-2 (2023-04-08)");
	assert_verdict(false, "6.1.0-10-arm64", "#1 SMP Debian 6.1.37-1 (2023-07-03)");
	assert_verdict(false, "6.1.0-0.deb11.13-amd64", "#1 SMP Debian 6.1.55-1~bpo11+1");
	assert_verdict(false, "6.1.0-rpi7-rpi-v8", "#1 SMP PREEMPT Debian 1:6.1.63-1+rpt1");
	assert_verdict(true, "6.3.0-kali1-amd64", "#1 SMP Debian 6.3.7-1kali1 (2023-06-29)");
	assert_verdict(true, "6.1.20", "#1 SMP Debian 6.1.99-1");
	assert_verdict(true, "6.1.0-40-amd64", "#1 SMP Debian 12.2.40");
	assert_verdict(true, "6.1.0-40-amd64", "#1 SMP Debian ");
}

TEST(a_vendors_build_number_is_no_stable_release)
{
	assert_verdict(true, "6.1.0-1036-oem", "#36-Ubuntu SMP PREEMPT_DYNAMIC");
	assert_verdict(true, "6.2.0-39-generic", "#40~22.04.1-Ubuntu SMP PREEMPT_DYNAMIC");
	assert_verdict(true, "6.1.27-43.48.amzn2023.x86_64", "#1 SMP PREEMPT_DYNAMIC");
	assert_verdict(false, "6.1.38-59.109.amzn2023.x86_64", "#1 SMP PREEMPT_DYNAMIC");
	assert_verdict(false, "6.8.0-31-generic", "#31-Ubuntu SMP PREEMPT_DYNAMIC");
}

TEST(a_kernel_whose_version_tells_nothing_is_refused)
{
	assert_verdict(true, "5.14.0-284.11.1.el9_2.x86_64", "#1 SMP PREEMPT_DYNAMIC");
	assert_verdict(true, "5.14.21-150500.53-default", "#1 SMP PREEMPT_DYNAMIC");
	assert_verdict(true, "2.6.78", "#1 SMP");
	assert_verdict(true, "custom", "");
	assert_verdict(true, "", "");
}

RUN_TESTS(cmocka_unit_test(each_series_is_safe_from_the_release_that_has_the_fix),
	  cmocka_unit_test(debian_is_judged_by_the_version_of_its_package),
	  cmocka_unit_test(a_vendors_build_number_is_no_stable_release),
	  cmocka_unit_test(a_kernel_whose_version_tells_nothing_is_refused))
