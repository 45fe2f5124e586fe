/* The columns of each table. Tags are stored: a new field gets a new tag, and none is reused. */
#include "profile/columns.h"
#include "profile/model.h"

#define COLUMN(tag, type, field, ...)                                                             \
	{                                                                                         \
		tag, sizeof(((struct type *)0)->field), offsetof(struct type, field), __VA_ARGS__ \
	}
#define PLAIN .delta = false
#define DELTA .delta = true
#define STRING .refers = TABLE_STRINGS

static const struct column notes[] = {
	COLUMN(1, profile_note, id, STRING),
	COLUMN(2, profile_note, text, STRING),
	{ 0 },
};

static const struct column events[] = {
	COLUMN(1, profile_event, name, STRING),
	COLUMN(2, profile_event, unit, .known = UNIT_KINDS, .other = UNIT_COUNT),
	COLUMN(3, profile_event, frequency, PLAIN),
	COLUMN(4, profile_event, period, PLAIN),
	{ 0 },
};

static const struct column objects[] = {
	COLUMN(1, profile_object, path, STRING),
	COLUMN(2, profile_object, name, STRING),
	COLUMN(3, profile_object, build_id, STRING),
	COLUMN(4, profile_object, debug_path, STRING),
	COLUMN(5, profile_object, kind, .known = OBJECT_LANGUAGE + 1),
	COLUMN(6, profile_object, arch, .known = ARCH_COUNT),
	COLUMN(7, profile_object, flags, PLAIN),
	COLUMN(8, profile_object, file_size, PLAIN),
	COLUMN(9, profile_object, modified_ns, PLAIN),
	COLUMN(10, profile_object, author, PLAIN),
	{ 0 },
};

static const struct column functions[] = {
	COLUMN(1, profile_function, name, STRING, DELTA),
	COLUMN(2, profile_function, object, .refers = TABLE_OBJECTS),
	COLUMN(3, profile_function, file, STRING),
	COLUMN(4, profile_function, line, PLAIN),
	COLUMN(5, profile_function, offset, DELTA),
	COLUMN(6, profile_function, address, DELTA),
	COLUMN(7, profile_function, size, PLAIN),
	COLUMN(8, profile_function, parameters, STRING),
	COLUMN(9, profile_function, origin, STRING),
	COLUMN(10, profile_function, folded_count, PLAIN),
	COLUMN(11, profile_function, folded_names, STRING),
	COLUMN(12, profile_function, mangled, STRING),
	{ 0 },
};

static const struct column frames[] = {
	COLUMN(1, profile_frame, object, .refers = TABLE_OBJECTS),
	COLUMN(2, profile_frame, offset, DELTA),
	COLUMN(3, profile_frame, is_return, .known = 2, .other = 1),
	{ 0 },
};

static const struct column locations[] = {
	COLUMN(1, profile_location, function, .refers = TABLE_FUNCTIONS, DELTA),
	COLUMN(2, profile_location, file, STRING),
	COLUMN(3, profile_location, line, PLAIN),
	{ 0 },
};

static const struct column stacks[] = {
	COLUMN(1, profile_stack, parent, DELTA),
	COLUMN(2, profile_stack, frame, .refers = TABLE_FRAMES),
	{ 0 },
};

static const struct column threads[] = {
	COLUMN(1, profile_thread, pid, DELTA),
	COLUMN(2, profile_thread, tid, DELTA),
	COLUMN(3, profile_thread, namespace_pid, DELTA),
	COLUMN(4, profile_thread, namespace_tid, DELTA),
	COLUMN(5, profile_thread, process, .refers = TABLE_THREADS, DELTA),
	COLUMN(6, profile_thread, parent, .refers = TABLE_THREADS, DELTA),
	COLUMN(7, profile_thread, name, STRING),
	COLUMN(8, profile_thread, command, STRING),
	COLUMN(9, profile_thread, run, PLAIN),
	COLUMN(10, profile_thread, flags, PLAIN),
	COLUMN(11, profile_thread, start_ns, DELTA),
	COLUMN(12, profile_thread, end_ns, DELTA),
	COLUMN(13, profile_thread, public_command, STRING),
	{ 0 },
};

static const struct column renames[] = {
	COLUMN(1, profile_rename, time_ns, DELTA),
	COLUMN(2, profile_rename, thread, .refers = TABLE_THREADS, DELTA),
	COLUMN(3, profile_rename, name, STRING),
	COLUMN(4, profile_rename, command, STRING),
	COLUMN(5, profile_rename, public_command, STRING),
	{ 0 },
};

static const struct column intervals[] = {
	COLUMN(1, profile_interval, thread, .refers = TABLE_THREADS, DELTA),
	COLUMN(2, profile_interval, start_ns, DELTA),
	COLUMN(3, profile_interval, end_ns, DELTA),
	COLUMN(4, profile_interval, running_ns, PLAIN),
	COLUMN(5, profile_interval, runnable_ns, PLAIN),
	COLUMN(6, profile_interval, blocked_ns, PLAIN),
	COLUMN(7, profile_interval, switches, PLAIN),
	{ 0 },
};

static const struct column locks[] = {
	COLUMN(1, profile_lock, address, DELTA),
	COLUMN(2, profile_lock, process, .refers = TABLE_THREADS),
	COLUMN(3, profile_lock, name, STRING),
	COLUMN(4, profile_lock, memory, .known = MEMORY_MANAGED + 1),
	COLUMN(5, profile_lock, object, .refers = TABLE_OBJECTS),
	COLUMN(6, profile_lock, file, PLAIN),
	COLUMN(7, profile_lock, offset, DELTA),
	{ 0 },
};

static const struct column labels[] = {
	COLUMN(1, profile_label, rest, PLAIN),
	COLUMN(2, profile_label, name, STRING),
	COLUMN(3, profile_label, type, .known = LABEL_TYPE_ADDRESS + 1, .other = LABEL_TYPE_FIELD),
	COLUMN(4, profile_label, text, STRING),
	COLUMN(5, profile_label, number, DELTA),
	COLUMN(6, profile_label, process, .refers = TABLE_THREADS),
	{ 0 },
};

static const struct column memory[] = {
	COLUMN(1, profile_memory, time_ns, DELTA),
	COLUMN(2, profile_memory, process, .refers = TABLE_THREADS),
	COLUMN(3, profile_memory, resident_bytes, PLAIN),
	COLUMN(4, profile_memory, peak_bytes, PLAIN),
	COLUMN(5, profile_memory, anonymous_bytes, PLAIN),
	{ 0 },
};

static const struct column calls[] = {
	COLUMN(1, profile_call, start_ns, DELTA),
	COLUMN(2, profile_call, duration_ns, DELTA),
	COLUMN(3, profile_call, count, PLAIN),
	COLUMN(4, profile_call, thread, .refers = TABLE_THREADS),
	COLUMN(5, profile_call, name, STRING),
	COLUMN(6, profile_call, caveat, STRING),
	COLUMN(7, profile_call, cost_ns, PLAIN),
	COLUMN(8, profile_call, bias_ns, PLAIN),
	COLUMN(9, profile_call, kind, .known = TIMED_REGION + 1),
	COLUMN(10, profile_call, flags, PLAIN),
	{ 0 },
};

static const struct column mappings[] = {
	COLUMN(1, profile_mapping, time_ns, DELTA),
	COLUMN(2, profile_mapping, thread, .refers = TABLE_THREADS, DELTA),
	COLUMN(3, profile_mapping, path, STRING),
	COLUMN(4, profile_mapping, start, DELTA),
	COLUMN(5, profile_mapping, size, PLAIN),
	COLUMN(6, profile_mapping, file_offset, PLAIN),
	COLUMN(7, profile_mapping, device, PLAIN),
	COLUMN(8, profile_mapping, inode, PLAIN),
	COLUMN(9, profile_mapping, generation, PLAIN),
	{ 0 },
};

static const struct column samples[] = {
	COLUMN(1, sample, time_ns, DELTA),
	COLUMN(2, sample, duration_ns, PLAIN),
	COLUMN(3, sample, earlier_ns, PLAIN),
	COLUMN(4, sample, weight, DELTA),
	COLUMN(5, sample, period, DELTA),
	COLUMN(6, sample, thread, .refers = TABLE_THREADS),
	COLUMN(7, sample, comm, STRING),
	COLUMN(8, sample, cpu, PLAIN),
	COLUMN(9, sample, stack, .refers = TABLE_STACKS),
	COLUMN(10, sample, waker, .refers = TABLE_THREADS),
	COLUMN(11, sample, lock, .refers = TABLE_LOCKS),
	COLUMN(12, sample, holder, .refers = TABLE_THREADS),
	/* 13 and 14 are format 1's: see format1.h. */
	COLUMN(15, sample, event, .refers = TABLE_EVENTS),
	COLUMN(16, sample, flags, PLAIN),
	COLUMN(17, sample, state, .known = STATE_COUNT, .other = STATE_BLOCKED),
	COLUMN(18, sample, reason, .known = REASON_COUNT, .other = REASON_OTHER),
	COLUMN(19, sample, labels, .refers = TABLE_LABELS),
	COLUMN(20, sample, busy_ns, PLAIN),
	{ 0 },
};

static const struct column recording[] = {
	COLUMN(1, recording, flags, PLAIN),
	COLUMN(2, recording, capture, STRING),
	COLUMN(3, recording, command, STRING),
	COLUMN(4, recording, hostname, STRING),
	COLUMN(5, recording, kernel_release, STRING),
	COLUMN(6, recording, cpu_model, STRING),
	COLUMN(7, recording, writer, STRING),
	COLUMN(8, recording, arch, .known = ARCH_COUNT),
	COLUMN(9, recording, cpu_count, PLAIN),
	COLUMN(10, recording, runs, PLAIN),
	COLUMN(11, recording, exit_status, PLAIN),
	COLUMN(12, recording, clock_start_ns, PLAIN),
	COLUMN(13, recording, epoch_start_ns, PLAIN),
	COLUMN(14, recording, end_ns, PLAIN),
	COLUMN(15, recording, wall_ns, PLAIN),
	COLUMN(16, recording, lost_samples, PLAIN),
	COLUMN(17, recording, lost_records, PLAIN),
	COLUMN(18, recording, recorder_cpu_ns, PLAIN),
	COLUMN(19, recording, target_cost_ns, PLAIN),
	COLUMN(20, recording, public_command, STRING),
	COLUMN(21, recording, peak_rss_bytes, PLAIN),
	{ 0 },
};

const struct table_schema *table_schema(enum table_kind kind)
{
	static const struct table_schema tables[TABLE_COUNT] = {
		[TABLE_STRINGS] = { "strings" },
		[TABLE_NOTES] = { "notes", sizeof(struct profile_note), false, notes },
		[TABLE_EVENTS] = { "events", sizeof(struct profile_event), false, events },
		[TABLE_OBJECTS] = { "objects", sizeof(struct profile_object), true, objects },
		[TABLE_FUNCTIONS] = { "functions", sizeof(struct profile_function), false,
				      functions },
		[TABLE_FRAMES] = { "frames", sizeof(struct profile_frame), false, frames },
		[TABLE_LOCATIONS] = { "locations", sizeof(struct profile_location), true,
				      locations },
		[TABLE_STACKS] = { "stacks", sizeof(struct profile_stack), false, stacks },
		[TABLE_THREADS] = { "threads", sizeof(struct profile_thread), true, threads },
		[TABLE_RENAMES] = { "renames", sizeof(struct profile_rename), false, renames },
		[TABLE_INTERVALS] = { "intervals", sizeof(struct profile_interval), false,
				      intervals },
		[TABLE_LOCKS] = { "locks", sizeof(struct profile_lock), true, locks },
		[TABLE_CODE] = { "code" },
		[TABLE_SAMPLES] = { "samples", sizeof(struct sample), false, samples },
		[TABLE_RECORDING] = { "recording", sizeof(struct recording), false, recording },
		[TABLE_LABELS] = { "labels", sizeof(struct profile_label), false, labels },
		[TABLE_MEMORY] = { "memory", sizeof(struct profile_memory), false, memory },
		[TABLE_CALLS] = { "calls", sizeof(struct profile_call), false, calls },
		[TABLE_MAPPINGS] = { "mappings", sizeof(struct profile_mapping), false, mappings },
	};
	return &tables[kind];
}
