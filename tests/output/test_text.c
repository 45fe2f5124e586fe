/* The summary, the report and the script against golden text. */
#include "../analysis/sketch.h"
#include "output/json/report.h"
#include "output/text/report.h"
#include "output/text/script.h"
#include "output/text/summary.h"

enum form { SUMMARY, REPORT, SCRIPT, JSON };

static char *render(struct sketch *sketch, enum form form, struct report_options options)
{
	const struct query *query = sketch_query(sketch, (struct query_filter){ 0 });
	AUTO(summary_release) struct summary *summary = NULL;
	assert_ok(summary_create(query->profile, &query->filter, &summary));
	struct sort_keys keys;
	assert_ok(sort_keys_parse(SORT_DEFAULT, query->profile, &keys));
	AUTO(table_deinit) struct table table;
	table_init(&table, query, &keys);
	if (options.totals == TOTALS_FIRST)
		table_sort_by_total(&table);
	json_auto_t *document = report_json(&table, summary);

	char *text;
	size_t size;
	FILE *stream = open_memstream(&text, &size);
	if (form == SUMMARY)
		summary_print(stream, summary, NULL, &(struct text_style){ .width = 90 });
	else if (form == REPORT)
		report_print(stream, &table, summary, &options, &(struct text_style){ 0 });
	else if (form == SCRIPT)
		script_print(stream, query, &(struct script_options){ 0 });
	else
		assert_ok(json_print(stream, document));
	fclose(stream);
	return text;
}

static void check(struct sketch *sketch, enum form form, struct report_options options,
		  const char *expected)
{
	AUTO(mem_free) char *text = render(sketch, form, options);
	if (!text_equal(text, expected))
		printf("%s", text);
	assert_true(text_equal(text, expected));
}

static const struct report_options plain = { 0 };

TEST(summary_of_a_server)
{
	SKETCH(sketch);
	uint32_t holder = sketch.next.thread;
	struct profile_lock lock = { 0x4040, holder,
				     profile_intern_string(sketch.writer, "cache_lock"),
				     MEMORY_GLOBAL };
	uint32_t cache_lock = profile_add_lock(sketch.writer, &lock);
	sketch_wait(&sketch, "main;flush_cache:31;libc.so.6!usleep", 540, REASON_SLEEP);
	sketch_run(&sketch, "main;flush_cache;libc.so.6!memcpy", 243);
	sketch_run(&sketch, "main;flush_cache;libc.so.6!write;k!do_syscall_64;k!ksys_write", 90);
	for (uint32_t tid = 101; tid <= 102; tid++) {
		sketch_thread(&sketch, "worker", tid, 0);
		sketch.next.lock = cache_lock;
		sketch.next.holder = holder;
		sketch_wait(&sketch, "work;lookup:14;libc.so.6!pthread_mutex_lock", 500,
			    REASON_FUTEX);
		sketch.next.lock = sketch.next.holder = 0;
		sketch_run(&sketch, "work;parse_row:88", 307);
		sketch_run(&sketch, "work;parse_row:90;k!exc_page_fault;k!clear_page", 26);
	}
	sketch_thread(&sketch, "pool", 103, 0);
	sketch_wait(&sketch, "pool_main:7;libc.so.6!pthread_cond_wait", 873, REASON_FUTEX);
	check(&sketch, SUMMARY, plain,
	      "./app: 873 ms, 4 threads, 1.1 CPUs busy\n"
	      "thread time 3.41 s = running 999 ms (29%) + waiting for a CPU 0 ns (0%)\n"
	      "  + blocked 2.41 s (71%)\n"
	      "\n"
	      "COMMANDS  by running time\n"
	      "   666 ms   67%   worker   2 processes, the longest lived 873 ms\n"
	      "   333 ms   33%   app      lived 873 ms\n"
	      "\n"
	      "RUNNING    self       total\n"
	      "   610 ms   61% ±3      67%   parse_row   app.c:88\n"
	      "   240 ms   24% ±3      24%   memcpy      libc.so.6, from flush_cache\n"
	      "\n"
	      "IN THE KERNEL  14% in all\n"
	      "    90 ms    9% ±2    system call write   from flush_cache\n"
	      "    52 ms    5% ±1    page faults         from parse_row\n"
	      "\n"
	      "BLOCKED           waits longest\n"
	      "   1.00 s   65%       2  500 ms   mutex cache_lock\n"
	      "                                    in lookup app.c:14, held by flush_cache\n"
	      "   540 ms   35%       1  540 ms   sleep              in flush_cache app.c:31\n"
	      "   873 ms                         (1 idle thread)    in pool_main app.c:7\n"
	      "\n"
	      "! 2 threads waited 1.00 s for the mutex cache_lock while flush_cache held it "
	      "and slept.\n"
	      "  See: hotwait locks\n"
	      "999 samples, 100% whole stacks, none lost.\n");
}

TEST(summary_of_a_short_program)
{
	SKETCH(sketch);
	sketch.recording->runs = 100;
	sketch_run(&sketch, "k!__x64_sys_execve;k!clear_page", 50);
	sketch_run(&sketch, "ld-linux.so.2!_start;ld-linux.so.2!do_lookup_x", 100);
	sketch_run(&sketch, "_start;main:3", 20);
	sketch_run(&sketch, "_start;libc.so.6!exit;k!__x64_sys_exit_group;k!zap_range", 30);
	check(&sketch, SUMMARY, plain,
	      "./app: 100 runs of 2.00 ms, 1 thread, 1.0 CPUs busy\n"
	      "thread time 200 ms = running 200 ms (100%) + waiting for a CPU 0 ns (0%)\n"
	      "  + blocked 0 ns (0%)\n"
	      "\n"
	      "START TO EXIT\n"
	      "   150 ms   75% ±6    loading      1.5 ms a run: exec, the dynamic loader, "
	      "constructors\n"
	      "    20 ms   10% ±4    under main   200 us a run\n"
	      "    30 ms   15% ±5    exit         300 us a run: destructors, freeing memory\n"
	      "\n"
	      "RUNNING    self       total\n"
	      "   100 ms   50% ±7      50%   do_lookup_x   ld-linux.so.2\n"
	      "    20 ms   10% ±4      10%   main          app.c:3\n"
	      "\n"
	      "IN THE KERNEL  40% in all\n"
	      "    50 ms   25% ±6    exec   hottest clear_page\n"
	      "    30 ms   15% ±5    exit   hottest zap_range\n"
	      "\n"
	      "! Loading and exit take 90% of what was sampled, more than main does. Link "
	      "statically or\n"
	      "  with fewer libraries, or do more in each process.\n"
	      "200 samples, 100% whole stacks, none lost.\n");
}

TEST(a_few_samples_give_no_shares)
{
	SKETCH(sketch);
	sketch_run(&sketch, "k!native_sched_clock", 18);
	check(&sketch, SUMMARY, plain,
	      "./app: 18.0 ms, 1 thread, 1.0 CPUs busy\n"
	      "thread time 18.0 ms = running 18.0 ms (100%) + waiting for a CPU 0 ns (0%)\n"
	      "  + blocked 0 ns (0%)\n"
	      "\n"
	      "! 18 samples show nothing about where the CPU time went. To rerun the program "
	      "until there\n"
	      "  are enough (its side effects repeat): hotwait --repeat auto ./app\n"
	      "18 samples, none lost.\n");
}

static void sketch_callers(struct sketch *sketch)
{
	sketch_run(sketch, "main;load;hash+mix", 300);
	sketch_run(sketch, "main;save;hash+mix", 100);
	sketch_run(sketch, "main;save;k!vfs_write", 80);
	sketch_fill(sketch, "[unsampled]", 20);
}

TEST(graphs_of_callers)
{
	SKETCH(sketch);
	sketch_callers(&sketch);
	check(&sketch, REPORT, (struct report_options){ .sample_counts = true },
	      "# ./app\n"
	      "# 480 samples of cpu-clock: 500 ms running\n"
	      "#\n"
	      "#     Self          Time    Total   Samples  Command  Shared Object      Symbol\n"
	      "     80.0% ±4     400 ms    80.0%       400  app      app                [.] "
	      "hash\n"
	      "            |\n"
	      "            ---mix (inlined)\n"
	      "               hash\n"
	      "               |\n"
	      "               |--60.0%--load\n"
	      "               |         main\n"
	      "               |\n"
	      "                --20.0%--save\n"
	      "                         main\n"
	      "\n"
	      "     16.0% ±3      80 ms    16.0%        80  app      [kernel.kallsyms]  [k] "
	      "vfs_write\n"
	      "            |\n"
	      "            ---vfs_write\n"
	      "               save\n"
	      "               main\n"
	      "\n"
	      "      4.0%       20.0 ms     4.0%         0  app      [unseen]           [.] "
	      "[unsampled]\n");
}

TEST(fractal_graphs_of_callees)
{
	SKETCH(sketch);
	sketch_callers(&sketch);
	check(&sketch, REPORT,
	      (struct report_options){ TOTALS_FIRST, { GRAPH_FRACTAL }, .least_percent = 90 },

	      "# ./app\n"
	      "# 480 samples of cpu-clock: 500 ms running\n"
	      "# Shares in the call graphs are relative to the parent, not to the whole\n"
	      "#\n"
	      "#    Total          Time     Self  Command  Shared Object  Symbol\n"
	      "     96.0% ±2     480 ms     0.0%  app      app            [.] main\n"
	      "            |\n"
	      "            ---main\n"
	      "               |\n"
	      "               |--62.5%--load\n"
	      "               |         hash\n"
	      "               |         mix (inlined)\n"
	      "               |\n"
	      "                --37.5%--save\n"
	      "                         |\n"
	      "                         |--55.6%--hash\n"
	      "                         |         mix (inlined)\n"
	      "                         |\n"
	      "                          --44.4%--vfs_write\n"
	      "\n");
}

TEST(flat_chains)
{
	SKETCH(sketch);
	sketch_callers(&sketch);
	check(&sketch, REPORT,
	      (struct report_options){ TOTALS_NONE, { GRAPH_FLAT, ORDER_CALLER, 25 } },
	      "# ./app\n"
	      "# 480 samples of cpu-clock: 500 ms running\n"
	      "#\n"
	      "#     Self          Time  Command  Shared Object      Symbol\n"
	      "     80.0% ±4     400 ms  app      app                [.] hash\n"
	      "            60.0%\n"
	      "                main\n"
	      "                load\n"
	      "                hash\n"
	      "                mix (inlined)\n"
	      "\n"
	      "     16.0% ±3      80 ms  app      [kernel.kallsyms]  [k] vfs_write\n"
	      "      4.0%       20.0 ms  app      [unseen]           [.] [unsampled]\n");
}

TEST(script_is_in_time_order)
{
	SKETCH(sketch);
	sketch.next.time_ns = 1500 * MS;
	sketch_run(&sketch, "main;hash+mix", 1);
	sketch_thread(&sketch, "early", 101, 0);
	sketch_run(&sketch, "?", 1);
	check(&sketch, SCRIPT, plain,
	      "early   101 [000]     0.000000:    1000000 cpu-clock: \n"
	      "\t          2d686b [unknown] (app)\n"
	      "\n"
	      "app   100 [000]     1.500000:    1000000 cpu-clock: \n"
	      "\t          f9430e mix (inlined)\n"
	      "\t          f9430e hash (app)\n"
	      "\t          9c68e8 main (app)\n"
	      "\n");
}

TEST(odd_names_stay_text)
{
	SKETCH(sketch);
	const char *odd = "odd\033]0,title\a\n\xff\xc2\x9b%n";
	sketch.recording->command = profile_intern_string(sketch.writer, odd);
	sketch_thread(&sketch, odd, 101, 0);
	sketch_run(&sketch, odd, 100);
	sketch_wait(&sketch, odd, 900, REASON_SLEEP);
	for (enum form form = SUMMARY; form <= JSON; form++) {
		AUTO(mem_free) char *text = render(&sketch, form, plain);
		assert_null(strpbrk(text, "\033\a\xff\x9b"));
		assert_non_null(strstr(text, form == JSON ? "\\u0007\\n\\uFFFD\\u009B%n" :
							    "odd_]0,title__\xef\xbf\xbd_%n"));
	}
}

TEST(digits_follow_the_samples)
{
	assert_string_equal(format_weight(614 * MS, UNIT_NS, 614).text, "610 ms");
	assert_string_equal(format_weight(61400000, UNIT_NS, 61).text, "61 ms");
	assert_string_equal(format_weight(2718 * MS, UNIT_NS, 2718).text, "2.7 s");
	assert_string_equal(format_weight(998 * MS, UNIT_NS, 998).text, "1.0 s");
	assert_string_equal(format_weight(27180 * MS, UNIT_NS, 27180).text, "27.2 s");
	assert_string_equal(format_share(0.5092, 18).text, "51%");
	assert_string_equal(format_margin(share_margin(0.46, 1329)).text, "±3");
}

static void check_shortened(const char *name, size_t width, const char *expected)
{
	AUTO(mem_free) char *text = text_shorten(name, width);
	assert_string_equal(text, expected);
}

TEST(long_names_lose_their_middle)
{
	const char *name =
		"std::_Rb_tree<int, std::pair<int const, long>, std::less<int> >::lower_bound";
	check_shortened(name, 100, name);
	check_shortened(name, 70,
			"std::_Rb_tree<int, std::pair<...>, std::less<...> >::lower_bound");
	check_shortened(name, 40, "std::_Rb_tree<...>::lower_bound");
	check_shortened(name, 24, "std::_Rb...::lower_bound");
	check_shortened(name, 2, "..");
	check_shortened("Log<Sink<File>>::operator<<", 22, "Log<...>::operator<<");
	check_shortened("a_plain_and_long_name (util.c)", 22, "a_plain_and...(util.c)");
}

RUN_TESTS(cmocka_unit_test(long_names_lose_their_middle), cmocka_unit_test(summary_of_a_server),
	  cmocka_unit_test(summary_of_a_short_program),
	  cmocka_unit_test(a_few_samples_give_no_shares), cmocka_unit_test(graphs_of_callers),
	  cmocka_unit_test(fractal_graphs_of_callees), cmocka_unit_test(flat_chains),
	  cmocka_unit_test(script_is_in_time_order), cmocka_unit_test(odd_names_stay_text),
	  cmocka_unit_test(digits_follow_the_samples))
