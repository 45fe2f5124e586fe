#include "capture/probe/pairing.h"

#include "base/clock.h"

/* Calls that never return pile up, if each is in a frame of its own. */
#define OPEN_CALLS_MOST (1 << 18)
#define UNWOUND_MOST 256
/* Above these, an arm64 return address may be signed. */
#define ADDRESS_MASK ((UINT64_C(1) << 39) - 1)

static struct frame_id frame_of(const struct pairing *pairing, const struct probe_hit *hit)
{
	return (struct frame_id){ pairing->like.in_goroutine ? hit->goroutine : hit->stack_pointer,
				  hit->return_address & ADDRESS_MASK, hit->pid };
}

/* With an `end_ns` of 0, as untimed. */
static void close_last(struct pairing *pairing, struct open_calls *calls, uint64_t end_ns)
{
	struct open_call call = calls->items[--calls->count];
	pairing->open_count--;
	pairing->has_missed |= !end_ns;
	struct raw_event event = raw_event_at(RAW_CALL, 0, call.tid, end_ns ?: call.start_ns);
	event.call = pairing->like;
	event.call.outcome = end_ns ? RAW_CALL_RETURNED : RAW_CALL_UNTIMED;
	event.call.duration_ns = elapsed_ns(call.start_ns + pairing->like.bias_ns, end_ns);
	raw_deliver(pairing->sink, &event);
}

void pairing_enter(struct pairing *pairing, const struct probe_hit *hit)
{
	if (pairing->open_count >= OPEN_CALLS_MOST)
		pairing_abandon(pairing);
	struct open_calls *calls =
		open_call_map_insert(&pairing->frames, frame_of(pairing, hit), NULL);
	if (calls->count && vector_last(calls)->stack_pointer == hit->stack_pointer) {
		if (pairing->reentry == REENTRY_LOOPS)
			return;
		if (pairing->reentry == REENTRY_REPLACES)
			close_last(pairing, calls, 0);
	}
	vector_push(calls, { hit->time_ns, hit->stack_pointer, hit->tid });
	pairing->open_count++;
}

void pairing_exit(struct pairing *pairing, const struct probe_hit *hit, uint64_t watched_from_ns)
{
	struct frame_id frame = frame_of(pairing, hit);
	struct open_calls *calls = open_call_map_find(&pairing->frames, frame);
	/* Go may preempt a goroutine at a breakpoint, which it then hits again. */
	if (!calls || vector_last(calls)->inner_exit == hit->stack_pointer)
		return;
	/* A panic may have left deeper calls open. If the stack has moved, it is the innermost. */
	size_t depth = calls->count;
	while (depth && calls->count - depth < UNWOUND_MOST &&
	       calls->items[depth - 1].stack_pointer != hit->stack_pointer)
		depth--;
	if (depth && calls->items[depth - 1].stack_pointer == hit->stack_pointer)
		while (calls->count > depth)
			close_last(pairing, calls, 0);

	uint64_t stack_pointer = vector_last(calls)->stack_pointer;
	do
		close_last(pairing, calls,
			   vector_last(calls)->start_ns >= watched_from_ns ? hit->time_ns : 0);
	while (calls->count && vector_last(calls)->stack_pointer == stack_pointer);
	if (calls->count) {
		vector_last(calls)->inner_exit = hit->stack_pointer;
	} else {
		vector_deinit(calls);
		open_call_map_remove(&pairing->frames, frame);
	}
}

void pairing_abandon(struct pairing *pairing)
{
	map_for_each(open_call_map, frame, &pairing->frames)
		while (frame->value.count)
			close_last(pairing, &frame->value, 0);
	pairing_deinit(pairing);
}

void pairing_deinit(struct pairing *pairing)
{
	map_for_each(open_call_map, frame, &pairing->frames)
		vector_deinit(&frame->value);
	open_call_map_deinit(&pairing->frames);
}
