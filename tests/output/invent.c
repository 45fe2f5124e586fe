/*
 * invent SEED SAMPLES FILE [extreme]: writes a recording that has a little of everything: inlined
 * calls, recursion, kernel frames, cut stacks, waits, locks, fillers, and names that mean harm. An
 * extreme one also has a stack, a name and inlined calls that are each at their limit.
 * $INVENT_START_S is when it began, in seconds since 1970.
 */
#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/vector.h"
#include "profile/writer.h"

#define THREADS 4
#define DEPTH_MAX 60
#define FUNCTION_SIZE 64
/* As in a compiler's recording, about every third sample has a stack of its own. */
#define SAMPLES_PER_STACK 3

static const char *const hostile_names[] = {
	"</script><script>document.title='owned'</script>",
	"<img src=x onerror=\"document.title='owned'\">",
	"quote\"'`\\&amp;]]>",
	"\033[2J\033]0;owned\a\302\233escape",
	"bad\377\300utf8\357\277\277",
	"semi;colon\nnew line\r\tfn=(1) 7",
	"\342\200\256right to left",
	"(2) operator<<(std::ostream&, 漢字 const&)",
};

struct inventor {
	struct profile_writer *writer;
	struct random random;
	uint32_t program, library, kernel, lock;
	VECTOR(uint32_t) user_frames, kernel_frames;
	VECTOR(uint32_t) stacks, depths;
};

static uint64_t below(struct inventor *inventor, uint64_t bound)
{
	return random_below(&inventor->random, bound);
}

/* Low numbers come far more often, as hot functions do. */
static uint64_t skewed(struct inventor *inventor, uint64_t bound)
{
	return below(inventor, below(inventor, bound) + 1);
}

static uint32_t text(struct inventor *inventor, const char *words)
{
	return profile_intern_string(inventor->writer, words);
}

static uint32_t add_object(struct inventor *inventor, const char *name, enum object_kind kind,
			   uint32_t flags)
{
	struct profile_object object = { .kind = kind, .arch = ARCH_X86_64, .flags = flags };
	object.path = object.name = text(inventor, name);
	return profile_add_object(inventor->writer, &object);
}

static struct profile_location locate(struct inventor *inventor, uint32_t object, uint32_t number,
				      bool inlined)
{
	bool hostile = number < ARRAY_SIZE(hostile_names) && !inlined;
	const char *stem = object == inventor->kernel ? "kernel" : inlined ? "inlined" : "work";
	AUTO(mem_free) char *plain = string_format("%s%" PRIu32, stem, number);
	uint64_t offset = inlined ? 0 : (uint64_t)(number + 1) * FUNCTION_SIZE;
	struct profile_function function = {
		.name = text(inventor, hostile ? hostile_names[number] : plain),
		.object = object,
		.file = text(inventor, hostile ? hostile_names[number] : "invented.c"),
		.line = 10 * number + 1,
		.offset = offset,
		.address = offset,
		.size = inlined ? 0 : FUNCTION_SIZE,
	};
	return (struct profile_location){ profile_intern_function(inventor->writer, &function),
					  function.file,
					  function.line + (uint32_t)below(inventor, 5) };
}

static uint32_t add_frame(struct inventor *inventor, uint32_t object, uint32_t number)
{
	uint64_t offset = (uint64_t)(number + 1) * FUNCTION_SIZE + 1 + below(inventor, 8);
	uint32_t frame = profile_intern_frame(inventor->writer, object, offset, true, NULL);
	struct profile_location locations[] = {
		locate(inventor, object, number, false),
		locate(inventor, object, (uint32_t)below(inventor, 5), true),
	};
	if (number < ARRAY_SIZE(hostile_names) || below(inventor, 10))
		profile_name_frame(inventor->writer, frame, locations, 1 + !below(inventor, 4));
	return frame;
}

static void add_code(struct inventor *inventor, uint32_t functions)
{
	inventor->program = add_object(inventor, "invented", OBJECT_FILE, OBJECT_MAIN);
	inventor->library = add_object(inventor, "lib<b>\033.so", OBJECT_FILE, 0);
	inventor->kernel = add_object(inventor, "[kernel.kallsyms]", OBJECT_KERNEL, 0);
	for (uint32_t i = 0; i < functions; i++)
		vector_push(&inventor->user_frames,
			    add_frame(inventor, i % 3 ? inventor->program : inventor->library, i));
	for (uint32_t i = 0; i < 6; i++)
		vector_push(&inventor->kernel_frames,
			    add_frame(inventor, inventor->kernel, functions + i));
}

static void add_stacks(struct inventor *inventor, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++) {
		uint32_t stack = i == 1 ? STACK_OUT_OF_BYTES : STACK_WHOLE, depth = 0;
		uint64_t other = below(inventor, i);
		if (i > 2 && inventor->depths.items[other] < DEPTH_MAX) {
			stack = inventor->stacks.items[other];
			depth = inventor->depths.items[other];
		}
		for (uint64_t more = 1 + below(inventor, 4); more--; depth++) {
			uint64_t frame = i < ARRAY_SIZE(hostile_names) && !more ?
						 i :
						 skewed(inventor, inventor->user_frames.count);
			stack = profile_intern_stack(inventor->writer, stack,
						     inventor->user_frames.items[frame]);
		}
		vector_push(&inventor->stacks, stack);
		vector_push(&inventor->depths, depth);
	}
}

static struct sample invent_sample(struct inventor *inventor, uint32_t thread, uint64_t time_ns)
{
	struct sample sample = {
		.time_ns = time_ns,
		.weight = NS_PER_MS - 500 + below(inventor, 1000),
		.thread = thread,
		.stack = inventor->stacks.items[below(inventor, inventor->stacks.count)],
	};
	uint64_t kind = below(inventor, 100);
	if (kind < 20) {
		sample.state = kind < 5 ? STATE_RUNNABLE : STATE_BLOCKED;
		sample.reason = kind < 10 ? REASON_SLEEP : REASON_MUTEX;
		sample.lock = kind < 10 ? 0 : inventor->lock;
		sample.holder = sample.lock ? thread % THREADS + 1 : 0;
		sample.duration_ns = 1 + skewed(inventor, 20 * NS_PER_MS);
		sample.weight = MAX(sample.weight, sample.duration_ns);
	} else if (kind == 20) {
		sample.flags = SAMPLE_FILLER;
		sample.stack =
			profile_intern_stack(inventor->writer, STACK_NOT_WALKED,
					     profile_intern_label(inventor->writer, "[unsampled]"));
	} else if (kind == 21) {
		sample.stack = STACK_NO_USER_STATE;
	}
	if (kind < 30 && kind != 20 && kind != 21)
		sample.stack = profile_intern_stack(
			inventor->writer, sample.stack,
			inventor->kernel_frames
				.items[below(inventor, inventor->kernel_frames.count)]);
	return sample;
}

static void add_extremes(struct inventor *inventor)
{
	struct profile_writer *writer = inventor->writer;
	AUTO(mem_free) char *name = string_format("%0*d", PROFILE_STRING_MAX, 0);
	struct profile_function function = { text(inventor, name), inventor->program };
	struct profile_location locations[PROFILE_INLINE_MAX] = { { profile_intern_function(
		writer, &function) } };
	for (uint32_t i = 1; i < PROFILE_INLINE_MAX; i++)
		locations[i] = locate(inventor, inventor->program, i, true);
	uint32_t frame = profile_intern_frame(writer, inventor->program, 1, false, NULL);
	profile_name_frame(writer, frame, locations, PROFILE_INLINE_MAX);

	uint32_t stack = STACK_WHOLE;
	for (int depth = 1; depth < STACK_DEPTH_MAX; depth++)
		stack = profile_intern_stack(writer, stack,
					     inventor->user_frames.items[10 + below(inventor, 10)]);
	stack = profile_intern_stack(writer, stack, frame);
	profile_add_sample(writer,
			   &(struct sample){ .weight = NS_PER_S, .thread = 1, .stack = stack });
}

static uint64_t run_thread(struct inventor *inventor, uint32_t number, uint64_t samples)
{
	static const char *const names[THREADS] = { "main", "worker", "worker", "<i>\033[1m;\377" };
	struct profile_thread thread = { .pid = 100, .tid = 100 + number, .process = 1 };
	thread.name = text(inventor, names[number]);
	uint32_t index = number + 1;
	for (uint64_t i = 0; i < samples; i++) {
		struct sample sample = invent_sample(inventor, index, thread.end_ns);
		sample.comm = thread.name;
		profile_add_sample(inventor->writer, &sample);
		thread.end_ns += sample.weight;
	}
	profile_update_thread(inventor->writer, index, &thread);
	return thread.end_ns;
}

int main(int argc, char **argv)
{
	AUTO(fd_close) int fd = argc >= 4 ? open(argv[3], O_RDWR | O_CREAT | O_TRUNC, 0600) : -1;
	if (fd < 0)
		return EXIT_FAILURE;
	uint64_t samples = strtoull(argv[2], NULL, 10);
	AUTO(profile_writer_release) struct profile_writer *writer = profile_writer_create(fd);
	struct inventor inventor = { writer, { strtoull(argv[1], NULL, 10) } };

	profile_add_event(writer,
			  &(struct profile_event){ text(&inventor, "cpu-clock"), UNIT_NS, 1000 });
	add_code(&inventor, (uint32_t)(30 + samples / 100));
	add_stacks(&inventor, ARRAY_SIZE(hostile_names) + samples / SAMPLES_PER_STACK);
	struct profile_lock lock = { 0x1000, 0, text(&inventor, hostile_names[1]), MEMORY_GLOBAL };
	inventor.lock = profile_add_lock(writer, &lock);

	struct recording *recording = profile_writer_recording(writer);
	for (uint32_t number = 0; number < THREADS; number++)
		profile_add_thread(writer, &(struct profile_thread){ 0 });
	for (uint32_t number = 0; number < THREADS; number++) {
		uint64_t end_ns = run_thread(&inventor, number, samples / THREADS);
		recording->wall_ns = recording->end_ns = MAX(recording->end_ns, end_ns);
	}
	if (argc > 4)
		add_extremes(&inventor);
	recording->flags =
		RECORDING_FINISHED | RECORDING_STACKS | RECORDING_WAITS | RECORDING_EXITED;
	recording->command = text(&inventor, hostile_names[0]);
	recording->cpu_model = text(&inventor, hostile_names[3]);
	recording->arch = ARCH_X86_64;
	recording->runs = 1;
	recording->epoch_start_ns = strtoull(getenv("INVENT_START_S") ?: "0", NULL, 10) * NS_PER_S;

	vector_deinit(&inventor.user_frames);
	vector_deinit(&inventor.kernel_frames);
	vector_deinit(&inventor.stacks);
	vector_deinit(&inventor.depths);
	return error_discard(profile_writer_flush(writer)) ? EXIT_FAILURE : EXIT_SUCCESS;
}
