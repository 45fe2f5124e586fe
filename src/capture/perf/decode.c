/* The layouts are those of perf_event_open(2), under "MMAP layout". */
#include "capture/perf/decode.h"

#include <sys/sysmacros.h>

#include "event/tracepoint.h"

/* Newer than the headers that we may be built with. */
#define BRANCH_COUNTERS (UINT64_C(1) << 19)
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)

#define HEADER_SIZE sizeof(struct perf_event_header)
#define BRANCH_ENTRY_SIZE 24
#define BUILD_ID_FIELD_SIZE 20

/* One record on its way to the sink. */
struct decoding {
	struct perf_decoder *decoder;
	const struct perf_layout *layout;
	const struct raw_sink *sink;
	struct cursor body;
	uint32_t type;
	uint16_t misc;
	struct raw_event event;
};

struct perf_layout perf_layout_from(const struct perf_event_attr *attr, uint32_t event)
{
	return (struct perf_layout){
		.sample_type = attr->sample_type,
		.read_format = attr->read_format,
		.branch_sample_type = attr->branch_sample_type,
		.user_register_mask = attr->sample_regs_user,
		.sample_id_all = attr->sample_id_all,
		.period = attr->freq ? 1 : attr->sample_period,
		.event = event,
	};
}

void perf_decoder_deinit(struct perf_decoder *decoder)
{
	vector_deinit(&decoder->layouts);
	index_map_deinit(&decoder->layout_by_id);
	perf_counts_deinit(&decoder->counts);
	vector_deinit(&decoder->chain);
	vector_deinit(&decoder->fields);
	vector_deinit(&decoder->labels);
	hardware_labels_deinit(&decoder->hardware);
}

uint32_t perf_decoder_add_layout(struct perf_decoder *decoder, struct perf_layout layout)
{
	vector_push(&decoder->layouts, layout);
	return (uint32_t)decoder->layouts.count - 1;
}

void perf_decoder_add_id(struct perf_decoder *decoder, uint64_t id, uint32_t layout)
{
	*index_map_insert(&decoder->layout_by_id, id, NULL) = layout;
}

/* The room that these one-word fields take, as far as `present` has them. */
static size_t fields_size(uint64_t present, uint64_t fields)
{
	size_t size = 0;
	for (fields &= present; fields; fields &= fields - 1)
		size += 8;
	return size;
}

static uint64_t word_at(const struct cursor *record, size_t offset)
{
	struct cursor c = *record;
	cursor_seek(&c, offset);
	return cursor_u64(&c);
}

static uint64_t optional_word(struct cursor *c, uint64_t present, uint64_t field)
{
	return present & field ? cursor_u64(c) : 0;
}

static const struct perf_layout *layout_by_id(const struct perf_decoder *decoder, uint64_t id)
{
	const uint32_t *index = index_map_find(&decoder->layout_by_id, id);
	return &decoder->layouts.items[index ? *index : 0];
}

/* Events that share a stream keep their ids in the same place, so the first says where. */
static const struct perf_layout *find_layout(const struct perf_decoder *decoder,
					     const struct cursor *record, uint32_t type)
{
	const struct perf_layout *first = decoder->layouts.items;
	uint64_t has = first->sample_type;
	if (decoder->layouts.count == 1 || !(has & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)))
		return first;
	uint64_t before = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	if (has & PERF_SAMPLE_IDENTIFIER)
		before = after = 0;
	if (type == PERF_RECORD_SAMPLE)
		return layout_by_id(decoder,
				    word_at(record, HEADER_SIZE + fields_size(has, before)));
	if (!first->sample_id_all)
		return first;
	return layout_by_id(decoder, word_at(record, record->size - 8 - fields_size(has, after)));
}

#define TRAILER_FROM_TIME                                                              \
	(PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | \
	 PERF_SAMPLE_IDENTIFIER)

uint64_t perf_record_time(const struct perf_decoder *decoder, const struct cursor *record)
{
	struct cursor header = *record;
	uint32_t type = cursor_u32(&header);
	const struct perf_layout *layout = find_layout(decoder, record, type);
	uint64_t has = layout->sample_type;
	if (!(has & PERF_SAMPLE_TIME))
		return 0;
	if (type == PERF_RECORD_SAMPLE) {
		uint64_t before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
		return word_at(record, HEADER_SIZE + fields_size(has, before));
	}
	return layout->sample_id_all ?
		       word_at(record, record->size - fields_size(has, TRAILER_FROM_TIME)) :
		       0;
}

static void read_task(struct cursor *c, struct raw_event *event)
{
	event->pid = cursor_u32(c);
	event->tid = cursor_u32(c);
}

static void read_cpu(struct cursor *c, struct raw_event *event)
{
	event->cpu = cursor_u32(c);
	cursor_u32(c);
}

static enum perf_decoded deliver(struct decoding *d, enum raw_kind kind)
{
	if (d->body.failed)
		return PERF_DAMAGED;
	d->event.kind = kind;
	raw_deliver(d->sink, &d->event);
	return PERF_DECODED;
}

/* Returns the part of PERF_SAMPLE_READ that holds a group's values, and passes over the rest. */
static struct cursor take_counts(struct cursor *c, uint64_t format)
{
	size_t times = fields_size(format,
				   PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
	size_t member = 8 + fields_size(format, PERF_FORMAT_ID | PERF_FORMAT_LOST);
	if (!(format & PERF_FORMAT_GROUP)) {
		cursor_take(c, times + member);
		return cursor_over(NULL, 0);
	}
	uint64_t count = cursor_u64(c);
	cursor_take(c, times);
	struct cursor members = cursor_slice(c, count <= c->size ? count * member : UINT64_MAX);
	return format & PERF_FORMAT_ID ? members : cursor_over(NULL, 0);
}

/* The processor's own record of open calls (--call-graph lbr) continues the user chain. */
static void read_branches(struct decoding *d, uint64_t ip, bool in_user)
{
	struct cursor *c = &d->body;
	struct raw_stack *stack = &d->event.sample.stack;
	uint64_t type = d->layout->branch_sample_type, count = cursor_u64(c);
	optional_word(c, type, PERF_SAMPLE_BRANCH_HW_INDEX);
	struct cursor calls = *c;
	cursor_take_array(c, count, BRANCH_ENTRY_SIZE + fields_size(type, BRANCH_COUNTERS));
	if (!c->failed && !(type & PERF_SAMPLE_BRANCH_CALL_STACK))
		hardware_labels_add_branches(&d->decoder->hardware, calls, count,
					     &d->decoder->labels);
	if (c->failed || !count || !(type & PERF_SAMPLE_BRANCH_CALL_STACK) || stack->user_depth > 1)
		return;
	for (uint64_t i = 0; i < count; i++) {
		uint64_t from = cursor_u64(&calls), to = cursor_u64(&calls);
		cursor_u64(&calls);
		if (!stack->user_depth) {
			vector_push(&d->decoder->chain, in_user ? ip : to);
			stack->user_depth++;
		}
		vector_push(&d->decoder->chain,
			    from + 1); /* as a return address, it is in the call */
		stack->user_depth++;
	}
}

/* Leaves the kernel's addresses in `decoder->chain`, followed by the user's. */
static void read_chain(struct decoding *d, bool in_user)
{
	struct raw_stack *stack = &d->event.sample.stack;
	uint64_t count = cursor_u64(&d->body);
	struct cursor entries =
		cursor_slice(&d->body, count <= d->body.size ? count * 8 : UINT64_MAX);
	uint64_t context = (uint64_t)(in_user ? PERF_CONTEXT_USER : PERF_CONTEXT_KERNEL);
	typeof(d->decoder->chain) *chain = &d->decoder->chain;
	vector_reserve(chain, cursor_left(&entries) / 8);
	uint64_t *addresses = chain->items;
	uint32_t depth = 0, kernel_depth = 0;
	while (cursor_left(&entries)) {
		uint64_t address = cursor_u64(&entries);
		if (address >= (uint64_t)PERF_CONTEXT_MAX) {
			context = address;
		} else if (context == CONTEXT_USER_DEFERRED) {
			d->decoder->cookie = address;
		} else if (context == (uint64_t)PERF_CONTEXT_USER) {
			addresses[depth++] = address;
		} else if (context == (uint64_t)PERF_CONTEXT_KERNEL && depth == kernel_depth) {
			addresses[depth++] = address;
			kernel_depth++;
		}
	}
	chain->count = depth;
	stack->kernel_depth = kernel_depth;
	stack->user_depth = depth - kernel_depth;
}

/* Gives the sampled address, and the user's pc, to the chains that have nothing better. */
static void finish_chains(struct decoding *d, uint64_t ip, bool in_user)
{
	struct raw_stack *stack = &d->event.sample.stack;
	typeof(d->decoder->chain) *chain = &d->decoder->chain;
	bool has_ip = d->layout->sample_type & PERF_SAMPLE_IP;
	if (has_ip && !in_user && !stack->kernel_depth) {
		vector_push(chain, ip);
		memmove(chain->items + 1, chain->items, stack->user_depth * sizeof(ip));
		chain->items[0] = ip;
		stack->kernel_depth = 1;
	}
	if (!stack->user_depth && ((has_ip && in_user) || stack->registers)) {
		vector_push(chain, has_ip && in_user ? ip : stack->registers->pc);
		stack->user_depth = 1;
	}
	/* A precise event's address is older than the interrupt, at which the chain begins. */
	if (has_ip)
		chain->items[in_user ? stack->kernel_depth : 0] = ip;
	stack->user_chain = stack->user_depth ? chain->items + stack->kernel_depth : NULL;
	if (has_ip && in_user)
		stack->kernel_depth = 0;
	stack->kernel_chain = stack->kernel_depth ? chain->items : NULL;
}

/*
 * Its addresses are a virtual machine's. The user registers are still those of the host's thread.
 */
static bool is_in_guest(const struct decoding *d)
{
	uint16_t mode = d->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	return mode == PERF_RECORD_MISC_GUEST_KERNEL || mode == PERF_RECORD_MISC_GUEST_USER;
}

static void read_fields(struct decoding *d)
{
	uint32_t size = cursor_u32(&d->body);
	const uint8_t *payload = cursor_take(&d->body, size);
	if (payload && d->layout->tracepoint)
		tracepoint_decode(d->layout->tracepoint, payload, size, &d->decoder->fields,
				  &d->decoder->labels);
}

static void read_stack_copy(struct cursor *c, struct raw_stack *stack)
{
	uint64_t reserved = cursor_u64(c);
	const uint8_t *bytes = cursor_take(c, reserved);
	uint64_t filled = reserved ? cursor_u64(c) : 0;
	if (c->failed || !stack->registers)
		return;
	stack->size_wanted = (uint32_t)reserved;
	stack->size = (uint32_t)MIN(filled, reserved);
	stack->bytes = stack->size ? bytes : NULL;
}

static enum perf_decoded deliver_members(struct decoding *d, struct cursor members)
{
	while (cursor_left(&members) && !d->body.failed) {
		uint64_t value = cursor_u64(&members), id = cursor_u64(&members);
		optional_word(&members, d->layout->read_format, PERF_FORMAT_LOST);
		uint64_t *last = perf_counts_insert(&d->decoder->counts, id, NULL);
		d->event.sample.event = layout_by_id(d->decoder, id)->event;
		d->event.sample.period = value >= *last ? value - *last : value;
		*last = value;
		if (d->event.sample.period)
			deliver(d, RAW_SAMPLE);
	}
	return d->body.failed ? PERF_DAMAGED : PERF_DECODED;
}

/* Nothing that follows the data source is of use to us. */
static enum perf_decoded decode_sample(struct decoding *d)
{
	const struct perf_layout *layout = d->layout;
	uint64_t has = layout->sample_type;
	struct cursor *c = &d->body;
	struct raw_sample *sample = &d->event.sample;
	*sample = (struct raw_sample){ .event = layout->event };
	bool in_user = (d->misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_USER;

	uint64_t identifier = optional_word(c, has, PERF_SAMPLE_IDENTIFIER);
	uint64_t ip = optional_word(c, has, PERF_SAMPLE_IP);
	if (has & PERF_SAMPLE_TID)
		read_task(c, &d->event);
	d->event.time_ns = optional_word(c, has, PERF_SAMPLE_TIME);
	uint64_t address = optional_word(c, has, PERF_SAMPLE_ADDR);
	d->decoder->sample_id = has & PERF_SAMPLE_ID ? cursor_u64(c) : identifier;
	optional_word(c, has, PERF_SAMPLE_STREAM_ID);
	if (has & PERF_SAMPLE_CPU)
		read_cpu(c, &d->event);
	sample->period = has & PERF_SAMPLE_PERIOD ? cursor_u64(c) : layout->period;
	struct cursor members =
		has & PERF_SAMPLE_READ ? take_counts(c, layout->read_format) : cursor_over(NULL, 0);
	d->decoder->chain.count = d->decoder->labels.count = d->decoder->cookie = 0;
	/* A set shares the labels behind its first, so the one that varies most comes first. */
	if (has & PERF_SAMPLE_ADDR)
		vector_push(&d->decoder->labels, { LABEL_DADDR, .number = address });
	if (has & PERF_SAMPLE_CALLCHAIN)
		read_chain(d, in_user);
	if (has & PERF_SAMPLE_RAW)
		read_fields(d);
	if (has & PERF_SAMPLE_BRANCH_STACK)
		read_branches(d, ip, in_user);
	struct registers registers;
	if (has & PERF_SAMPLE_REGS_USER) {
		uint64_t abi = cursor_u64(c);
		perf_decode_registers(c, d->decoder->arch, abi, layout->user_register_mask,
				      &registers);
		if (registers.arch != ARCH_UNKNOWN)
			sample->stack.registers = &registers;
	}
	if (has & PERF_SAMPLE_STACK_USER)
		read_stack_copy(c, &sample->stack);
	hardware_labels_add_access(&d->decoder->hardware, c, has, &d->decoder->labels);
	sample->stack.leaf_only = !(has & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)) &&
				  !(layout->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
	sample->labels = d->decoder->labels.items;
	sample->label_count = d->decoder->labels.count;
	sample->stack.precise = in_user && (d->misc & PERF_RECORD_MISC_EXACT_IP);
	finish_chains(d, is_in_guest(d) ? RAW_GUEST_ADDRESS : ip, in_user);
	if (is_in_guest(d))
		sample->stack.kernel_depth = MIN(sample->stack.kernel_depth, 1);

	enum perf_decoded decoded =
		members.size ? deliver_members(d, members) : deliver(d, RAW_SAMPLE);
	sample->stack.registers = NULL;
	return decoded;
}

/* Reads the sample_id that ends every other record, and takes it off the body. */
static void read_trailer(struct decoding *d)
{
	uint64_t has = d->layout->sample_id_all ? d->layout->sample_type : 0;
	size_t size = fields_size(has, PERF_SAMPLE_TID | TRAILER_FROM_TIME);
	if (size > cursor_left(&d->body)) {
		d->body.failed = true;
		return;
	}
	struct cursor trailer = d->body;
	trailer.pos = d->body.size -= size;
	if (has & PERF_SAMPLE_TID)
		read_task(&trailer, &d->event);
	d->event.time_ns = optional_word(&trailer, has, PERF_SAMPLE_TIME);
	cursor_take(&trailer, fields_size(has, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID));
	if (has & PERF_SAMPLE_CPU)
		read_cpu(&trailer, &d->event);
}

static void read_file_identity(struct decoding *d)
{
	struct cursor *c = &d->body;
	struct raw_map *map = &d->event.map;
	if (d->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		uint8_t size = cursor_u8(c);
		cursor_take(c, 3);
		const uint8_t *bytes = cursor_take(c, BUILD_ID_FIELD_SIZE);
		if (bytes)
			map->build_id = build_id_from(bytes, MIN(size, BUILD_ID_FIELD_SIZE));
		return;
	}
	uint32_t major = cursor_u32(c), minor = cursor_u32(c);
	map->device = makedev(major, minor);
	map->inode = cursor_u64(c);
	map->generation = cursor_u64(c);
}

static enum perf_decoded decode_map(struct decoding *d)
{
	struct cursor *c = &d->body;
	struct raw_map *map = &d->event.map;
	*map = (struct raw_map){ 0 };
	read_task(c, &d->event);
	map->start = cursor_u64(c);
	map->size = cursor_u64(c);
	map->file_offset = cursor_u64(c);
	if (d->type == PERF_RECORD_MMAP2) {
		read_file_identity(d);
		cursor_u64(c); /* protection and flags */
	}
	map->path = cursor_string(c);
	if (d->misc & PERF_RECORD_MISC_MMAP_DATA)
		return PERF_SKIPPED;
	return deliver(d, RAW_MAP);
}

static enum perf_decoded decode_task(struct decoding *d)
{
	struct cursor *c = &d->body;
	d->event.pid = cursor_u32(c);
	d->event.fork.parent_pid = cursor_u32(c);
	d->event.tid = cursor_u32(c);
	d->event.fork.parent_tid = cursor_u32(c);
	uint64_t time_ns = cursor_u64(c);
	if (!d->event.time_ns)
		d->event.time_ns = time_ns;
	if (d->type == PERF_RECORD_FORK)
		return deliver(d, RAW_FORK);
	d->event.exit = (struct raw_exit){ 0 };
	return deliver(d, RAW_EXIT);
}

static enum perf_decoded decode_lost(struct decoding *d)
{
	if (d->type == PERF_RECORD_LOST)
		cursor_u64(&d->body); /* the event's id */
	uint64_t count = cursor_u64(&d->body);
	d->decoder->lost += count;
	/* An event that takes no addresses is there for its side-band records alone. */
	d->event.lost = d->layout->sample_type & PERF_SAMPLE_IP ?
				(struct raw_lost){ .samples = count } :
				(struct raw_lost){ .records = count };
	return deliver(d, RAW_LOST);
}

static enum perf_decoded decode_side_band(struct decoding *d)
{
	read_trailer(d);
	switch (d->type) {
	case PERF_RECORD_SWITCH:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		d->event.context_switch = (struct raw_switch){
			.out = d->misc & PERF_RECORD_MISC_SWITCH_OUT,
			.preempted = d->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT,
		};
		return deliver(d, RAW_SWITCH);
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		return decode_map(d);
	case PERF_RECORD_COMM:
		read_task(&d->body, &d->event);
		d->event.name.comm = cursor_string(&d->body);
		d->event.name.exec = d->misc & PERF_RECORD_MISC_COMM_EXEC;
		return deliver(d, RAW_NAME);
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		return decode_task(d);
	case PERF_RECORD_LOST:
	case PERF_RECORD_LOST_SAMPLES:
		return decode_lost(d);
	case PERF_RECORD_THROTTLE:
		/* An idle CPU has no ticks, and so reaches the limit for one at any rate. */
		d->decoder->throttles += d->event.tid != 0;
		return PERF_SKIPPED;
	default:
		return PERF_SKIPPED;
	}
}

enum perf_decoded perf_decode(struct perf_decoder *decoder, const struct cursor *record,
			      uint32_t cpu, const struct raw_sink *sink)
{
	/* Not zeroed as a whole: the union is large, and switches come by the million. */
	struct decoding d;
	d.decoder = decoder;
	d.sink = sink;
	d.body = cursor_copy(record);
	d.type = cursor_u32(&d.body);
	d.misc = cursor_u16(&d.body);
	cursor_u16(&d.body);
	d.layout = find_layout(decoder, record, d.type);
	d.event.pid = d.event.tid = 0;
	d.event.cpu = cpu;
	d.event.time_ns = 0;

	enum perf_decoded decoded = d.body.failed		 ? PERF_DAMAGED :
				    d.type == PERF_RECORD_SAMPLE ? decode_sample(&d) :
								   decode_side_band(&d);
	decoder->damaged += decoded == PERF_DAMAGED;
	return decoded;
}
