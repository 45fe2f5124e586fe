#include "capture/perfdata/wakeups.h"

#include "base/clock.h"

void run_delays_wake(struct run_delays *delays, uint32_t tid, uint64_t time_ns)
{
	struct run_delay *delay = run_delays_find(delays, tid);
	if (delay && delay->is_off_cpu && !delay->runnable_since_ns)
		delay->runnable_since_ns = time_ns;
}

void run_delays_follow(struct run_delays *delays, const struct raw_event *event,
		       const struct raw_sink *sink)
{
	if (event->kind == RAW_FORK && event->time_ns)
		*run_delays_insert(delays, event->tid, NULL) =
			(struct run_delay){ true, event->time_ns };
	if (event->kind != RAW_SWITCH || !event->tid)
		return;
	struct run_delay *delay = run_delays_insert(delays, event->tid, NULL);
	uint64_t since_ns = delay->runnable_since_ns;
	delay->is_off_cpu = event->context_switch.out;
	delay->runnable_since_ns =
		delay->is_off_cpu && event->context_switch.preempted ? event->time_ns : 0;
	if (delay->is_off_cpu)
		return;
	delay->total_ns += since_ns ? elapsed_ns(since_ns, event->time_ns) : 0;
	struct raw_event totals = raw_event_at(RAW_TOTALS, event->pid, event->tid, event->time_ns);
	totals.totals =
		(struct raw_totals){ RAW_UNKNOWN, delay->total_ns, RAW_UNKNOWN, RAW_UNKNOWN };
	raw_deliver(sink, &totals);
}
