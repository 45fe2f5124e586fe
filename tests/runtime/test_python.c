/* CPython's frames, read from invented processes in every layout. */
#include "runtime/python/lines.h"
#include "tests/runtime/python_process.h"
#include "tests/unit.h"

#define FOR_EACH_LAYOUT(python)                                                               \
	for (unsigned int layout = 0; layout < INVENTED_LAYOUTS; layout++)                    \
		for (struct invented_python *python = invented_python_create(layout); python; \
		     invented_python_destroy(TAKE(python)))

/* Each frame is "name:line@native", from the innermost on. */
static void assert_frames(const struct invented_python *python, const char *wanted)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	vector_for_each(frame, &python->stack.frames) {
		uint32_t name = python->functions.list.items[frame->function - 1].name;
		buffer_printf(&text, "%s%s:%u@%u", text.count ? " " : "",
			      string_text(&python->functions.strings, name), frame->line,
			      frame->native);
	}
	assert_string_equal(buffer_text(&text), wanted);
}

TEST(frames_have_names_and_lines_and_lie_under_their_evaluator)
{
	FOR_EACH_LAYOUT(python)
	{
		invented_python_sample(python, NULL);
		assert_frames(python, "inner:21@0 outer:11@2 _bootstrap:2@2");
		assert_string_equal(python->stack.thread_name, "wörker");
		assert_int_equal(python->stack.held_lock, python->gil);
	}
}

TEST(a_thread_that_the_kernel_renamed_gets_its_python_name_back_at_once)
{
	FOR_EACH_LAYOUT(python)
	{
		invented_python_sample(python, NULL);
		invented_python_sample(python, NULL);
		assert_null(python->stack.thread_name);
		python->known_name++;
		invented_python_sample(python, NULL);
		assert_string_equal(python->stack.thread_name, "wörker");
	}
}

static void free_object(struct invented_python *python, uint64_t object)
{
	invented_python_put(python, object, INVENTED_HEAP + 64, 8);
	if (python->detected.layout.free_threaded)
		invented_python_put(python, object + 12, 0, 4);
}

static void free_code(struct invented_python *python)
{
	free_object(python, python->inner_code);
}

static void free_code_and_name(struct invented_python *python)
{
	free_code(python);
	free_object(python, python->inner_name);
}

TEST(code_that_was_freed_since_the_sample_has_no_line_or_no_name)
{
	FOR_EACH_LAYOUT(python)
	{
		invented_python_sample(python, free_code_and_name);
		assert_frames(python, "[unread Python function]:0@0 outer:11@2 _bootstrap:2@2");
	}
	FOR_EACH_LAYOUT(python)
	{
		invented_python_sample(python, free_code);
		assert_frames(python, "inner:0@0 outer:11@2 _bootstrap:2@2");
	}
}

TEST(other_code_at_a_known_address_gets_its_own_name)
{
	FOR_EACH_LAYOUT(python)
	{
		invented_python_sample(python, NULL);
		const struct python_layout *offsets = &python->detected.layout;
		uint64_t file =
			runtime_read_pointer(&python->process, python->inner_code + offsets->file);
		invented_python_put(python, python->inner_code + offsets->name, file, 8);
		invented_python_sample(python, NULL);
		assert_frames(python, "app.py:21@0 outer:11@2 _bootstrap:2@2");
	}
}

TEST(a_chain_without_end_is_cut_and_says_so)
{
	FOR_EACH_LAYOUT(python)
	{
		invented_python_put(python, python->inner_frame + python->detected.layout.caller,
				    python->inner_frame, 8);
		invented_python_sample(python, NULL);
		assert_in_range(python->stack.frames.count, 500, FRAME_WORDS_MAX);
		assert_int_equal(
			vector_last(&python->stack.frames)->function,
			runtime_intern_function(&python->process, "[unread Python frames]", "", 0));
	}
}

TEST(memory_that_makes_no_sense_gives_no_frames_and_a_finding)
{
	AUTO(invented_python_release) struct invented_python *python = invented_python_create(3);
	python->detected.layout.ascii_size = python->detected.layout.unicode_size = 1 << 20;
	for (int i = 0; i < 1000; i++) {
		invented_python_sample(python, NULL);
		assert_frames(python, "");
	}
	assert_non_null(strstr(python->process.problem, "CPython 3.11"));
}

TEST(a_wait_on_any_part_of_the_gil_is_one_for_the_gil)
{
	FOR_EACH_LAYOUT(python)
	{
		invented_python_sample(python, NULL);
		struct runtime_wait wait = { INVENTED_TID,
					     .cause = { REASON_CONDVAR, python->gil + 128 } };
		python_runtime.explain_wait(python->instance, &wait);
		assert_int_equal(wait.cause.reason, REASON_MUTEX);
		assert_int_equal(wait.cause.lock_address, python->gil);
		assert_string_equal(wait.lock_name, "GIL");

		wait = (struct runtime_wait){ .cause = { REASON_CONDVAR, python->gil + 216 } };
		python_runtime.explain_wait(python->instance, &wait);
		assert_int_equal(wait.cause.reason, REASON_CONDVAR);
	}
}

static void assert_lines(unsigned int minor, const char *table, size_t size, const char *wanted)
{
	AUTO(vector_deinit) struct python_lines lines = { 0 };
	AUTO(vector_deinit) struct buffer text = { 0 };
	python_lines_decode(&lines, minor, cursor_over(table, size), 100);
	for (uint64_t offset = 0; offset < 10; offset += 2)
		buffer_printf(&text, "%s%u", offset ? " " : "", python_lines_find(&lines, offset));
	assert_string_equal(buffer_text(&text), wanted);
}

TEST(lines_go_back_leap_and_are_missing)
{
	assert_lines(9, "\x02\x7f\x00\x01\x04\xfe", 6, "100 228 228 226 226");
	assert_lines(10, "\x02\x01\x02\x80\x04\xfe", 6, "101 0 99 99 0");
	/* A short form; one line on; no location; the long form, 100 on; no columns, 3 back. */
	assert_lines(11, "\x80\x00\xd8\x00\x00\xf8\xf0\x48\x03\x00\x01\x01\xe8\x07", 14,
		     "100 101 0 201 198");
}

RUN_TESTS(cmocka_unit_test(frames_have_names_and_lines_and_lie_under_their_evaluator),
	  cmocka_unit_test(a_thread_that_the_kernel_renamed_gets_its_python_name_back_at_once),
	  cmocka_unit_test(code_that_was_freed_since_the_sample_has_no_line_or_no_name),
	  cmocka_unit_test(other_code_at_a_known_address_gets_its_own_name),
	  cmocka_unit_test(a_chain_without_end_is_cut_and_says_so),
	  cmocka_unit_test(memory_that_makes_no_sense_gives_no_frames_and_a_finding),
	  cmocka_unit_test(a_wait_on_any_part_of_the_gil_is_one_for_the_gil),
	  cmocka_unit_test(lines_go_back_leap_and_are_missing))
