#include "tests/record/stream.h"

#include "base/file.h"

#define EPOCH_NS (1000 * NS_PER_S)

void stream_send(struct stream *stream, uint32_t tid, uint64_t time_ns, struct raw_event event)
{
	event.tid = tid;
	event.pid = tid >= 100 ? 1 : tid;
	event.time_ns = EPOCH_NS + time_ns;
	recorder_handle(stream->recorder, &event);
}

void stream_init(struct stream *stream, struct raw_source source)
{
	*stream = (struct stream){ .event = { "cpu-clock", RAW_UNIT_NS, 1000 }, .source = source };
	stream->source.method = "invented";
	stream->source.stacks = true;
	stream->source.events = source.events ?: &stream->event;
	stream->source.event_count = 1;
	assert_ok(file_create_anonymous(&stream->fd));
	stream->writer = profile_writer_create(stream->fd);
	stream->recorder = recorder_create(
		&(struct recorder_options){ &stream->source, &stream->host, stream->writer });
	recorder_begin_run(stream->recorder, 1, EPOCH_NS);
	stream_send(stream, 1, 0, (struct raw_event){ RAW_NAME, .name = { "main", true } });
	stream_send(stream, 1, 0,
		    (struct raw_event){ RAW_MAP,
					.map = { CODE_START, CODE_SIZE, CODE_START, "/code" } });
}

void stream_deinit(struct stream *stream)
{
	query_destroy(stream->query);
	profile_destroy(stream->profile);
	recorder_destroy(stream->recorder);
	profile_writer_destroy(stream->writer);
	close(stream->fd);
}

void stream_flush(struct stream *stream, uint64_t time_ns)
{
	assert_ok(recorder_flush(stream->recorder, EPOCH_NS + time_ns));
}

struct profile *stream_rotate(struct stream *stream, uint64_t time_ns)
{
	AUTO(fd_close) int old_fd = stream->fd;
	AUTO(profile_writer_release) struct profile_writer *old_writer = stream->writer;
	assert_ok(file_create_anonymous(&stream->fd));
	stream->writer = profile_writer_create(stream->fd);
	assert_ok(recorder_rotate(stream->recorder, EPOCH_NS + time_ns, stream->writer));
	struct profile *before = NULL;
	assert_ok(profile_open(old_fd, &before));
	return before;
}

void stream_finish(struct stream *stream, uint64_t time_ns)
{
	recorder_end_run(stream->recorder, EPOCH_NS + time_ns, NULL);
	assert_ok(recorder_finish(stream->recorder));
	assert_ok(profile_open(stream->fd, &stream->profile));
	assert_null(stream->profile->damage);
	assert_ok(
		query_create(stream->profile, &(struct query_filter){ VIEW_WALL }, &stream->query));
}

void stream_fork(struct stream *stream, uint32_t parent, uint32_t tid, uint64_t time_ns)
{
	stream_send(stream, tid, time_ns,
		    (struct raw_event){ RAW_FORK, .fork = { parent >= 100 ? 1 : parent, parent } });
}

void stream_exit(struct stream *stream, uint32_t tid, uint64_t time_ns)
{
	stream_send(stream, tid, time_ns, (struct raw_event){ RAW_EXIT });
}

void stream_sample(struct stream *stream, uint32_t tid, uint64_t time_ns, uint64_t pc)
{
	struct raw_sample sample = { .period = MS,
				     .stack = { .user_chain = &pc, .user_depth = 1 } };
	stream_send(stream, tid, time_ns, (struct raw_event){ RAW_SAMPLE, .sample = sample });
}

void stream_switch(struct stream *stream, uint32_t tid, uint64_t time_ns, enum thread_state to)
{
	struct raw_switch change = { to != STATE_RUNNING, to == STATE_RUNNABLE };
	stream_send(stream, tid, time_ns,
		    (struct raw_event){ RAW_SWITCH, .context_switch = change });
}

void stream_sight(struct stream *stream, uint32_t tid, uint64_t began_ns, uint64_t time_ns,
		  uint64_t pc, struct raw_cause cause)
{
	struct raw_inspection inspection = { EPOCH_NS + began_ns,
					     cause,
					     { .user_chain = &pc, .user_depth = 1 } };
	stream_send(stream, tid, time_ns,
		    (struct raw_event){ RAW_INSPECTION, .inspection = inspection });
}

void stream_hold(struct stream *stream, uint32_t tid, struct raw_hold hold)
{
	uint64_t to_ns = hold.to_ns;
	hold.from_ns += EPOCH_NS;
	hold.to_ns += EPOCH_NS;
	stream_send(stream, tid, to_ns, (struct raw_event){ RAW_HOLD, .hold = hold });
}

void stream_wait(struct stream *stream, uint32_t tid, uint64_t from_ns, uint64_t to_ns,
		 struct raw_cause cause, uint32_t waker)
{
	uint64_t pc = CODE_START + tid;
	struct raw_wait wait = { .blocked_ns = to_ns - from_ns,
				 .blocked_weight_ns = to_ns - from_ns,
				 .cause = cause,
				 .stack = { .user_chain = &pc, .user_depth = 1 },
				 .waker_tid = waker };
	if (wait_reason_is_lock(cause.reason) && cause.owner_tid)
		stream_hold(stream, tid, (struct raw_hold){ from_ns, to_ns, cause.owner_tid });
	stream_send(stream, tid, to_ns, (struct raw_event){ RAW_WAIT, .wait = wait });
}

uint64_t stream_leaf(const struct stream *stream, uint32_t stack)
{
	return stream->profile->frames.items[stream->profile->stacks.items[stack].frame].offset;
}

uint64_t stream_weight(const struct stream *stream, enum thread_state state, uint64_t pc)
{
	AUTO(sample_reader_deinit) struct sample_reader reader;
	sample_reader_init(&reader, stream->profile);
	uint64_t weight = 0;
	for (const struct sample *sample; (sample = sample_reader_next(&reader));)
		if (sample->state == state && (!pc || stream_leaf(stream, sample->stack) == pc))
			weight += sample->weight;
	return weight;
}

uint64_t stream_counted(const struct stream *stream, enum thread_state state)
{
	uint64_t total = 0;
	vector_for_each(interval, &stream->profile->intervals) {
		const uint64_t parts[] = { interval->running_ns, interval->runnable_ns,
					   interval->blocked_ns };
		assert_int_equal(parts[0] + parts[1] + parts[2],
				 interval->end_ns - interval->start_ns);
		total += parts[state];
	}
	return total;
}
