#include "analysis/tables/table.h"

#include <inttypes.h>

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
	struct buffer text;
	struct values_set contexts, places;
	VECTOR(uint32_t) first_group; /* of each context */
	VECTOR(uint32_t) row_place; /* by row id */
	uint32_t *group_context;
	uint32_t *group_row; /* the id that has its self cost, or NO_ROW */
};

#define NO_ROW UINT32_MAX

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
		TRY(sort_key_parse(*word, profile, key));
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

static struct grouping grouping_for(const struct sort_keys *keys)
{
	struct grouping by = { .any_code = true };
	for (size_t i = 0; i < keys->count; i++) {
		struct grouping needs = dimension_of(keys->items[i].kind).needs;
		by.comm |= needs.comm;
		by.thread |= needs.thread;
		by.cpu |= needs.cpu;
		by.labels |= needs.labels;
		by.lock |= needs.lock;
	}
	return by;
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

/* Of the keys that describe a call, if one is given; else of those that describe a group. */
static struct values values_of(const struct table *table, const struct group *group,
			       const struct call *call)
{
	struct values values = { 0 };
	struct buffer *text = &table->index->text;
	for (size_t i = 0; i < table->keys.count; i++) {
		struct subject subject = { table->query, &table->keys.items[i], group, call };
		struct dimension dimension = dimension_of(subject.key->kind);
		if (dimension.of_calls != (call != NULL))
			continue;
		text->count = 0;
		if (dimension.append_text)
			dimension.append_text(text, &subject);
		values.of[i] = dimension.number ?
				       dimension.number(&subject) :
				       string_intern(&table->index->texts, buffer_text(text));
	}
	return values;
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
	return values_intern(&table->index->places, values_of(table, NULL, call));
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
	wait_count_add(&row->waits, table->groups.items[group].waits);
	row->variance += table->groups.items[group].blocks.variance;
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

	struct values values = values_of(table, group, NULL);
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
	if (dimension_of(table->keys.items[key].kind).of_calls)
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

	struct builder builder = { .table = table,
				   .by_line = sort_keys_have(keys, SORT_SRCLINE) ||
					      sort_keys_have(keys, SORT_SRCFILE) };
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
	query_gather(query, grouping_for(keys), &table->groups);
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
	vector_deinit(&index->text);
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
