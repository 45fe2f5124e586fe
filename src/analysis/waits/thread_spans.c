#include "analysis/waits/thread_spans.h"

#include "base/search.h"

void thread_spans_add(struct thread_spans *spans, const struct sample *sample)
{
	bool is_first = !sample->earlier_ns, is_last = !(sample->flags & SAMPLE_UNFINISHED);
	bool is_unseen_end = (sample->flags & SAMPLE_ESTIMATED) && is_first != is_last;
	vector_push(spans, { sample->time_ns, sample->time_ns + sample->duration_ns, sample->weight,
			     sample->thread, sample->stack, sample->lock, sample->labels,
			     sample->waker, sample->holder, sample->flags, sample->state,
			     sample->reason, is_unseen_end });
}

static int compare_spans(const void *left, const void *right)
{
	const struct thread_span *a = left, *b = right;
	return COMPARE(a->thread, b->thread)		 ?:
		       COMPARE(a->start_ns, b->start_ns) ?:
							   COMPARE(a->end_ns, b->end_ns);
}

void thread_spans_sort(struct thread_spans *spans)
{
	vector_sort(spans, compare_spans);
}

size_t thread_spans_search(const struct thread_spans *spans, uint32_t thread, uint64_t time_ns)
{
	struct thread_span key = { .start_ns = time_ns, .thread = thread };
	return COUNT_LEADING(i, spans->count, compare_spans(&spans->items[i], &key) < 0);
}

struct error *query_create_everything(const struct query *like, struct query **out)
{
	struct query_filter filter = { .view = VIEW_WALL,
				       .no_inline = like->filter.no_inline,
				       .frames = like->filter.frames,
				       .time = like->filter.time };
	return query_create(like->profile, &filter, out);
}
