#include "analysis/tables/table.h"

#include <inttypes.h>

#include "base/file.h"

static const char *const key_names[SORT_FIELD] = {
	"comm",	   "pid",   "tid",    "cpu",   "dso",	 "symbol",
	"srcline", "event", "reason", "state", "region",
};

/* The values of some keys: numbers, or ids in the index's `texts`. The other keys' are 0. */
struct values {
	uint32_t of[SORT_KEYS_MAX];
};

DEFINE_MAP(values_map, struct values, uint32_t);

/* Gives each distinct set of values an index. */
struct values_set {
	VECTOR_FIELDS(struct values);
	struct values_map known;
};

/* A row is a context, from the keys that describe a sample, and a place, from those of code. */
struct table_index {
	struct string_table texts;
	struct values_set contexts, places;
	VECTOR(uint32_t) first_group; /* of each context */
	VECTOR(uint32_t) row_place; /* by row id */
	uint32_t *group_context;
	uint32_t *group_row; /* the id that has its self cost, or NO_ROW */
};

#define NO_ROW UINT32_MAX

/* Where the value of `name` starts in "a=1\tb=2", or NULL. */
static const char *find_field(const char *fields, const char *name)
{
	size_t length = strlen(name);
	for (const char *at = fields; at; at = strchr(at, '\t')) {
		at += *at == '\t';
		if (strncmp(at, name, length) == 0 && at[length] == '=')
			return at + length + 1;
	}
	return NULL;
}

static bool profile_has_field(const struct profile *profile, const char *name)
{
	AUTO(sample_reader_deinit) struct sample_reader reader;
	sample_reader_init(&reader, profile);
	for (const struct sample *sample; (sample = sample_reader_next(&reader));)
		if (sample->fields && find_field(profile_string(profile, sample->fields), name))
			return true;
	return false;
}

static struct error *parse_key(const char *word, const struct profile *profile,
			       struct sort_key *key)
{
	const char *name = text_equal(word, "sym") ? "symbol" : word;
	snprintf(key->name, sizeof(key->name), "%s", name);
	for (key->kind = 0; key->kind < SORT_FIELD; key->kind++)
		if (text_equal(name, key_names[key->kind]))
			return NULL;
	if (text_equal(key->name, name) && profile_has_field(profile, name))
		return NULL;
	return error_advise(
		error_usage("unknown sort key '%s'", word),
		"the keys are comm, pid, tid, cpu, dso, symbol, srcline, event, reason, "
		"state, region, and the fields of a recorded tracepoint");
}

struct error *sort_keys_parse(const char *text, const struct profile *profile,
			      struct sort_keys *out)
{
	AUTO(text_list_deinit) struct text_list words = { 0 };
	text_list_split(&words, text, ", ");
	if (!words.count || words.count > SORT_KEYS_MAX)
		return error_usage("give between 1 and %d sort keys", SORT_KEYS_MAX);
	struct sort_keys keys = { 0 };
	vector_for_each(word, &words) {
		struct sort_key *key = &keys.items[keys.count];
		TRY(parse_key(*word, profile, key));
		keys.count += key->kind == SORT_FIELD || !sort_keys_have(&keys, key->kind);
	}
	*out = keys;
	return NULL;
}

bool sort_keys_have(const struct sort_keys *keys, enum sort_kind kind)
{
	for (size_t i = 0; i < keys->count; i++)
		if (keys->items[i].kind == kind)
			return true;
	return false;
}

static bool is_place_key(enum sort_kind kind)
{
	return kind == SORT_DSO || kind == SORT_SYMBOL || kind == SORT_SRCLINE;
}

static unsigned int gather_flags(const struct sort_keys *keys)
{
	static const unsigned int needs[SORT_FIELD + 1] = {
		[SORT_COMM] = GATHER_COMM,     [SORT_PID] = GATHER_THREAD,
		[SORT_TID] = GATHER_THREAD,    [SORT_CPU] = GATHER_CPU,
		[SORT_REGION] = GATHER_REGION, [SORT_FIELD] = GATHER_FIELDS,
	};
	unsigned int flags = GATHER_ANY_CODE;
	for (size_t i = 0; i < keys->count; i++)
		flags |= needs[keys->items[i].kind];
	return flags;
}

static uint32_t values_intern(struct values_set *set, struct values values)
{
	bool added;
	uint32_t *index = values_map_insert(&set->known, values, &added);
	if (added) {
		*index = (uint32_t)set->count;
		vector_push(set, values);
	}
	return *index;
}

static uint32_t context_value(const struct table *table, const struct sort_key *key,
			      const struct group *group)
{
	const struct profile *profile = table->query->profile;
	struct string_table *texts = &table->index->texts;
	const char *text;
	switch (key->kind) {
	case SORT_COMM:
		return string_intern(texts, profile_string(profile, group->comm));
	case SORT_PID:
		return profile->threads.items[group->thread].pid;
	case SORT_TID:
		return profile->threads.items[group->thread].tid;
	case SORT_CPU:
		return group->cpu;
	case SORT_EVENT:
		if (group->state != STATE_RUNNING || group->event >= profile->events.count)
			return string_intern(texts, "wait");
		text = profile_string(profile, profile->events.items[group->event].name);
		return string_intern(texts, text);
	case SORT_REASON:
		return string_intern(texts, wait_reason_name(group->reason));
	case SORT_STATE:
		return string_intern(texts, thread_state_name(group->state));
	case SORT_REGION:
		return string_intern(texts, group->region ? profile_string(profile, group->region) :
							    "[none]");
	case SORT_FIELD:
		text = find_field(profile_string(profile, group->fields), key->name);
		return text ? string_intern_n(texts, text, strcspn(text, "\t")) :
			      string_intern(texts, "[none]");
	default:
		return 0;
	}
}

static uint32_t place_value(const struct table *table, enum sort_kind kind, const struct call *call)
{
	const struct function *function = &table->query->functions.items[call->function];
	struct string_table *texts = &table->index->texts;
	if (kind == SORT_DSO)
		return string_intern(texts, function->dso);
	if (kind == SORT_SYMBOL)
		return string_intern(texts, function->named ? function->name : "[unknown]");
	if (kind != SORT_SRCLINE)
		return 0;
	if (!call->line)
		return string_intern(texts, function->code == CODE_LABEL ? function->name : "??:0");
	const char *path = profile_string(table->query->profile, call->file);
	AUTO(mem_free) char *text = string_format("%s:%" PRIu32, path_base_name(path), call->line);
	return string_intern(texts, text);
}

struct builder {
	struct table *table;
	bool by_line;
	struct id_list latest_row; /* of each place, plus one: it spares most look-ups in `rows` */
	struct index_map rows; /* by context and place */
	uint32_t
		*places; /* one more than the place of each call, or function if lines are no key */
	VECTOR(uint32_t) visitor; /* of each row: one more than the last group that counted there */
};

static uint32_t place_of(const struct table *table, const struct call *call)
{
	struct values values = { 0 };
	for (size_t i = 0; i < table->keys.count; i++)
		values.of[i] = place_value(table, table->keys.items[i].kind, call);
	return values_intern(&table->index->places, values);
}

static uint32_t cached_place(struct builder *builder, const struct call *call)
{
	const struct call *calls = builder->table->query->functions.calls.items;
	uint32_t *slot =
		&builder->places[builder->by_line ? (size_t)(call - calls) : call->function];
	if (!*slot)
		*slot = place_of(builder->table, call) + 1;
	return *slot - 1;
}

static uint32_t row_at(struct builder *builder, uint32_t context, uint32_t place,
		       const struct call *call)
{
	struct table *table = builder->table;
	if (place >= builder->latest_row.count)
		vector_resize(&builder->latest_row, (size_t)place + 1);
	uint32_t *latest = &builder->latest_row.items[place];
	if (*latest && table->items[*latest - 1].context == context)
		return *latest - 1;

	bool added;
	uint32_t *id = index_map_insert(&builder->rows, key_pair(context, place), &added);
	if (added) {
		*id = (uint32_t)table->count;
		vector_push(table, { context, call->function, call->file, call->line, *id });
		vector_push(&table->index->row_place, place);
		vector_push(&builder->visitor, 0);
	}
	*latest = *id + 1;
	return *id;
}

/* Counts a group in the total of a place's row, once. */
static struct row *visit(struct builder *builder, uint32_t group, uint32_t place,
			 const struct call *call)
{
	struct table *table = builder->table;
	uint32_t id = row_at(builder, table->index->group_context[group], place, call);
	struct row *row = &table->items[id];
	if (builder->visitor.items[id] != group + 1)
		cost_add(&row->total, group_cost(&table->groups.items[group]));
	builder->visitor.items[id] = group + 1;
	return row;
}

static void count_self(struct builder *builder, uint32_t group, uint32_t frame)
{
	struct table *table = builder->table;
	size_t count;
	const struct call *calls = frame_calls(&table->query->functions, frame, &count);
	table->index->group_row[group] = NO_ROW;
	if (!query_has_function(table->query, calls[0].function))
		return;

	struct call self = calls[0];
	self.file = calls[count - 1].file;
	self.line = calls[count - 1].line;
	uint32_t place = builder->by_line && count > 1 ? place_of(table, &self) :
							 cached_place(builder, calls);
	struct row *row = visit(builder, group, place, &self);
	cost_add(&row->self, group_cost(&table->groups.items[group]));
	table->index->group_row[group] = row->id;
}

static void count_group(struct builder *builder, uint32_t index)
{
	struct table *table = builder->table;
	const struct query *query = table->query;
	const struct profile_stack *stacks = query->profile->stacks.items;
	struct group *group = &table->groups.items[index];
	if (group->state != STATE_RUNNING)
		group->stack = stack_user_part(&query->functions, group->stack);

	struct values values = { 0 };
	for (size_t i = 0; i < table->keys.count; i++)
		values.of[i] = context_value(table, &table->keys.items[i], group);
	table->index->group_context[index] = values_intern(&table->index->contexts, values);
	if (table->index->first_group.count < table->index->contexts.count)
		vector_push(&table->index->first_group, index);

	count_self(builder, index, stacks[group->stack].frame);
	for (uint32_t at = group->stack; at >= STACK_ROOTS; at = stacks[at].parent) {
		size_t count;
		const struct call *calls = frame_calls(&query->functions, stacks[at].frame, &count);
		for (const struct call *call = calls; call < calls + count; call++)
			if (query_has_function(query, call->function))
				visit(builder, index, cached_place(builder, call), call);
	}
}

static const struct values *row_values(const struct table *table, const struct row *row, size_t key)
{
	const struct table_index *index = table->index;
	if (is_place_key(table->keys.items[key].kind))
		return &index->places.items[index->row_place.items[row->id]];
	return &index->contexts.items[row->context];
}

static int compare_keys(const struct table *table, const struct row *a, const struct row *b)
{
	for (size_t key = 0; key < table->keys.count; key++) {
		uint32_t left = table_number(table, a, key), right = table_number(table, b, key);
		if (left == right)
			continue;
		if (sort_kind_is_number(table->keys.items[key].kind))
			return COMPARE(left, right);
		return strcmp(table_text(table, a, key), table_text(table, b, key));
	}
	return 0;
}

static int compare_by_self(const void *left, const void *right, void *table)
{
	const struct row *a = left, *b = right;
	int order = COMPARE(cost_weight(b->self), cost_weight(a->self));
	if (!order)
		order = COMPARE(cost_weight(b->total), cost_weight(a->total));
	return order ? order : compare_keys(table, a, b);
}

static int compare_by_total(const void *left, const void *right, void *table)
{
	const struct row *a = left, *b = right;
	int order = COMPARE(cost_weight(b->total), cost_weight(a->total));
	/* Rows are made from the leaf up, so in a chain of equal totals the caller comes first. */
	return order ? order : COMPARE(b->id, a->id);
}

static void make_rows(struct table *table)
{
	const struct query *query = table->query;
	const struct sort_keys *keys = &table->keys;
	table->index = NEW(struct table_index);
	table->index->group_context = mem_alloc(table->groups.count, sizeof(uint32_t));
	table->index->group_row = mem_alloc(table->groups.count, sizeof(uint32_t));

	struct builder builder = { .table = table, .by_line = sort_keys_have(keys, SORT_SRCLINE) };
	builder.places =
		mem_alloc(builder.by_line ? query->functions.calls.count : query->functions.count,
			  sizeof(*builder.places));
	for (uint32_t i = 0; i < table->groups.count; i++)
		count_group(&builder, i);
	index_map_deinit(&builder.rows);
	free(builder.places);
	vector_deinit(&builder.visitor);
	vector_deinit(&builder.latest_row);

	if (table->count)
		qsort_r(table->items, table->count, sizeof(*table->items), compare_by_self, table);
}

void table_init(struct table *table, const struct query *query, const struct sort_keys *keys)
{
	*table = (struct table){ .query = query, .keys = *keys };
	query_gather(query, gather_flags(keys), &table->groups);
	make_rows(table);
}

void table_init_from(struct table *table, const struct query *query, const struct sort_keys *keys,
		     const struct group_list *groups)
{
	*table = (struct table){ .query = query, .keys = *keys };
	vector_for_each(group, groups) {
		vector_push(&table->groups, *group);
		table->groups.weight += group->weight;
		table->groups.samples += group->samples;
	}
	make_rows(table);
}

void table_deinit(struct table *table)
{
	struct table_index *index = table->index;
	if (!index)
		return;
	string_table_deinit(&index->texts);
	free(index->contexts.items);
	values_map_deinit(&index->contexts.known);
	free(index->places.items);
	values_map_deinit(&index->places.known);
	vector_deinit(&index->first_group);
	vector_deinit(&index->row_place);
	free(index->group_context);
	free(index->group_row);
	free(index);
	vector_deinit(&table->groups);
	free(table->items);
	*table = (struct table){ 0 };
}

void table_sort_by_total(struct table *table)
{
	if (table->count)
		qsort_r(table->items, table->count, sizeof(*table->items), compare_by_total, table);
}

uint32_t table_number(const struct table *table, const struct row *row, size_t key)
{
	return row_values(table, row, key)->of[key];
}

const char *table_text(const struct table *table, const struct row *row, size_t key)
{
	struct string_table *texts = &table->index->texts;
	uint32_t value = table_number(table, row, key);
	if (!sort_kind_is_number(table->keys.items[key].kind))
		return string_text(texts, value);
	char digits[16];
	snprintf(digits, sizeof(digits), "%" PRId32, (int32_t)value);
	return string_text(texts, string_intern(texts, digits));
}

const struct group *table_context(const struct table *table, const struct row *row)
{
	return &table->groups.items[table->index->first_group.items[row->context]];
}

/* The tree of the groups whose entry in `labels` is `wanted`. */
static void select_tree(const struct table *table, const uint32_t *labels, uint32_t wanted,
			struct calltree *out)
{
	AUTO(vector_deinit) struct group_list chosen = { 0 };
	for (size_t i = 0; i < table->groups.count; i++)
		if (labels[i] == wanted)
			vector_push(&chosen, table->groups.items[i]);
	calltree_init(out, table->query, chosen.items, chosen.count, false);
}

void table_self_tree(const struct table *table, const struct row *row, struct calltree *out)
{
	select_tree(table, table->index->group_row, row->id, out);
}

void table_context_tree(const struct table *table, const struct row *row, struct calltree *out)
{
	select_tree(table, table->index->group_context, row->context, out);
}

void table_row_branch(const struct table *table, const struct row *row, const struct calltree *tree,
		      struct branch *out)
{
	const struct function_table *functions = &table->query->functions;
	const struct function *own = &functions->items[row->function];
	bool by_symbol = sort_keys_have(&table->keys, SORT_SYMBOL);
	bool by_dso = sort_keys_have(&table->keys, SORT_DSO);
	*out = (struct branch){ 0 };
	for (uint32_t i = 0; i < functions->count; i++) {
		const struct function *other = &functions->items[i];
		if (by_symbol && own->name_id != other->name_id && (own->named || other->named))
			continue;
		if (!by_dso || text_equal(own->dso, other->dso))
			branch_add_function(out, tree, i);
	}
	out->function = row->function;
}
