#include "capture/perfdata/convert.h"

#include "base/clock.h"
#include "base/text.h"

#define NO_EVENT UINT32_MAX
/* Of sched_switch's prev_state. A higher bit alone, whichever it is, marks a preemption. */
#define SLEEP_STATES 0xff

static bool is_software(const struct perf_event_attr *attr, uint64_t config)
{
	return attr->type == PERF_TYPE_SOFTWARE && attr->config == config;
}

static bool is_wakeup(const char *name)
{
	return text_starts_with(name, "sched:sched_waking") ||
	       text_starts_with(name, "sched:sched_wakeup");
}

static void add_event_type(struct converter *c, const struct perfdata_event *event,
			   struct perf_layout *layout)
{
	const struct perf_event_attr *attr = &event->attr;
	bool is_clock = is_software(attr, PERF_COUNT_SW_CPU_CLOCK) ||
			is_software(attr, PERF_COUNT_SW_TASK_CLOCK);
	if (is_clock && attr->freq && attr->sample_freq)
		layout->period = NS_PER_S / attr->sample_freq;
	layout->event = c->event_types.count;
	vector_push(&c->event_types, {
					     .name = event->name,
					     .unit = is_clock ? RAW_UNIT_NS : RAW_UNIT_COUNT,
					     .frequency = attr->freq ? attr->sample_freq : 0,
					     .period = attr->freq ? 0 : attr->sample_period,
				     });
	c->source.stacks |=
		!!(attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER));
	c->source.kernel_hidden |= !layout->event && attr->exclude_kernel;
	c->source.system_wide |= c->header->all_cpus && (attr->sample_type & PERF_SAMPLE_CPU);
	if (event->format && text_starts_with(event->name, "sched:sched_switch"))
		c->sched_switch = layout->event;
	c->has_wakeups |= event->format && is_wakeup(event->name);
}

void converter_init(struct converter *c, const struct perfdata_header *header)
{
	*c = (struct converter){
		.header = header,
		.decoder.arch = header->machine.arch,
		.source.method = "perf.data",
		.sched_switch = NO_EVENT,
	};
	vector_for_each(event, &header->events) {
		struct perf_layout layout = perf_layout_from(&event->attr, NO_EVENT);
		layout.tracepoint = event->format;
		if (!is_software(&event->attr, PERF_COUNT_SW_DUMMY))
			add_event_type(c, event, &layout);
		perf_decoder_add_layout(&c->decoder, layout);
		c->has_switch_records |= event->attr.context_switch;
		c->defers_chains |= event->defers_chains;
	}
	map_for_each(index_map, entry, &header->event_by_id)
		perf_decoder_add_id(&c->decoder, entry->key, entry->value);

	/* Where it follows only some tasks, the tracepoint misses their return to a CPU. */
	if (!c->has_switch_records && !c->source.system_wide)
		c->sched_switch = NO_EVENT;
	c->source.switches = c->has_switch_records || c->sched_switch != NO_EVENT;
	c->source.events = c->event_types.items;
	c->source.event_count = c->event_types.count;
}

void converter_deinit(struct converter *c)
{
	perf_decoder_deinit(&c->decoder);
	vector_deinit(&c->event_types);
	index_map_deinit(&c->switched_out);
	run_delays_deinit(&c->delays);
	deferred_map_deinit(&c->deferred);
	vector_deinit(&c->deferred_addresses);
}

void converter_collect(struct converter *c, struct cursor record)
{
	if (cursor_u32(&record) != RECORD_DEFERRED_CHAIN)
		return;
	cursor_u32(&record);
	uint64_t cookie = cursor_u64(&record), count = cursor_u64(&record);
	if (record.failed || count > cursor_left(&record) / 8)
		return;
	struct deferred_chain *chain = deferred_map_insert(&c->deferred, cookie, NULL);
	*chain = (struct deferred_chain){ c->deferred_addresses.count };
	while (count--) {
		uint64_t address = cursor_u64(&record);
		if (address < (uint64_t)PERF_CONTEXT_MAX) {
			vector_push(&c->deferred_addresses, address);
			chain->depth++;
		}
	}
}

static uint64_t field_value(const struct raw_sample *sample, const char *name)
{
	for (size_t i = 0; i < sample->label_count; i++)
		if (sample->labels[i].key == LABEL_FIELD &&
		    text_equal(sample->labels[i].field_name, name))
			return strtoull(sample->labels[i].text, NULL, 0);
	return 0;
}

static void deliver_and_follow(struct converter *c, const struct raw_event *event)
{
	raw_deliver(c->sink, event);
	if (c->has_wakeups)
		run_delays_follow(&c->delays, event, c->sink);
}

static void deliver_sched_switch(struct converter *c, const struct raw_event *sample)
{
	struct raw_event event = *sample;
	event.kind = RAW_SWITCH;
	event.context_switch = (struct raw_switch){
		.out = true,
		.preempted = !(field_value(&sample->sample, "prev_state") & SLEEP_STATES),
		.stack = &sample->sample.stack,
	};
	*index_map_insert(&c->switched_out, event.tid, NULL) = event.pid;
	deliver_and_follow(c, &event);
	if (c->has_switch_records)
		return;

	event.tid = field_value(&sample->sample, "next_pid");
	const uint32_t *pid = index_map_find(&c->switched_out, event.tid);
	if (!pid)
		return;
	event.pid = *pid;
	event.context_switch = (struct raw_switch){ .out = false };
	index_map_remove(&c->switched_out, event.tid);
	deliver_and_follow(c, &event);
}

static uint16_t record_mode(const struct converter *c)
{
	return c->record_misc & PERF_RECORD_MISC_CPUMODE_MASK;
}

/* Like perf, call kernel addresses unknown in a file that does not say where the kernel is. */
static void deliver_empty_kernel(struct converter *c)
{
	c->saw_kernel_map = true;
	raw_deliver(c->sink,
		    &(struct raw_event){ RAW_MAP, RAW_KERNEL_PID,
					 .map = { .size = 1, .path = "[kernel.kallsyms]" } });
}

static void deliver_sample(struct converter *c, const struct raw_event *decoded)
{
	if (c->has_wakeups && decoded->sample.event < c->event_types.count &&
	    is_wakeup(c->event_types.items[decoded->sample.event].name))
		run_delays_wake(&c->delays, field_value(&decoded->sample, "pid"), decoded->time_ns);
	bool in_hypervisor = record_mode(c) == PERF_RECORD_MISC_HYPERVISOR;
	if (c->saw_kernel_map && !c->decoder.cookie && !in_hypervisor &&
	    decoded->sample.event != c->sched_switch) {
		raw_deliver(c->sink, decoded);
		return;
	}
	struct raw_event event = *decoded;
	struct raw_stack *stack = &event.sample.stack;
	const struct deferred_chain *chain = deferred_map_find(&c->deferred, c->decoder.cookie);
	if (c->decoder.cookie && chain && chain->depth) {
		stack->user_chain = c->deferred_addresses.items + chain->start;
		stack->user_depth = chain->depth;
	}
	if (!c->saw_kernel_map && stack->kernel_depth)
		deliver_empty_kernel(c);
	if (in_hypervisor) {
		/* Its addresses are not this kernel's, and must get none of its names. */
		static const uint64_t nowhere = 0;
		*stack = (struct raw_stack){ .user_chain = &nowhere, .user_depth = 1 };
	}
	raw_deliver(c->sink, &event);
	if (event.sample.event == c->sched_switch && event.sample.label_count)
		deliver_sched_switch(c, &event);
}

static void deliver_map(struct converter *c, const struct raw_event *decoded)
{
	const struct perfdata_header *header = c->header;
	struct raw_event event = *decoded;
	struct raw_map *map = &event.map;
	if (record_mode(c) >= PERF_RECORD_MISC_HYPERVISOR) /* or a guest's */
		return;
	if (record_mode(c) == PERF_RECORD_MISC_KERNEL)
		event.pid = RAW_KERNEL_PID;
	c->saw_kernel_map |= event.pid == RAW_KERNEL_PID;
	/* Old versions of perf map the kernel from 0, and give its true start as the offset. */
	if (event.pid == RAW_KERNEL_PID && text_starts_with(map->path, "[kernel.kallsyms") &&
	    map->file_offset - map->start < map->size) {
		map->size -= map->file_offset - map->start;
		map->start = map->file_offset;
	}

	/* The header lists each path once. A 32-bit process's vdso has a name of its own there. */
	bool compat_vdso = text_equal(map->path, "[vdso]") && map->start <= UINT32_MAX &&
			   arch_info(header->machine.arch)->word_size == 8;
	uint32_t path = string_lookup(&header->strings, compat_vdso ? "[vdso32]" : map->path);
	const struct build_id *id = build_id_map_find(&header->build_ids, path);
	if (path && id && !map->build_id.size)
		map->build_id = *id;
	raw_deliver(c->sink, &event);
}

static void convert(void *context, const struct raw_event *event)
{
	struct converter *c = context;
	/*
	 * No clock gets this far. `perf record --off-cpu` sums up its waits as it ends, and stamps
	 * them ~0 << 32 so that they sort last.
	 */
	struct raw_event restamped;
	if (event->time_ns > INT64_MAX) {
		restamped = *event;
		restamped.time_ns = c->latest_ns;
		event = &restamped;
	}
	c->latest_ns = MAX(c->latest_ns, event->time_ns);
	switch (event->kind) {
	case RAW_SAMPLE:
		return deliver_sample(c, event);
	case RAW_MAP:
		return deliver_map(c, event);
	case RAW_SWITCH:
		/* The tracepoint has just told of this one, and with a stack. */
		if (index_map_remove(&c->switched_out, event->tid) && event->context_switch.out)
			return;
		break;
	case RAW_LOST:
		/* As it exits, perf sums up the same losses again, in records without a time. */
		if (c->record_type == PERF_RECORD_LOST_SAMPLES && !event->time_ns &&
		    c->lost_in_rings)
			return;
		c->lost_in_rings |= c->record_type == PERF_RECORD_LOST;
		break;
	default:
		break;
	}
	deliver_and_follow(c, event);
}

void converter_deliver(struct converter *c, const struct cursor *record,
		       const struct raw_sink *sink)
{
	struct cursor header = *record;
	c->record_type = cursor_u32(&header);
	c->record_misc = cursor_u16(&header);
	c->sink = sink;
	perf_decode(&c->decoder, record, RAW_NO_CPU, &(struct raw_sink){ convert, c });
}
