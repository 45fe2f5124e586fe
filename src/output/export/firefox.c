/*
 * The Firefox Profiler's processed format, at one version, which its loader upgrades from. Each
 * thread has its own tables, each a set of columns of one length; only the strings are shared.
 */
#include <inttypes.h>

#include "base/clock.h"
#include "output/export/export.h"

#define PROCESSED_VERSION 56
#define GECKO_VERSION 31
/* A wait is cut into pieces of at most this share of the recording, so that ranges can part it. */
#define WAIT_PIECES 256
#define NO_STACK UINT32_MAX

/* The first are those of enum code_class. */
enum { CATEGORY_RUNNABLE = CODE_LABEL + 1, CATEGORY_BLOCKED };

static const struct {
	const char *name, *colour;
} categories[] = {
	[CODE_USER] = { "Program", "orange" },
	[CODE_LIBRARY] = { "Library", "yellow" },
	[CODE_KERNEL] = { "Kernel", "red" },
	[CODE_LABEL] = { "Other", "grey" },
	[CATEGORY_RUNNABLE] = { "Waiting for a CPU", "green" },
	[CATEGORY_BLOCKED] = { "Blocked", "lightblue" },
};

struct frame_key {
	uint32_t function, line, category;
};

DEFINE_MAP(frame_map, struct frame_key, uint32_t);

struct firefox {
	const struct query *query;
	enum weight_unit unit;
	struct string_table strings;
	struct call_list calls;
};

struct thread_tables {
	struct firefox *firefox;
	json_t *samples, *markers, *stacks, *frames, *functions, *resources; /* borrowed */
	struct index_map by_sample, by_prefix, by_function, by_object;
	struct frame_map by_frame;
};

static void firefox_deinit(struct firefox *firefox)
{
	string_table_deinit(&firefox->strings);
	vector_deinit(&firefox->calls);
}

static void thread_tables_deinit(struct thread_tables *tables)
{
	index_map_deinit(&tables->by_sample);
	index_map_deinit(&tables->by_prefix);
	index_map_deinit(&tables->by_function);
	index_map_deinit(&tables->by_object);
	frame_map_deinit(&tables->by_frame);
}

static json_t *json_ms(uint64_t ns)
{
	return json_real((double)ns / NS_PER_MS);
}

static json_t *table_create(json_t *thread, const char *name, const char *columns)
{
	AUTO(text_list_deinit) struct text_list names = { 0 };
	text_list_split(&names, columns, " ");
	json_t *table = json_put(thread, name, json_object());
	vector_for_each(column, &names)
		json_put(table, *column, json_array());
	json_put(table, "length", json_count(0));
	return table;
}

/* Takes a value for each column, in their order, and returns the row's index. */
static uint32_t table_add(json_t *table, json_t *const *values)
{
	const char *name;
	json_t *column;
	json_object_foreach(table, name, column) if (json_is_array(column))
		json_push(column, *values++);
	json_t *length = json_object_get(table, "length");
	json_integer_set(length, json_integer_value(length) + 1);
	return (uint32_t)json_integer_value(length) - 1;
}

#define TABLE_ADD(table, ...) table_add(table, (json_t *const[]){ __VA_ARGS__ })

static json_t *string_index(struct thread_tables *tables, const char *text)
{
	return json_count(string_intern(&tables->firefox->strings, text));
}

static uint32_t resource_index(struct thread_tables *tables, const struct function *function)
{
	enum { RESOURCE_UNKNOWN = 0 };
	bool added;
	uint32_t *index = index_map_insert(&tables->by_object, function->object, &added);
	if (added)
		*index = TABLE_ADD(tables->resources, json_null(),
				   string_index(tables, function->dso), json_null(),
				   json_count(RESOURCE_UNKNOWN));
	return *index;
}

static uint32_t function_index(struct thread_tables *tables, uint32_t id)
{
	bool added;
	uint32_t *index = index_map_insert(&tables->by_function, id, &added);
	if (!added)
		return *index;
	const struct query *query = tables->firefox->query;
	const struct function *function = &query->functions.items[id];
	const struct profile_function *declared = export_declaration(query, id);
	const char *file = profile_string(query->profile, declared->file);
	*index = TABLE_ADD(tables->functions, string_index(tables, function->name), json_false(),
			   json_false(), json_count(resource_index(tables, function)),
			   *file ? string_index(tables, file) : json_null(),
			   json_count_if(declared->line, declared->line), json_null());
	return *index;
}

static uint32_t frame_index(struct thread_tables *tables, struct frame_key key)
{
	bool added;
	uint32_t *index = frame_map_insert(&tables->by_frame, key, &added);
	if (added)
		*index = TABLE_ADD(tables->frames, json_count(function_index(tables, key.function)),
				   json_count(key.category), json_count(0),
				   json_count_if(key.line, key.line), json_null(), json_integer(-1),
				   json_count(0), json_null(), json_count(0));
	return *index;
}

static unsigned int wait_category(const struct timed_sample *sample)
{
	return sample->state == STATE_RUNNABLE ? CATEGORY_RUNNABLE : CATEGORY_BLOCKED;
}

/* A sample takes the category of its last frame, so that is where a wait says what it is. */
static uint32_t stack_index(struct thread_tables *tables, const struct timed_sample *sample)
{
	bool added;
	uint32_t *stack = index_map_insert(&tables->by_sample,
					   key_pair(sample->stack, sample->state), &added);
	if (!added)
		return *stack;

	const struct function_table *functions = &tables->firefox->query->functions;
	struct call_list *calls = &tables->firefox->calls;
	stack_calls(functions, sample->stack, calls);
	*stack = NO_STACK;
	vector_for_each(call, calls) {
		struct frame_key key = { call->function, call->line,
					 functions->items[call->function].code };
		if (call == vector_last(calls) && sample->state != STATE_RUNNING)
			key.category = wait_category(sample);
		uint32_t frame = frame_index(tables, key);
		uint32_t *next =
			index_map_insert(&tables->by_prefix, key_pair(*stack, frame), &added);
		if (added)
			*next = TABLE_ADD(tables->stacks, json_count(frame),
					  json_count_if(*stack != NO_STACK, *stack));
		*stack = *next;
	}
	return *stack;
}

static void add_wait_marker(struct thread_tables *tables, const struct timed_sample *wait)
{
	enum { PHASE_INTERVAL = 1 };
	TABLE_ADD(tables->markers, string_index(tables, wait_reason_name(wait->reason)),
		  json_ms(wait->time_ns), json_ms(wait->time_ns + wait->duration_ns),
		  json_count(PHASE_INTERVAL), json_count(wait_category(wait)), json_null());
}

/* The format wants a thread's samples in time order: `latest_ns` sees to it. */
static void add_sample(struct thread_tables *tables, const struct timed_sample *sample,
		       uint64_t *latest_ns)
{
	const struct firefox *firefox = tables->firefox;
	uint64_t longest_ns =
		MAX(firefox->query->profile->recording.end_ns / WAIT_PIECES, NS_PER_MS);
	uint64_t pieces = firefox->unit == UNIT_NS ?
				  MIN(sample->duration_ns / longest_ns, WAIT_PIECES) + 1 :
				  1;
	uint32_t stack = stack_index(tables, sample);
	for (uint64_t piece = 0; piece < pieces; piece++) {
		uint64_t weight = sample->weight / pieces + (piece ? 0 : sample->weight % pieces);
		*latest_ns =
			MAX(*latest_ns, sample->time_ns + sample->duration_ns / pieces * piece);
		TABLE_ADD(tables->samples, json_count(stack), json_ms(*latest_ns),
			  firefox->unit == UNIT_NS ? json_ms(weight) : json_count(weight),
			  json_count(sample->state == STATE_RUNNING ? weight / NS_PER_US : 0));
	}
	if (sample->state != STATE_RUNNING)
		add_wait_marker(tables, sample);
}

static json_t *describe_thread(const struct profile *profile, uint32_t index)
{
	const struct profile_thread *thread = &profile->threads.items[index];
	const struct profile_thread *process =
		thread->process ? &profile->threads.items[thread->process] : thread;
	json_t *out = json_object();
	json_put(out, "name", export_json_name(profile_string(profile, thread->name)));
	json_put(out, "processName", export_json_name(export_process_name(profile, index)));
	json_put(out, "processType", json_text("default"));
	json_put(out, "isMainThread", json_boolean(thread == process));
	json_put(out, "pid", json_sprintf("%" PRIu32, thread->pid));
	/* Ids are reused, and a thread's must be its own. */
	json_put(out, "tid", json_sprintf("%" PRIu32 ".%" PRIu32, thread->tid, index));
	json_put(out, "processStartupTime", json_ms(process->start_ns));
	json_put(out, "processShutdownTime", json_null());
	json_put(out, "registerTime", json_ms(thread->start_ns));
	json_put(out, "unregisterTime",
		 thread->flags & THREAD_EXITED ? json_ms(thread->end_ns) : json_null());
	json_put(out, "pausedRanges", json_array());
	return out;
}

static json_t *make_thread(struct firefox *firefox, const struct timed_sample *samples,
			   size_t count)
{
	json_t *thread = describe_thread(firefox->query->profile, samples->thread);
	AUTO(thread_tables_deinit) struct thread_tables tables = { firefox };
	tables.samples = table_create(thread, "samples", "stack time weight threadCPUDelta");
	tables.markers =
		table_create(thread, "markers", "name startTime endTime phase category data");
	tables.stacks = table_create(thread, "stackTable", "frame prefix");
	tables.frames = table_create(thread, "frameTable",
				     "func category subcategory line column address inlineDepth "
				     "nativeSymbol innerWindowID");
	tables.functions =
		table_create(thread, "funcTable",
			     "name isJS relevantForJS resource fileName lineNumber columnNumber");
	tables.resources = table_create(thread, "resourceTable", "lib name host type");
	table_create(thread, "nativeSymbols", "libIndex address name functionSize");
	json_put(tables.samples, "weightType", json_text(unit_info(firefox->unit)->firefox_name));

	uint64_t latest_ns = 0;
	for (size_t i = 0; i < count; i++)
		add_sample(&tables, &samples[i], &latest_ns);
	return thread;
}

static json_t *make_meta(const struct firefox *firefox)
{
	const struct query *query = firefox->query;
	const struct profile *profile = query->profile;
	uint64_t frequency =
		profile->events.count ? profile->events.items[query->event].frequency : 0;
	json_t *meta = json_pack("{si si si si sb sb sb sb s[]}", "preprocessedProfileVersion",
				 PROCESSED_VERSION, "version", GECKO_VERSION, "processType", 0,
				 "stackwalk", 1, "symbolicated", true, "usesOnlyOneStackType", true,
				 "sourceCodeIsNotOnSearchfox", true, "keepProfileThreadOrder", true,
				 "markerSchema");
	json_put(meta, "product", export_json_name(export_title(profile)));
	json_put(meta, "importedFrom", json_text("hotwait"));
	json_put(meta, "interval", json_real(frequency ? 1000.0 / (double)frequency : 1));
	json_put(meta, "startTime", json_ms(profile->recording.epoch_start_ns));
	/*
	 * With this, the height of a thread's graph is its use of the CPU, which would hide waits.
	 */
	if (firefox->unit == UNIT_NS && query->filter.view == VIEW_CPU)
		json_put(meta, "sampleUnits",
			 json_pack("{ss ss ss}", "time", "ms", "eventDelay", "ms", "threadCPUDelta",
				   "µs"));
	json_t *list = json_put(meta, "categories", json_array());
	for (size_t i = 0; i < ARRAY_SIZE(categories); i++)
		json_push(list, json_pack("{ss ss s[s]}", "name", categories[i].name, "color",
					  categories[i].colour, "subcategories", "Other"));
	return meta;
}

struct error *firefox_write(const struct query *query, const struct export_options *options,
			    FILE *stream)
{
	AUTO(firefox_deinit) struct firefox firefox = { query, export_unit(query, options) };
	AUTO(vector_deinit) struct timed_samples samples = { 0 };
	timed_samples_read(&samples, query, options);

	json_auto_t *document = json_pack("{so s[]}", "meta", make_meta(&firefox), "libs");
	json_t *threads = json_put(document, "threads", json_array());
	for (size_t first = 0, end; first < samples.count; first = end) {
		end = timed_samples_thread_end(&samples, first);
		json_push(threads, make_thread(&firefox, samples.items + first, end - first));
	}
	json_t *shared = json_put(document, "shared", json_object());
	json_t *strings = json_put(shared, "stringArray", json_array());
	for (uint32_t id = 0; id < string_count(&firefox.strings); id++)
		json_push(strings, export_json_name(string_text(&firefox.strings, id)));

	json_dumpf(document, stream, JSON_COMPACT | JSON_REAL_PRECISION(15));
	fputc('\n', stream);
	return NULL;
}
