#include "base/file.h"
#include "profile/merge.h"
#include "tests/unit.h"

static struct profile *read_back(struct profile_writer *writer, int fd)
{
	struct profile *profile = NULL;
	assert_ok(profile_writer_flush(writer));
	assert_ok(profile_open(fd, &profile));
	return profile;
}

/* Adds a recording of one frame, always the same, whose function has this name unless it is "". */
static void add_part(struct merger *merger, const char *name)
{
	AUTO(fd_close) int fd = -1;
	assert_ok(file_create_anonymous(&fd));
	AUTO(profile_writer_release) struct profile_writer *w = profile_writer_create(fd);
	struct profile_object file = { .kind = OBJECT_FILE,
				       .path = profile_intern_string(w, "/app") };
	struct profile_function function = { .name = profile_intern_string(w, name),
					     .object = profile_add_object(w, &file) };
	uint32_t frame = profile_intern_frame(w, function.object, 0x1234, false, NULL);
	if (*name)
		profile_name_frame(
			w, frame,
			&(struct profile_location){ profile_intern_function(w, &function) }, 1);
	AUTO(profile_release) struct profile *part = read_back(w, fd);
	merger_add(merger, part);
}

static void assert_joined_name(const char *first, const char *second, const char *wanted)
{
	AUTO(fd_close) int fd = -1;
	assert_ok(file_create_anonymous(&fd));
	AUTO(profile_writer_release) struct profile_writer *writer = profile_writer_create(fd);
	AUTO(merger_release) struct merger *merger = merger_create(writer);
	add_part(merger, first);
	add_part(merger, second);

	AUTO(profile_release) struct profile *joined = read_back(writer, fd);
	assert_int_equal(joined->frames.count, 2);
	const struct profile_frame *frame = vector_last(&joined->frames);
	assert_int_equal(frame->location_count, 1);
	uint32_t function = joined->locations.items[frame->first_location].function;
	assert_string_equal(profile_string(joined, joined->functions.items[function].name), wanted);
}

TEST(a_frame_that_comes_again_keeps_its_name)
{
	assert_joined_name("hot", "hot", "hot");
}

/* A recorder that was killed may not have named its last frames. */
TEST(a_frame_has_its_name_if_any_recording_has)
{
	assert_joined_name("", "hot", "hot");
	assert_joined_name("hot", "", "hot");
}

RUN_TESTS(cmocka_unit_test(a_frame_that_comes_again_keeps_its_name),
	  cmocka_unit_test(a_frame_has_its_name_if_any_recording_has))
