#include "run/stat/syscalls.h"

#include <inttypes.h>
#include <math.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/privilege.h"
#include "event/generic.h"
#include "event/machine.h"
#include "event/syscall_names.h"
#include "run/stat/plan.h"
#include "run/stat/syscall_probe.h"

#define CALIBRATION_CALLS 201
/* The kernel tests a filter term by term. Past this many, taking every call is cheaper. */
#define FILTER_TERMS_MAX 32

struct syscalls {
	const struct stat_options *options;
	struct event_list events;
	struct id_list numbers;
	struct id_list named; /* without a wildcard: these get a row even if they are never made */
	char *filter;
	struct syscall_probe probe;
};

/*
 * nfsservctl has a number on every architecture, and has done nothing but fail since Linux 3.1.
 * A seccomp filter would stop it ahead of the tracepoint, so there the next emptiest has to do.
 */
static uint32_t empty_call(void)
{
	return prctl(PR_GET_SECCOMP) > 0 ? SYS_getppid : SYS_nfsservctl;
}

/* With `first` in place of the first number. The caller frees it. */
static char *make_filter(const struct id_list *numbers, uint32_t first)
{
	if (numbers->count > FILTER_TERMS_MAX)
		return NULL;
	struct buffer text = { 0 };
	for (size_t i = 0; i < numbers->count; i++)
		buffer_printf(&text, "%sid == %" PRIu32, i ? " || " : "",
			      i ? numbers->items[i] : first);
	return buffer_take_text(&text);
}

/*
 * Time, cycles and instructions add up, so the probes' share can be taken away. Misses do not: the
 * probes both cause them and warm the caches.
 */
static bool cost_adds_up(const struct event *event)
{
	AUTO(mem_free) char *head = string_copy_n(event->name, strcspn(event->name, ":"));
	struct generic_event generic;
	return event->is_clock ||
	       (generic_event_find(head, &generic) && generic.type == PERF_TYPE_HARDWARE &&
		(generic.config == PERF_COUNT_HW_CPU_CYCLES ||
		 generic.config == PERF_COUNT_HW_REF_CPU_CYCLES ||
		 generic.config == PERF_COUNT_HW_INSTRUCTIONS));
}

static struct error *choose(struct syscalls *syscalls, struct stat_table *table)
{
	vector_for_each(pattern, &syscalls->options->syscalls) {
		TRY(syscall_numbers(*pattern, &syscalls->numbers));
		if (!strpbrk(*pattern, "*?["))
			TRY(syscall_numbers(*pattern, &syscalls->named));
	}
	syscalls->filter = make_filter(&syscalls->numbers, syscalls->numbers.items[0]);

	struct event_list *events = &syscalls->events;
	struct error *err = event_list_parse(events, PROBE_TRIGGERS);
	if (err)
		return error_wrap(err, "--syscall");
	TRY(plan_syscall_events(syscalls->options, events));
	if (events->id_count > PROBE_TRIGGER_COUNT + LEDGER_EVENTS_MAX)
		return error_usage("--syscall counts at most %d events", LEDGER_EVENTS_MAX);
	for (size_t id = PROBE_TRIGGER_COUNT; id < events->id_count; id++) {
		const struct event *event = event_list_named(events, id);
		stat_table_add_event(table, event)->cost_subtracted = cost_adds_up(event);
	}
	stat_table_clear(table);
	return NULL;
}

static void note_cost(const struct syscall_ledger *ledger, struct stat_table *table)
{
	size_t count = ledger->each.count;
	AUTO(mem_free) double *values = mem_alloc(count, sizeof(*values));
	for (size_t i = 0; i < count; i++)
		values[i] = (double)ledger->each.items[i].time_ns;
	table->whole.calls = 1;
	table->whole.time_ns = median_of(values, count);

	for (size_t id = 0; id < table->events.count; id++) {
		const struct stat_event *event = &table->events.items[id];
		struct moments moments = { 0 };
		for (size_t i = 0; i < count; i++)
			moments_add(&moments,
				    values[i] = (double)ledger->each.items[i].values.of[id]);
		/* The median leaves out interrupts, but would hide a miss in every third call. */
		if (!event->reason)
			stat_count_add(&table->whole.counts[id],
				       event->cost_subtracted ? median_of(values, count) :
								moments.mean,
				       1);
	}
}

/* Measures the empty call on ourselves, with events just like the real ones. */
static struct error *calibrate(struct syscalls *syscalls, bool *ran)
{
	const struct syscall_probe *real = &syscalls->probe;
	uint32_t number = empty_call();
	AUTO(mem_free) char *filter = make_filter(&syscalls->numbers, number);
	AUTO(scope_deinit) struct scope ourselves = { .inherit = real->scope->inherit };
	vector_push(&ourselves.places, (struct event_place){ gettid(), -1, -1 });
	AUTO(syscall_probe_deinit) struct syscall_probe probe = {
		.events = real->events,
		.table = real->table,
		.scope = &ourselves,
		.filter = filter,
		.through_cpus = real->through_cpus || real->scope->is_cpus,
		.ledger.keeps_each = true,
	};
	TRY(syscall_probe_open(&probe));
	syscall_probe_start(&probe);
	for (int i = 0; i < CALIBRATION_CALLS; i++)
		syscall(number);
	syscall_probe_stop(&probe);

	size_t kept = 0;
	vector_for_each(call, &probe.ledger.each) {
		if (call->number == number)
			probe.ledger.each.items[kept++] = *call;
	}
	probe.ledger.each.count = kept;
	*ran = kept;
	if (kept)
		note_cost(&probe.ledger, real->table);
	return NULL;
}

/* A group that the kernel accepts never runs if its watchdog, or anyone, has pinned a counter. */
static bool give_up_a_counter(struct syscalls *syscalls)
{
	for (size_t id = syscalls->events.id_count; id-- > PROBE_TRIGGER_COUNT;) {
		struct stat_event *event =
			&syscalls->probe.table->events.items[id - PROBE_TRIGGER_COUNT];
		if (!event->reason && plan_needs_counter(event_list_named(&syscalls->events, id))) {
			stat_event_refuse(event, error_create("no counter is left for it"));
			return true;
		}
	}
	return false;
}

static struct error *open_and_calibrate(struct syscalls *syscalls, struct syscall_probe settings)
{
	for (;;) {
		/* The real one first: a tracepoint that loses its last event is slow to close. */
		syscalls->probe = settings;
		TRY(syscall_probe_open(&syscalls->probe));
		bool ran;
		TRY(calibrate(syscalls, &ran));
		if (ran)
			return NULL;
		if (!give_up_a_counter(syscalls))
			return error_create("the raw_syscalls tracepoints do not fire");
		syscall_probe_deinit(&syscalls->probe);
	}
}

struct error *syscalls_create(const struct stat_options *options, const struct scope *scope,
			      struct stat_table *table, struct syscalls **out)
{
	struct syscalls *syscalls = NEW(struct syscalls);
	syscalls->options = options;
	struct error *err = choose(syscalls, table);
	if (!err) {
		err = open_and_calibrate(
			syscalls,
			(struct syscall_probe){
				.events = &syscalls->events,
				.table = table,
				.scope = scope,
				.filter = syscalls->filter,
				.through_cpus = scope->inherit && !syscall_probe_can_inherit(),
			});
		err = err ? error_wrap(err, "--syscall") : NULL;
	}
	if (!err) {
		*out = syscalls;
		return NULL;
	}
	syscalls_destroy(syscalls);
	if (err->usage || event_access_probe().privileged)
		return err;
	return error_advise(
		err,
		"%s; or measure the call from inside the program, which needs "
		"no privilege, with libhotwait: see hotwait_counters_open() in hotwait.h",
		PRIVILEGE_REMEDY("SYS_ADMIN"));
}

void syscalls_destroy(struct syscalls *syscalls)
{
	if (!syscalls)
		return;
	syscall_probe_deinit(&syscalls->probe);
	event_list_deinit(&syscalls->events);
	vector_deinit(&syscalls->numbers);
	vector_deinit(&syscalls->named);
	free(syscalls->filter);
	free(syscalls);
}

struct feed *syscalls_feed(struct syscalls *syscalls)
{
	return &syscalls->probe.feed;
}

void syscalls_start(struct syscalls *syscalls)
{
	syscall_probe_start(&syscalls->probe);
}

static void add_row(struct stat_table *table, const struct ledger_call *call)
{
	struct stat_row *row =
		stat_table_add_row(table, syscall_name(call->number).text, call->number);
	double returned = (double)call->returned;
	bool is_known = call->returned || !call->entered;
	/* Those that did not return are counted as calls, and add nothing else. */
	row->calls = (double)call->entered;
	row->time_ns =
		is_known ? fmax((double)call->time_ns - returned * table->whole.time_ns, 0) : NAN;
	for (size_t id = 0; id < table->events.count; id++) {
		const struct stat_event *event = &table->events.items[id];
		double cost = event->cost_subtracted ? table->whole.counts[id].runs.mean : 0;
		if (!is_known)
			row->counts[id].reason = "no call returned";
		else if (!event->reason)
			stat_count_add(&row->counts[id],
				       fmax((double)call->values.of[id] - returned * cost, 0), 1);
	}
}

static int compare_times(const void *a, const void *b)
{
	const struct stat_row *left = a, *right = b;
	return COMPARE(fmax(right->time_ns, 0), fmax(left->time_ns, 0)) ?:
		       strcmp(left->name, right->name);
}

void syscalls_finish(struct syscalls *syscalls)
{
	struct syscall_probe *probe = &syscalls->probe;
	syscall_probe_stop(probe);
	vector_for_each(number, &syscalls->named)
		ledger_call_map_insert(&probe->ledger.calls, *number, NULL)->number = *number;
	vector_for_each(number, &syscalls->numbers) {
		const struct ledger_call *call =
			ledger_call_map_find(&probe->ledger.calls, *number);
		if (call)
			add_row(probe->table, call);
	}
	vector_sort(&probe->table->rows, compare_times);
	stat_table_complete(probe->table, 0);
	if (probe->lost)
		notify_warn(syscalls->options->watch.capture.notifier,
			    "about %s system calls came too fast and are missing; name fewer",
			    format_count(probe->lost / 2).text);
}
