/* The arithmetic behind stat and overhead, on invented readings. */
#include <math.h>

#include "base/random.h"
#include "run/overhead/effect.h"
#include "run/stat/metrics.h"
#include "run/stat/syscall_ledger.h"
#include "run/stat/table.h"
#include "tests/unit.h"

#define LEDGER AUTO(syscall_ledger_deinit) struct syscall_ledger
#define CALL 7

static void add(struct syscall_ledger *ledger, enum ledger_moment moment, uint32_t tid,
		uint32_t cpu, uint64_t time_ns, uint64_t value)
{
	syscall_ledger_add(
		ledger, &(struct ledger_sample){ moment, tid, cpu, CALL, time_ns, { { value } } });
}

static void assert_charged(const struct syscall_ledger *ledger, uint64_t entered, uint64_t returned,
			   uint64_t time_ns, uint64_t value)
{
	const struct ledger_call *call = ledger_call_map_find(&ledger->calls, CALL);
	struct ledger_call seen = call ? *call : (struct ledger_call){ 0 };
	assert_int_equal(seen.entered, entered);
	assert_int_equal(seen.returned, returned);
	assert_int_equal(seen.time_ns, time_ns);
	assert_int_equal(seen.values.of[0], value);
}

TEST(a_call_that_moves_is_not_charged_for_strangers)
{
	LEDGER ledger = { .counters_are_shared = true, .only_followed = true };
	syscall_ledger_follow(&ledger, 1);
	add(&ledger, LEDGER_ENTRY, 1, 0, 100, 1000);
	add(&ledger, LEDGER_SWITCH, 1, 0, 110, 1030);
	add(&ledger, LEDGER_ENTRY, 2, 0, 120, 1500);
	add(&ledger, LEDGER_EXIT, 2, 0, 130, 1600);
	add(&ledger, LEDGER_SWITCH, 3, 1, 140, 9000);
	add(&ledger, LEDGER_EXIT, 1, 1, 150, 9012);
	assert_charged(&ledger, 1, 1, 50, 42);
}

TEST(inherited_counters_start_again_with_each_thread)
{
	LEDGER ledger = { 0 };
	for (uint64_t life = 1; life <= 2; life++) {
		add(&ledger, LEDGER_ENTRY, 1, 0, 100, 500);
		add(&ledger, LEDGER_SWITCH, 1, 0, 110, 530);
		add(&ledger, LEDGER_SWITCH, 2, 1, 120, 7000);
		add(&ledger, LEDGER_EXIT, 1, 1, 150, 12);
		assert_charged(&ledger, life, life, 50 * life, 42 * life);
		syscall_ledger_forget(&ledger, 1, 2);
	}
}

TEST(a_call_across_lost_samples_is_counted_and_not_measured)
{
	LEDGER ledger = { 0 };
	add(&ledger, LEDGER_EXIT, 1, 0, 50, 1);
	add(&ledger, LEDGER_ENTRY, 1, 0, 100, 10);
	syscall_ledger_break(&ledger);
	add(&ledger, LEDGER_EXIT, 1, 0, 900, 9000);
	assert_charged(&ledger, 1, 0, 0, 0);
}

TEST(counts_are_scaled_and_only_like_is_divided_by_like)
{
	AUTO(stat_result_deinit) struct stat_result result = { 0 };
	struct stat_table *table = &result.counters;
	char *names[] = { "cycles:u",	     "cpu-cycles", "instructions",
			  "LLC-load-misses", "LLC-loads",  "branches" };
	const struct counter_reading readings[] = { { 1, 8, 8 },  { 50, 8, 4 }, { 250, 8, 8 },
						    { 10, 8, 8 }, { 40, 8, 8 }, { 0, 8, 0 } };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		stat_table_add_event(table, &(struct event){ names[i] });
	stat_table_clear(table);
	struct stat_count *counts = table->whole.counts;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		stat_count_add_reading(&counts[i], readings[i], 1);
	stat_table_complete(table, 8);

	assert_true(counts[1].runs.mean == 100 && counts[1].share == 0.5);
	assert_true(counts[2].metric == 2.5);
	assert_true(counts[3].metric == 25);
	assert_false(stat_count_is_known(&counts[5]));
	assert_non_null(strstr(counts[5].reason, "--exact"));
}

static int times_established(double cost)
{
	struct random random = { 1 };
	int established = 0;
	for (int study = 0; study < 400; study++) {
		struct moments differences = { 0 };
		for (int round = 0; round < 10; round++)
			moments_add(&differences, cost + (double)random_below(&random, 1000) -
							  (double)random_below(&random, 1000));
		established += effect_is_established(effect_of(&differences));
	}
	return established;
}

TEST(noise_is_seldom_established_and_a_cost_is)
{
	assert_in_range(times_established(0), 0, 8);
	assert_in_range(times_established(1000), 396, 400);
	assert_false(effect_is_established(effect_of(&(struct moments){ 1, 5 })));
}

/* `counts` are those of the events that --topdown chooses there, in their order. */
static void assert_topdown(const char *machine, const double *counts, size_t count)
{
	static const double percents[] = { 40, 10, 20, 30 };
	AUTO(event_list_deinit) struct event_list events = { .pmu_folder = machine };
	AUTO(metrics_deinit) struct stat_metrics metrics = { 0 };
	assert_ok(metrics_plan(&(struct text_list){ (char *[]){ "TopdownL1" }, 1 }, &events,
			       &metrics));
	assert_int_equal(events.id_count, count);
	AUTO(stat_table_deinit) struct stat_table table = { 0 };
	stat_table_init(&table, &events);
	for (size_t i = 0; i < count; i++)
		stat_count_add(&table.whole.counts[i], counts[i], 1);
	metrics_compute(&metrics, &table, 1);
	assert_int_equal(metrics.count, ARRAY_SIZE(percents));
	for (size_t i = 0; i < ARRAY_SIZE(percents); i++)
		assert_true(fabs(metrics.items[i].value - percents[i]) < 1e-9);
}

TEST(topdown_divides_the_slots_on_both_generations)
{
	/* All slots, retiring, bad speculation, front end, back end. */
	assert_topdown("tests/event/machines/icelake", (double[]){ 1000, 400, 100, 200, 300 }, 5);
	/* Retired, all slots, issued, recovery bubbles, fetch bubbles. */
	assert_topdown("tests/event/machines/skylake", (double[]){ 400, 1000, 470, 30, 200 }, 5);
}

RUN_TESTS(cmocka_unit_test(topdown_divides_the_slots_on_both_generations),
	  cmocka_unit_test(a_call_that_moves_is_not_charged_for_strangers),
	  cmocka_unit_test(inherited_counters_start_again_with_each_thread),
	  cmocka_unit_test(a_call_across_lost_samples_is_counted_and_not_measured),
	  cmocka_unit_test(counts_are_scaled_and_only_like_is_divided_by_like),
	  cmocka_unit_test(noise_is_seldom_established_and_a_cost_is))
