#include "base/cursor.h"
#include "base/intern.h"
#include "base/random.h"
#include "base/search.h"
#include "tests/unit.h"

TEST(map_agrees_with_an_array)
{
	uint32_t expected[512] = { 0 };
	AUTO(index_map_deinit) struct index_map map = { 0 };
	struct random random = { 1 };
	for (uint32_t step = 1; step < 100000; step++) {
		uint64_t key = random_below(&random, ARRAY_SIZE(expected));
		const uint32_t *found = index_map_find(&map, key);
		assert_int_equal(found ? *found : 0, expected[key]);
		if (random_below(&random, 2)) {
			*index_map_insert(&map, key, NULL) = expected[key] = step;
		} else {
			assert_int_equal(index_map_remove(&map, key), expected[key] != 0);
			expected[key] = 0;
		}
	}
	size_t visited = 0;
	map_for_each(index_map, entry, &map) {
		assert_int_equal(entry->value, expected[entry->key]);
		visited++;
	}
	assert_int_equal(visited, index_map_count(&map));
}

TEST(vector_zeroes_what_resize_adds)
{
	AUTO(vector_deinit) VECTOR(int) numbers = { 0 };
	for (int i = 0; i < 100; i++)
		vector_push(&numbers, i);
	vector_resize(&numbers, 10);
	vector_resize(&numbers, 50);
	int sum = 0;
	vector_for_each(number, &numbers)
		sum += *number;
	assert_int_equal(sum, 45);
}

TEST(interned_strings_keep_their_id_and_address)
{
	AUTO(string_table_deinit) struct string_table table = { 0 };
	uint32_t id = string_intern(&table, "first");
	const char *text = string_text(&table, id);
	for (uint64_t i = 0; i < 50000; i++)
		string_intern(&table, format_count(i).text);
	assert_int_equal(string_intern_n(&table, "firstly", 5), id);
	assert_ptr_equal(string_text(&table, id), text);
	assert_int_equal(string_intern(&table, ""), 0);
	assert_int_equal(string_lookup(&table, "absent"), 0);
	assert_int_equal(string_count(&table), 50002);
}

TEST(cursor_reads_both_orders_and_failure_sticks)
{
	const uint8_t bytes[] = { 1, 2, 1, 2, 0xe5, 0x8e, 0x26, 0x7f, 'a' };
	struct cursor c = cursor_over(bytes, sizeof(bytes));
	assert_int_equal(cursor_u16(&c), 0x0201);
	c.big_endian = true;
	assert_int_equal(cursor_u16(&c), 0x0102);
	assert_int_equal(cursor_uleb(&c), 624485);
	assert_true(cursor_sleb(&c) == -1);
	assert_false(c.failed);
	assert_string_equal(cursor_string(&c), "");
	assert_true(c.failed);
	assert_int_equal(cursor_u8(&c), 0);
}

TEST(search_finds_each_boundary_at_each_length)
{
	for (size_t count = 0; count < 20; count++)
		for (size_t boundary = 0; boundary < 22; boundary++)
			assert_int_equal(COUNT_LEADING(i, count, i < boundary),
					 MIN(boundary, count));
}

RUN_TESTS(cmocka_unit_test(map_agrees_with_an_array),
	  cmocka_unit_test(vector_zeroes_what_resize_adds),
	  cmocka_unit_test(interned_strings_keep_their_id_and_address),
	  cmocka_unit_test(cursor_reads_both_orders_and_failure_sticks),
	  cmocka_unit_test(search_finds_each_boundary_at_each_length))
