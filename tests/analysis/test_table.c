#include "analysis/tables/table.h"
#include "sketch.h"

/* `expected` has a line for each row: its keys, then self and total in milliseconds. */
static void check_rows(struct sketch *sketch, struct query_filter filter, const char *sort,
		       const char *expected)
{
	const struct query *query = sketch_query(sketch, filter);
	struct sort_keys keys;
	assert_ok(sort_keys_parse(sort, query->profile, &keys));
	AUTO(table_deinit) struct table table;
	table_init(&table, query, &keys);
	AUTO(vector_deinit) struct buffer text = { 0 };
	vector_for_each(row, &table) {
		for (size_t key = 0; key < keys.count; key++)
			buffer_printf(&text, "%s ", table_text(&table, row, key));
		buffer_printf(&text, "%d %d\n", (int)(cost_weight(row->self) / MS),
			      (int)(cost_weight(row->total) / MS));
	}
	assert_string_equal(buffer_text(&text), expected);
}

static const struct query_filter all = { 0 };

TEST(self_goes_to_the_function_that_holds_the_code)
{
	SKETCH(sketch);
	sketch_run(&sketch, "main:1;hot:5+spin:20", 6);
	sketch_run(&sketch, "main:2;cold:9+spin:20", 3);
	sketch_run(&sketch, "main:2;libc.so.6!?", 1);
	check_rows(&sketch, all, "symbol",
		   "hot 6 6\ncold 3 3\n[unknown] 1 1\nmain 0 10\nspin 0 9\n");
	check_rows(&sketch, all, "dso", "app 9 10\nlibc.so.6 1 1\n");
	check_rows(&sketch, all, "srcline",
		   "app.c:20 9 9\n??:0 1 1\napp.c:1 0 6\napp.c:5 0 6\napp.c:2 0 4\napp.c:9 0 3\n");
	check_rows(&sketch, (struct query_filter){ .symbols = TEXTS("main", "cold") }, "symbol",
		   "cold 3 3\nmain 0 10\n");
}

TEST(recursion_counts_once)
{
	SKETCH(sketch);
	sketch_run(&sketch, "main;even;odd;even;odd;even", 4);
	sketch_run(&sketch, "main;even;odd", 1);
	check_rows(&sketch, all, "symbol", "even 4 5\nodd 1 5\nmain 0 5\n");

	AUTO(vector_deinit) struct group_list groups;
	query_gather(sketch.query, (struct grouping){ 0 }, &groups);
	AUTO(calltree_deinit) struct calltree tree;
	calltree_init(&tree, sketch.query, groups.items, groups.count, false);
	AUTO(branch_list_deinit) struct branch_list leaves;
	calltree_leaves(&tree, &leaves);
	AUTO(vector_deinit) struct branch even = { 0 };
	branch_add_function(&even, &tree, leaves.items[0].function);
	assert_int_equal(even.cost.samples, 5);

	AUTO(branch_list_deinit) struct branch_list callers;
	branch_split(&even, &tree, TOWARD_CALLERS, 0, &callers);
	assert_int_equal(callers.count, 1);
	assert_string_equal(sketch.query->functions.items[callers.items[0].function].name, "main");
}

TEST(waits_belong_to_user_code)
{
	SKETCH(sketch);
	sketch_run(&sketch, "main", 1);
	sketch_wait(&sketch, "main;read;k!schedule", 4, REASON_PIPE);
	sketch_wait(&sketch, "main;k!schedule", 2, REASON_CPU);
	check_rows(&sketch, (struct query_filter){ VIEW_WALL }, "reason,symbol",
		   "pipe read 4 4\nwaiting for a CPU main 2 2\nrunning main 1 1\npipe main 0 4\n");
}

TEST(fields_and_threads_are_keys)
{
	SKETCH(sketch);
	uint32_t fd = profile_label_set_add(sketch.writer, 0,
					    &(struct label){ .text = "1", .field_name = "fd" }, 0);
	sketch.next.labels = profile_label_set_add(
		sketch.writer, fd, &(struct label){ .text = "9", .field_name = "old_fd" }, 0);
	sketch_run(&sketch, "main", 2);
	sketch_thread(&sketch, "worker", 101, 0);
	sketch_run(&sketch, "main", 1);
	check_rows(&sketch, all, "fd", "1 2 2\n[none] 1 1\n");
	check_rows(&sketch, all, "pid", "100 3 3\n");
	check_rows(&sketch, all, "tid,comm", "100 app 2 2\n101 worker 1 1\n");
	struct sort_keys keys;
	assert_fails(sort_keys_parse("comm,d", sketch.profile, &keys), "unknown sort key 'd'");
}

RUN_TESTS(cmocka_unit_test(self_goes_to_the_function_that_holds_the_code),
	  cmocka_unit_test(recursion_counts_once), cmocka_unit_test(waits_belong_to_user_code),
	  cmocka_unit_test(fields_and_threads_are_keys))
