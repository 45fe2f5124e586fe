#include "unwind/table.h"

#include "unwind/cfi.h"
#include "unwind/code.h"
#include "unwind/exidx.h"
#include "unwind/prologue.h"
#include "unwind/route.h"
#include "unwind/trace.h"

#define GLIBC_START_SIZE 64 /* at most */
/* In clone(), the new thread's first function begins this near to the system call. */
#define CLONE_TAIL_SIZE 32

struct unwind_table *unwind_table_create(const struct unwind_sections *sections)
{
	struct unwind_table *table = NEW(struct unwind_table);
	table->sections = *sections;
	fde_section_init_eh(&table->eh_frame, sections);
	fde_section_init_debug(&table->debug_frame, sections);
	go_table_init(&table->go, sections);
	return table;
}

void unwind_table_destroy(struct unwind_table *table)
{
	if (!table)
		return;
	fde_section_deinit(&table->eh_frame);
	fde_section_deinit(&table->debug_frame);
	rule_map_deinit(&table->rules);
	rule_map_deinit(&table->traced_rules);
	rule_map_deinit(&table->prologue_rules);
	route_map_deinit(&table->routes);
	call_list_map_deinit(&table->calls);
	vector_deinit(&table->return_addresses);
	index_map_deinit(&table->taken_addresses);
	index_map_deinit(&table->starters);
	index_map_deinit(&table->chain_gaps);
	index_map_deinit(&table->chain_roots);
	vector_deinit(&table->rows);
	free(table);
}

bool table_find_fde(struct unwind_table *table, uint64_t address, struct fde *out)
{
	return fde_find(&table->eh_frame, address, out) ||
	       fde_find(&table->debug_frame, address, out);
}

bool unwind_table_function_range(struct unwind_table *table, uint64_t address, uint64_t *start,
				 uint64_t *end)
{
	struct go_function function;
	struct fde fde;
	struct extent extent;
	if (go_find_function(&table->go, address, &function))
		extent = function.extent;
	else if (table_find_fde(table, address, &fde))
		extent = fde.extent;
	else if (!exidx_extent(&table->sections, address, &extent))
		return false;
	*start = extent.start;
	*end = extent.end;
	return true;
}

/*
 * On arm64 the PLT pushes a pair of words, the second its link register, and jumps to the dynamic
 * loader. glibc's tables put the CFA below that pair, which would leave it on the caller's frame.
 */
static void include_pushed_pair(struct row *row)
{
	enum { PAIR = 16, SP = 31 };
	const struct place *link = &row->registers[row->return_register];
	if (link->kind != PLACE_AT_CFA || link->offset != PAIR / 2 || row->interrupted ||
	    row->cfa.kind != PLACE_IS_REGISTER || row->cfa.base != SP ||
	    row->cfa.offset > INT32_MAX - PAIR)
		return;
	row->cfa.offset += PAIR;
	for (struct place *place = row->registers; place < row->registers + REGISTER_COUNT; place++)
		if (place->kind == PLACE_AT_CFA && place->offset >= INT32_MIN + PAIR)
			place->offset -= PAIR;
}

enum rule_kind table_dwarf_row(struct unwind_table *table, uint64_t address, struct row *out)
{
	struct fde fde;
	if (!table_find_fde(table, address, &fde))
		return RULE_NONE;
	/* Assembly tends to say what holds on entry only after its landing pad. */
	if (address == fde.extent.start && code_is_landing_pad(&table->sections, address))
		address += 4;
	if (!cfi_row(&fde, address, out))
		return RULE_DAMAGED;
	if (table->sections.arch == ARCH_ARM64)
		include_pushed_pair(out);
	return out->registers[out->return_register].kind == PLACE_UNDEFINED ? RULE_ROOT : RULE_ROW;
}

/* The dynamic loader's entry point has no table, and nor has any on ARM. */
bool table_is_entry_code(struct unwind_table *table, uint64_t address)
{
	const struct unwind_sections *sections = &table->sections;
	uint64_t start = code_address(sections->arch, sections->entry);
	if (!start || address - start >= MAX_ENTRY_SIZE)
		return false;
	if (!table->entry_end)
		table->entry_end = trace_entry_end(sections, MAX_ENTRY_SIZE);
	return address < table->entry_end;
}

/* Both threads run the few instructions between clone(2) and the test of its result. */
static bool is_clone_tail(struct unwind_table *table, uint64_t address)
{
	enum arch arch = table->sections.arch;
	const struct unwind_bytes *code = code_segment(&table->sections, address);
	bool after_system_call = false;
	for (unsigned int back = 0; back <= 8; back++)
		after_system_call |= code_follows_system_call(arch, code, address - back);
	struct row row;
	for (unsigned int ahead = 4; after_system_call && ahead <= CLONE_TAIL_SIZE; ahead += 4)
		if (table_dwarf_row(table, address + ahead, &row) == RULE_ROOT)
			return true;
	return false;
}

/* Where glibc's tables are known not to describe an innermost frame. */
static bool table_errs_at(struct unwind_table *table, uint64_t pc, enum rule_kind kind)
{
	/*
	 * It keeps small functions at the end of _start, whose table says that nothing called it.
	 */
	struct fde fde;
	if (kind == RULE_ROOT)
		return table_find_fde(table, pc, &fde) &&
		       fde.extent.start == table->sections.entry &&
		       fde.extent.end - fde.extent.start <= GLIBC_START_SIZE &&
		       !table_is_entry_code(table, pc);
	/* On ARM, its lazy resolver does not say that it has popped its frame before `bx ip`. */
	return kind == RULE_ROW && table->sections.arch == ARCH_ARM &&
	       code_matches(code_segment(&table->sections, pc), code_address(ARCH_ARM, pc),
			    "\x1c\xff\x2f\xe1", 4);
}

/* Asks each source in turn, the most exact first. */
static enum rule_kind find_row(struct unwind_table *table, uint64_t pc, bool is_return,
			       struct row *row, uint8_t *flags)
{
	const struct unwind_sections *sections = &table->sections;
	uint64_t address = code_address(sections->arch, pc) - is_return;
	enum rule_kind kind = go_row(&table->go, address, is_return, row, flags);
	if (kind != RULE_NONE)
		return kind;
	kind = table_dwarf_row(table, address, row);
	if (kind != RULE_NONE && (is_return || !table_errs_at(table, pc, kind)))
		return kind;
	if (is_return) {
		kind = exidx_row(sections, address, row);
		if (kind != RULE_NONE)
			return kind;
	}
	if (table_is_entry_code(table, address))
		return RULE_ROOT;
	*flags |= RULE_INFERRED;
	if (trace_to_return(sections, pc, is_return, row))
		return RULE_ROW;
	kind = exidx_row(sections, address, row);
	return kind == RULE_NONE && prologue_row(table, pc, is_return, row) ? RULE_ROW : kind;
}

static bool compact_row(const struct row *row, enum arch arch, struct rule *rule)
{
	const struct arch_info *info = arch_info(arch);
	const struct place *return_place = &row->registers[row->return_register];
	if (row->cfa.kind != PLACE_IS_REGISTER || row->cfa.base >= REGISTER_COUNT ||
	    row->interrupted || row->return_register != abi_of(arch).return_register ||
	    return_place->kind != PLACE_AT_CFA ||
	    row->registers[info->stack_pointer].kind != PLACE_SAME)
		return false;

	int64_t low = INT32_MAX, high = INT32_MIN;
	uint32_t saved = 0;
	for (unsigned int number = 0; number < REGISTER_COUNT; number++) {
		const struct place *place = &row->registers[number];
		if (place->kind == PLACE_SAME)
			continue;
		if (place->kind != PLACE_AT_CFA || place->offset % info->word_size)
			return false;
		low = MIN(low, place->offset);
		high = MAX(high, place->offset);
		saved |= 1U << number;
	}
	saved &= ~(1U << row->return_register);
	int64_t words = (high - low) / info->word_size + 1;
	if (words > UINT8_MAX || __builtin_popcount(saved) > RULE_MAX_SAVED)
		return false;

	rule->kind = RULE_COMPACT;
	rule->cfa_register = row->cfa.base;
	rule->cfa_offset = row->cfa.offset;
	rule->block_offset = (int32_t)low;
	rule->block_words = words;
	rule->saved = saved;
	rule->return_word = (return_place->offset - low) / info->word_size;
	for (uint8_t *word = rule->saved_words; saved; saved &= saved - 1)
		*word++ = (row->registers[__builtin_ctz(saved)].offset - low) / info->word_size;
	return true;
}

void table_row(const struct unwind_table *table, const struct rule *rule, struct row *out)
{
	if (rule->kind == RULE_ROW) {
		*out = table->rows.items[rule->row];
		return;
	}
	int32_t size = arch_info(table->sections.arch)->word_size;
	*out = row_from_stack_pointer(table->sections.arch, rule->cfa_offset);
	out->cfa.base = rule->cfa_register;
	out->registers[out->return_register] =
		(struct place){ PLACE_AT_CFA, 0, rule->block_offset + rule->return_word * size };
	const uint8_t *word = rule->saved_words;
	for (uint32_t saved = rule->saved; saved; saved &= saved - 1)
		out->registers[__builtin_ctz(saved)] =
			(struct place){ PLACE_AT_CFA, 0, rule->block_offset + *word++ * size };
}

static bool places_equal(const struct place *a, const struct place *b)
{
	return a->kind == b->kind && a->base == b->base && a->offset == b->offset &&
	       a->expression == b->expression;
}

static bool rows_equal(const struct row *a, const struct row *b)
{
	for (size_t number = 0; number < REGISTER_COUNT; number++)
		if (!places_equal(&a->registers[number], &b->registers[number]))
			return false;
	return places_equal(&a->cfa, &b->cfa) && a->return_register == b->return_register &&
	       a->interrupted == b->interrupted;
}

/* Rows are large, and the few that are not compact recur: a PLT's, or a leaf function's on ARM. */
static uint32_t keep_row(struct unwind_table *table, const struct row *row)
{
	size_t count = table->rows.count;
	for (size_t back = 1; back <= MIN(count, 64); back++)
		if (rows_equal(&table->rows.items[count - back], row))
			return count - back;
	vector_push(&table->rows, *row);
	return count;
}

static void store_row(struct unwind_table *table, const struct row *row, struct rule *rule)
{
	if (compact_row(row, table->sections.arch, rule))
		return;
	rule->kind = RULE_ROW;
	rule->row = keep_row(table, row);
}

static struct rule make_rule(struct unwind_table *table, uint64_t address, bool is_return)
{
	enum arch arch = table->sections.arch;
	const struct unwind_bytes *code = code_segment(&table->sections, address);
	struct rule rule = { 0 };
	struct fde fde;
	if (code_recognize(arch, code, address, is_return, &rule)) {
		/* Just past a trampoline, a thread is in the kernel or in the next function. */
		struct rule at_start;
		if (code_recognize(arch, code, address, true, &at_start) ||
		    !table_find_fde(table, address, &fde) || fde.extent.start != address)
			return rule;
		rule = (struct rule){ .flags = RULE_INFERRED };
	}

	struct row row;
	rule.kind = find_row(table, address, is_return, &row, &rule.flags);
	if (rule.kind == RULE_ROW)
		store_row(table, &row, &rule);
	uint64_t target;
	if (is_return && code_follows_call(arch, code, address, &target))
		rule.flags |= RULE_AFTER_CALL;
	else if (is_return && table_find_fde(table, address, &fde) && fde.extent.start == address)
		rule.flags |= RULE_AT_ENTRY;
	if (!is_return && is_clone_tail(table, address))
		rule.flags |= RULE_MAY_BE_CHILD;
	return rule;
}

const struct rule *table_add_rule(struct unwind_table *table, uint64_t address, bool is_return)
{
	struct rule *rule = rule_map_insert(&table->rules, rule_key(address, is_return), NULL);
	*rule = make_rule(table, address, is_return);
	return rule;
}

const struct rule *table_traced_rule(struct unwind_table *table, uint64_t address)
{
	bool added;
	struct rule *rule = rule_map_insert(&table->traced_rules, address, &added);
	struct row row;
	if (added && trace_to_return(&table->sections, address, false, &row))
		store_row(table, &row, rule);
	return rule;
}

const struct rule *table_prologue_rule(struct unwind_table *table, uint64_t address, bool is_return)
{
	bool added;
	struct rule *rule =
		rule_map_insert(&table->prologue_rules, rule_key(address, is_return), &added);
	struct row row;
	if (added && prologue_row(table, address, is_return, &row))
		store_row(table, &row, rule);
	return rule;
}

uint64_t table_entry_of(struct unwind_table *table, uint64_t pc, bool is_return)
{
	const struct arch_info *info = arch_info(table->sections.arch);
	uint64_t address = code_address(table->sections.arch, pc), start, end;
	if (!unwind_table_function_range(table, address - is_return, &start, &end))
		return 0;
	/* A function's cold part has a table of its own, which begins with a frame in place. */
	struct row row;
	int32_t pushed = info->link_register == REGISTER_NONE ? info->word_size : 0;
	if (table_dwarf_row(table, start, &row) == RULE_ROW &&
	    (row.cfa.kind != PLACE_IS_REGISTER || row.cfa.base != info->stack_pointer ||
	     row.cfa.offset != pushed))
		return 0;
	return start + (pc - address);
}

struct known_route table_route(struct unwind_table *table, uint64_t entry, uint64_t goal,
			       bool is_return)
{
	bool added;
	struct known_route *known = route_map_insert(
		&table->routes, (struct route_key){ entry, rule_key(goal, is_return) }, &added);
	if (!added)
		return *known;
	AUTO(route_deinit) struct route route;
	route_find(table, entry, goal, is_return, &route);
	*known = (struct known_route){ LINK_SEEN, route.depth, route.slack };
	if (route.has_row)
		store_row(table, &route.row, &known->rule);
	/* A switch or an exception may lead to a cold part, where no path that can be followed
	 * does. */
	struct fde fde;
	if (!route.reached) {
		bool is_cold = goal && table_find_fde(table, goal - is_return, &fde) &&
			       !table_entry_of(table, goal, is_return);
		known->link = route.may_lead_elsewhere || is_cold ? LINK_POSSIBLE : LINK_NONE;
	}
	return *known;
}

enum link table_link(struct unwind_table *table, uint64_t entry, uint64_t goal, bool is_return)
{
	uint64_t start, end;
	if (unwind_table_function_range(table, code_address(table->sections.arch, entry), &start,
					&end) &&
	    code_address(table->sections.arch, goal) - is_return - start < end - start)
		return LINK_SEEN;
	return table_route(table, entry, goal, is_return).link;
}

struct call_list table_calls(struct unwind_table *table, uint64_t entry)
{
	bool added;
	struct call_list *list = call_list_map_insert(&table->calls, entry, &added);
	if (!added)
		return *list;
	AUTO(route_deinit) struct route route;
	route_find(table, entry, 0, false, &route);
	*list = (struct call_list){ table->return_addresses.count, route.return_addresses.count,
				    !route.may_lead_elsewhere };
	vector_for_each(address, &route.return_addresses)
		vector_push(&table->return_addresses, *address);
	return *list;
}

bool table_address_is_taken(struct unwind_table *table, uint64_t entry)
{
	bool added;
	uint32_t *taken = index_map_insert(&table->taken_addresses, entry, &added);
	if (added)
		*taken = code_may_take_address(&table->sections, entry);
	return *taken;
}
