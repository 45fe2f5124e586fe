#include "capture/perf/sampling.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/privilege.h"
#include "capture/method.h"
#include "capture/perf/decode.h"

/* A sample takes this much of its ring. At 32 KiB, 0.5% of a 64-bit g++'s stacks are cut. */
#define DEFAULT_STACK_SIZE ((sizeof(long) == 8 ? 40 : 32) * 1024)
#define MAX_STACK_SIZE 65528 /* a record's size is 16 bits */
#define SAMPLE_OVERHEAD_SIZE 512
/* A guess at how often an event with a fixed period fires. */
#define ASSUMED_RATE 4000

static bool wants_cycles(const struct event_list *events)
{
	vector_for_each(event, events)
		if (event->is_cycles)
			return true;
	return false;
}

/* Keeps the privilege levels and the grouping that were asked for. */
static void replace_cycles(struct event_list *events)
{
	vector_for_each(event, events) {
		if (!event->is_cycles)
			continue;
		free(event->name);
		event->name = string_copy("cpu-clock");
		event->attr.type = PERF_TYPE_SOFTWARE;
		event->attr.config = PERF_COUNT_SW_CPU_CLOCK;
		event->attr.precise_ip = 0;
		event->is_cycles = event->most_precise = false;
		event->is_clock = true;
	}
}

static struct error *no_branches(struct error *err)
{
	return error_advise(error_wrap(err, "the processor's branch records are not available"),
			    "leave out -b, -j and lbr; stacks are whole without them");
}

static bool wants_branches(const struct capture_options *options)
{
	return options->branch_type || options->call_graph == CALL_GRAPH_LBR;
}

/*
 * Time is sampled on a clock. Cycles would stand for different times at each speed and on each kind
 * of core, and for none on an idle CPU. Their interrupt may be an NMI, in which the BPF ring's lock
 * is only tried; and if it is slow, the kernel lowers the sample rate of the whole machine.
 */
static struct error *choose_events(struct sampling *sampling, const struct capture_options *options,
				   struct event_list *events)
{
	vector_for_each(text, &options->events)
		TRY(event_list_parse(events, *text));
	if (!events->count)
		TRY(event_list_parse(events, wants_branches(options) ? "cycles" : "cpu-clock"));
	event_list_set_levels(events, options->levels);
	if (wants_cycles(events))
		sampling->cycles = event_probe_cycles();
	if (sampling->cycles.failure && wants_branches(options))
		return no_branches(error_create("%s", sampling->cycles.failure));
	if (sampling->cycles.failure)
		replace_cycles(events);
	return NULL;
}

static void set_rate(struct event *event, const struct capture_options *options,
		     uint64_t max_frequency)
{
	bool own = event->period || event->frequency;
	uint64_t period = own ? event->period : options->period;
	uint64_t frequency = own ? event->frequency : options->frequency;
	if (!period && !frequency && event_is_tracepoint(event))
		period = 1;
	if (options->idle)
		period = CAPTURE_IDLE_PERIOD;
	if (period) {
		event->attr.sample_period = period;
		return;
	}
	if (max_frequency && frequency > max_frequency)
		notify_warn(options->notifier,
			    "sampling %s at %" PRIu64
			    " Hz, which is kernel.perf_event_max_sample_rate",
			    event->name, max_frequency);
	frequency = frequency ? frequency : CAPTURE_DEFAULT_FREQUENCY;
	event->attr.freq = 1;
	event->attr.sample_freq = max_frequency ? MIN(frequency, max_frequency) : frequency;
}

/*
 * The kernel's search for a frequency begins at a period of 1 on each CPU, with a burst of samples
 * that overflows a small ring, and swings widely on a CPU that idles. Cycles need no search. Each
 * sample weighs its period, so a change of speed moves only the rate.
 */
static void fix_period_of_cycles(struct event *event, double cycles_per_ns)
{
	struct perf_event_attr *attr = &event->attr;
	if (!event->is_cycles || !attr->freq)
		return;
	attr->freq = 0;
	attr->sample_period = (uint64_t)(cycles_per_ns * NS_PER_S / (double)attr->sample_freq) + 1;
}

static uint32_t stack_size_of(const struct event *event, const struct capture_options *options)
{
	enum call_graph call_graph = event->call_graph ?: options->call_graph;
	uint32_t size = event->stack_size ?: options->stack_size ?: DEFAULT_STACK_SIZE;
	if (call_graph != CALL_GRAPH_AUTO && call_graph != CALL_GRAPH_DWARF)
		return 0;
	return (MIN(size, MAX_STACK_SIZE) + 7) & ~7U;
}

static struct error *set_branches(struct event *event, const struct capture_options *options)
{
	bool for_stacks = (event->call_graph ?: options->call_graph) == CALL_GRAPH_LBR;
	if (for_stacks && options->branch_type)
		return error_usage("the processor records either branches or calls: "
				   "-b and -j do not go with lbr");
	event->attr.branch_sample_type =
		for_stacks ? PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK |
				     PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES :
			     options->branch_type;
	if (event->attr.branch_sample_type)
		event->attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	return NULL;
}

static void set_contents(struct event *event, const struct capture_options *options,
			 bool kernel_allowed)
{
	struct perf_event_attr *attr = &event->attr;
	enum call_graph call_graph = event->call_graph ?: options->call_graph;
	uint32_t stack_size = stack_size_of(event, options);
	attr->sample_id_all = 1;
	attr->sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
			    PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER | options->sample_type;
	/* Asked for its period, a software event with a fixed one samples every time it fires. */
	if (attr->freq)
		attr->sample_type |= PERF_SAMPLE_PERIOD;
	if (event_is_tracepoint(event))
		attr->sample_type |= PERF_SAMPLE_RAW;
	attr->sample_regs_user = perf_register_mask(ARCH_HOST);
	if (stack_size) {
		attr->sample_type |= PERF_SAMPLE_STACK_USER;
		attr->sample_stack_user = stack_size;
	}
	attr->exclude_callchain_kernel = !kernel_allowed || attr->exclude_kernel;
	attr->exclude_callchain_user = call_graph != CALL_GRAPH_FP;
	if (call_graph != CALL_GRAPH_NONE &&
	    !(attr->exclude_callchain_kernel && attr->exclude_callchain_user))
		attr->sample_type |= PERF_SAMPLE_CALLCHAIN;
}

/* Opens it where it cannot fire, which settles its fallbacks and finds what is wrong with it. */
static struct error *try_event(struct event *event, const struct capture_options *options)
{
	if (event->is_uncore)
		return error_advise(
			error_usage("%s counts for a part of the machine, and cannot be sampled",
				    event->name),
			"count it with: hotwait stat -a -e %s", event->name);
	event->attr.disabled = 1;
	struct event_place place = { 0, event->cpus.count ? (int)event->cpus.items[0] : -1, -1 };
	AUTO(fd_close) int fd = -1;
	struct error *err = event_open(event, place, &fd);
	if (err && err->errnum == EOPNOTSUPP && event->attr.branch_sample_type) {
		error_destroy(err);
		return no_branches(error_create("%s has none on this machine", event->name));
	}
	TRY(err);
	if (options->tracepoint_filter && event_is_tracepoint(event))
		TRY(event_set_filter(event, fd, options->tracepoint_filter));
	return NULL;
}

static struct error *describe(struct sampling *sampling, const struct event *event)
{
	const struct perf_event_attr *attr = &event->attr;
	struct raw_event_type type = {
		.name = event->name,
		.unit = event->is_clock ? RAW_UNIT_NS : RAW_UNIT_COUNT,
		.frequency = attr->freq ? attr->sample_freq : 0,
		.period = attr->freq ? 0 : attr->sample_period,
	};
	vector_push(&sampling->types, type);

	uint64_t rate = type.frequency	? type.frequency :
			event->is_clock ? NS_PER_S / MAX(type.period, 1) + 1 :
					  ASSUMED_RATE;
	sampling->bytes_per_second += rate * (attr->sample_stack_user + SAMPLE_OVERHEAD_SIZE);
	if (event->is_clock)
		sampling->clock_period_ns = MAX(sampling->clock_period_ns, NS_PER_S / rate);

	struct tracepoint_format **format = vector_push(&sampling->formats, NULL);
	return event_is_tracepoint(event) ? tracepoint_format_load(event->tracepoint, format) :
					    NULL;
}

struct error *sampling_init(struct sampling *sampling, const struct capture_options *options,
			    struct event_list *events)
{
	struct event_access access = event_access_probe();
	*sampling = (struct sampling){ .notifier = options->notifier };
	if (!access.own_tasks)
		TRY(event_access_refusal());
	TRY(choose_events(sampling, options, events));
	/* On a slow board, trying the PMU is enough to make the kernel lower its highest rate. */
	uint64_t max_frequency = event_max_sample_rate();

	bool has_tracepoint = false;
	vector_for_each(event, events) {
		if (options->call_graph == CALL_GRAPH_NONE && event->call_graph &&
		    event->call_graph != CALL_GRAPH_NONE)
			return error_advise(error_usage("%s asks for stacks, which are turned off",
							event->name),
					    "give the other events call-graph=no instead");
		set_rate(event, options, max_frequency);
		fix_period_of_cycles(event, sampling->cycles.cycles_per_ns);
		set_contents(event, options, access.kernel);
		TRY(set_branches(event, options));
		TRY(try_event(event, options));
		has_tracepoint |= event_is_tracepoint(event);
		if (!event_is_software(event))
			sampling->max_sample_rate = access.max_sample_rate;
	}
	if (options->tracepoint_filter && !has_tracepoint)
		return error_advise(
			error_usage("--filter applies to tracepoints, and none was named"),
			"name one with -e; `hotwait list` shows them");
	for (size_t id = 0; id < events->id_count; id++)
		TRY(describe(sampling, event_list_named(events, id)));
	sampling->bytes_per_second = MAX(sampling->bytes_per_second,
					 options->least_ring_bytes * SAMPLE_RINGS_PER_SECOND);
	sampling->kernel_hidden = events->count && events->items[0].attr.exclude_kernel;
	return NULL;
}

const char *sampling_needs_perf_method(const struct event *event)
{
	if (event->attr.sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT))
		return "data addresses and weights";
	if (event->attr.branch_sample_type)
		return "branches";
	return event->call_graph || event->stack_size ? "with stacks of an event's own" : NULL;
}

void sampling_deinit(struct sampling *sampling)
{
	vector_for_each(format, &sampling->formats)
		tracepoint_format_destroy(*format);
	vector_deinit(&sampling->formats);
	vector_deinit(&sampling->types);
}

void sampling_note_stand_in(const struct sampling *sampling, const struct raw_sink *sink)
{
	if (sampling->cycles.failure)
		capture_note(
			sink, "no-hardware-counters",
			"Sampled on cpu-clock in place of cycles, because %s. Times and stacks hold "
			"all the same. See: hotwait doctor",
			sampling->cycles.failure);
}

void sampling_note_limits(struct sampling *sampling, uint64_t throttles,
			  const struct raw_sink *sink)
{
	if (throttles)
		capture_note(sink, "throttled",
			     "The kernel paused sampling at times, as samples came faster than "
			     "kernel.perf_event_max_sample_rate allows. Lower -F, or raise -c.");
	if (!sampling->max_sample_rate || event_max_sample_rate() >= sampling->max_sample_rate)
		return;
	AUTO(mem_free) char *text = string_format(
		"the kernel found the processor's sampling interrupts slow, and lowered the highest "
		"sample rate of the whole machine. To restore it: %ssysctl "
		"kernel.perf_event_max_sample_rate=%" PRIu64,
		privilege_sudo(), sampling->max_sample_rate);
	/* It outlasts the recording, so it is said even where no summary is printed. */
	notify_warn(sampling->notifier, "%s", text);
	capture_note(sink, "sample-rate-lowered", "During the recording %s", text);
	sampling->max_sample_rate = 0;
}
