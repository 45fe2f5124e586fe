/* The event syntax, against the invented sysfs folders in tests/event/machines. */
#include <linux/hw_breakpoint.h>

#include "event/event.h"
#include "event/vendor.h"
#include "tests/unit.h"

static int enter_machines(void **state)
{
	return chdir("tests/event/machines");
}

#define EVENTS AUTO(event_list_deinit) struct event_list

static struct event_list parse_on(const char *machine, const char *text)
{
	struct event_list list = { .pmu_folder = machine };
	assert_ok(event_list_parse(&list, text));
	return list;
}

static void assert_encodes(const char *text, uint32_t type, uint64_t config)
{
	EVENTS list = parse_on("plain", text);
	assert_int_equal(list.count, 1);
	assert_int_equal(list.items[0].attr.type, type);
	assert_int_equal(list.items[0].attr.config, config);
}

TEST(generic_names_and_their_aliases)
{
	assert_encodes("cpu-cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES);
	assert_encodes("\t cs\r\n", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES);
	assert_encodes("branch-misses", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES);
	assert_encodes("branch-load-misses", PERF_TYPE_HW_CACHE, 0x10005);
	assert_encodes("dTLB-store-misses", PERF_TYPE_HW_CACHE, 0x10103);
	assert_encodes("l1d-misses", PERF_TYPE_HW_CACHE, 0x10000);
	assert_encodes("LLC-prefetches", PERF_TYPE_HW_CACHE, 0x202);
	assert_encodes("r1a8", PERF_TYPE_RAW, 0x1a8);
	assert_encodes("r0x1a8:u", PERF_TYPE_RAW, 0x1a8);
}

TEST(terms_go_into_their_bits)
{
	assert_encodes("cpu/event=0x1c2,umask=3,edge/", 4, 0x1000403c2);
	assert_encodes("cpu/r1a8/", 4, 0x1a8);
	assert_encodes("mem-loads", 4, 0x1cd);

	EVENTS list = parse_on("plain", "cpu/mem-loads,ldlat=30,period=7,name=slow/upp,cs/freq=9/");
	assert_int_equal(list.id_count, 2);
	assert_string_equal(list.items[0].name, "slow");
	assert_int_equal(list.items[0].attr.config1, 30);
	assert_int_equal(list.items[0].period, 7);
	assert_int_equal(list.items[0].attr.precise_ip, 2);
	assert_true(list.items[0].attr.exclude_kernel);
	assert_int_equal(list.items[1].frequency, 9);
}

TEST(groups_share_a_leader_and_their_modifiers)
{
	EVENTS list = parse_on("plain", "task-clock,{cycles,instructions}:k,faults");
	const size_t leaders[] = { 0, 1, 1, 3 };
	for (size_t i = 0; i < ARRAY_SIZE(leaders); i++) {
		assert_int_equal(list.items[i].leader, leaders[i]);
		assert_int_equal(list.items[i].attr.exclude_user, leaders[i] == 1);
		assert_int_equal(list.items[i].kernel_required, leaders[i] == 1);
	}
	assert_string_equal(list.items[2].name, "instructions:k");
	assert_true(list.items[0].is_clock && list.items[1].is_cycles);
}

TEST(oprofiles_form)
{
	EVENTS list = parse_on("plain", "CPU_CYCLES:100000:0:1:1,INST_RETIRED:5000:0x00:0,TIMER:9");
	assert_true(list.items[0].is_cycles);
	assert_int_equal(list.items[0].period, 100000);
	assert_false(list.items[0].attr.exclude_kernel || list.items[0].kernel_required);
	assert_int_equal(list.items[1].attr.config, PERF_COUNT_HW_INSTRUCTIONS);
	assert_true(list.items[1].attr.exclude_kernel && !list.items[1].attr.exclude_user);
	assert_true(list.items[2].is_clock);
}

TEST(breakpoints)
{
	EVENTS list = parse_on("plain", "mem:0x1000/8:w:u,mem:4096");
	assert_int_equal(list.items[0].attr.bp_addr, 0x1000);
	assert_int_equal(list.items[0].attr.bp_len, 8);
	assert_int_equal(list.items[0].attr.bp_type, HW_BREAKPOINT_W);
	assert_true(list.items[0].attr.exclude_kernel);
	assert_int_equal(list.items[1].attr.bp_type, HW_BREAKPOINT_RW);
}

TEST(a_hybrid_cpu_counts_on_both_kinds_of_core)
{
	EVENTS list = parse_on("hybrid", "{cycles,instructions,faults},cpu_atom/branches/");
	assert_int_equal(list.id_count, 4);
	assert_int_equal(list.count, 6);
	const size_t ids[] = { 0, 0, 1, 1, 2, 3 }, leaders[] = { 0, 1, 0, 1, 4, 5 };
	for (size_t i = 0; i < list.count; i++) {
		assert_int_equal(list.items[i].id, ids[i]);
		assert_int_equal(list.items[i].leader, leaders[i]);
	}
	assert_int_equal(list.items[2].attr.config, UINT64_C(10) << 32 | 1);
	assert_int_equal(list.items[3].attr.config, UINT64_C(4) << 32 | 1);
	assert_true(event_counts_on(&list.items[0], 5) && !event_counts_on(&list.items[1], 5));
	assert_ptr_equal(event_list_named(&list, 2), &list.items[4]);

	EVENTS arm = parse_on("arm", "cycles");
	assert_int_equal(arm.count, 2);
	assert_int_equal(arm.items[1].attr.type, 9);
	assert_int_equal(arm.items[1].attr.config, 0x11);
}

TEST(uncore_units_add_up)
{
	EVENTS list = parse_on("hybrid", "imc/reads/");
	assert_int_equal(list.id_count, 1);
	assert_int_equal(list.count, 2);
	assert_true(list.items[1].is_uncore);
	assert_string_equal(list.items[0].unit, "MiB");
	assert_true(list.items[0].scale == 6.25e-5);
}

TEST(vendor_names)
{
	setenv("LIBPFM_FORCE_PMU", "skl", 1);
	struct perf_event_attr attr;
	if (!vendor_event_encode("skl::UOPS_ISSUED:ANY", &attr)) {
		print_message("libpfm4 is missing, or does not know Intel's processors\n");
		skip();
	}
	EVENTS list = parse_on("plain", "MEM_LOAD_RETIRED:L1_MISS:u,mem_load_retired.l1_miss,"
					"MEM_LOAD_RETIRED:5000:L1_MISS");
	vector_for_each(event, &list)
		assert_int_equal(event->attr.config & 0xffff, 0x08d1);
	assert_true(list.items[0].attr.exclude_kernel);
	assert_int_equal(list.items[2].period, 5000);
}

TEST(mistakes_are_named_and_change_nothing)
{
	static const char *const cases[][3] = {
		{ "cylces", "unknown event 'cylces'", "cycles" },
		{ "faults,L1-dcache-load-mises", "unknown event", "L1-dcache-load-misses" },
		{ "cpu/evnt=1/", "no event or term", "event" },
		{ "cpu/umask=256/", "does not fit" },
		{ "cpu/event=x/", "not a number" },
		{ "cpu/event=1", "closing /" },
		{ "gpu/busy/", "no PMU or event 'gpu'", "cpu" },
		{ "cycles/umask=1/", "unknown term" },
		{ "cycles/period=0/", "positive" },
		{ "cycles:q", "unknown modifier" },
		{ "cycles:pppp", "highest precision" },
		{ "{cycles,{cs}}", "missing" },
		{ "{cycles", "closing }" },
		{ "cycles}", "stray }" },
		{ "cycles,,cs", "missing" },
		{ "", "missing" },
		{ "mem:0x10:rx", "not a breakpoint" },
		{ "CPU_CYCLES:0", "OProfile" },
		{ "CPU_CYCLES:10:0:0:0", "OProfile" },
	};
	EVENTS list = parse_on("plain", "cs");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct error *err = event_list_parse(&list, cases[i][0]);
		if (cases[i][2])
			assert_non_null(strstr(err && err->remedy ? err->remedy : "", cases[i][2]));
		assert_fails(err, cases[i][1]);
		assert_int_equal(list.count, 1);
		assert_int_equal(list.id_count, 1);
	}
}

int main(void)
{
	/* libpfm4 starts once, which the first test makes it do as another processor. */
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(vendor_names),
		cmocka_unit_test(generic_names_and_their_aliases),
		cmocka_unit_test(terms_go_into_their_bits),
		cmocka_unit_test(groups_share_a_leader_and_their_modifiers),
		cmocka_unit_test(oprofiles_form),
		cmocka_unit_test(breakpoints),
		cmocka_unit_test(a_hybrid_cpu_counts_on_both_kinds_of_core),
		cmocka_unit_test(uncore_units_add_up),
		cmocka_unit_test(mistakes_are_named_and_change_nothing),
	};
	return cmocka_run_group_tests(tests, enter_machines, NULL);
}
