/* The layout is that of pcHeader, functab and _func in Go's package runtime. */
#include "unwind/golang.h"

#include "base/search.h"
#include "base/text.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define FLAG_WRITES_SP 2
#define MAX_FRAME_SIZE (1 << 30)

void go_table_init(struct go_table *table, const struct unwind_sections *sections)
{
	*table = (struct go_table){ .bytes = sections->gopclntab, .arch = sections->arch };
	struct cursor c = cursor_over(table->bytes.data, table->bytes.size);
	uint32_t magic = cursor_u32(&c);
	cursor_u16(&c);
	table->instruction_size = cursor_u8(&c);
	uint8_t word_size = cursor_u8(&c);
	if ((magic != MAGIC_1_16 && magic != MAGIC_1_18 && magic != MAGIC_1_20) ||
	    word_size != arch_info(table->arch)->word_size)
		return;

	uint64_t count = cursor_word(&c, word_size);
	cursor_word(&c, word_size); /* the number of files */
	table->field_size = magic == MAGIC_1_16 ? word_size : 4;
	table->has_start_lines = magic == MAGIC_1_20;
	if (magic != MAGIC_1_16)
		table->text_address = cursor_word(&c, word_size);
	table->text_address = sections->go_text_address ?: table->text_address;
	table->names_offset = cursor_word(&c, word_size);
	cursor_take(&c, 2 * word_size); /* compilation units and files */
	table->values_offset = cursor_word(&c, word_size);
	table->functions_offset = cursor_word(&c, word_size);
	cursor_seek(&c, table->functions_offset);
	/* An address that only a dynamic relocation supplies reads as 0. DWARF serves then. */
	if (cursor_take_array(&c, count, 2 * table->field_size) &&
	    (table->text_address || magic == MAGIC_1_16))
		table->function_count = count;
}

static struct cursor cursor_within(const struct go_table *table, uint64_t offset)
{
	return cursor_at(&table->bytes, table->bytes.address + offset);
}

/* The list holds an address and an offset for each function, and then the end of the last. */
static uint64_t function_field(const struct go_table *table, uint64_t index)
{
	struct cursor c = cursor_within(table, table->functions_offset + index * table->field_size);
	return cursor_word(&c, table->field_size);
}

static uint64_t function_start(const struct go_table *table, uint64_t index)
{
	return table->text_address + function_field(table, 2 * index);
}

bool go_find_function(const struct go_table *table, uint64_t address, struct go_function *out)
{
	size_t after = COUNT_LEADING(i, (size_t)table->function_count,
				     function_start(table, i) <= address);
	if (!after || address >= function_start(table, after))
		return false;
	out->extent =
		(struct extent){ function_start(table, after - 1), function_start(table, after) };

	struct cursor c = cursor_within(table, table->functions_offset +
						       function_field(table, 2 * after - 1));
	cursor_take(&c, table->field_size);
	struct cursor name = cursor_within(table, table->names_offset + cursor_u32(&c));
	cursor_take(&c, 8); /* the size of the arguments, and deferreturn */
	out->stack_deltas_offset = cursor_u32(&c);
	/* files, lines, the count of other tables, the unit, the first line, and an id */
	cursor_take(&c, table->has_start_lines ? 21 : 17);
	out->writes_stack_pointer = cursor_u8(&c) & FLAG_WRITES_SP;
	out->name = cursor_string(&name);
	return !c.failed;
}

/* How far the stack pointer is below its value at entry, or -1. */
static int64_t stack_delta(const struct go_table *table, const struct go_function *function,
			   uint64_t address)
{
	struct cursor c =
		cursor_within(table, table->values_offset + function->stack_deltas_offset);
	int64_t delta = -1;
	for (uint64_t end = function->extent.start; end <= address;) {
		uint32_t zigzag = cursor_uleb(&c);
		if (c.failed || (!zigzag && end != function->extent.start))
			return -1;
		delta += (int32_t)(-(zigzag & 1) ^ zigzag >> 1);
		end += cursor_uleb(&c) * table->instruction_size;
	}
	return delta < MAX_FRAME_SIZE ? delta : -1;
}

enum role {
	ROLE_PLAIN,
	ROLE_ROOT, /* of a goroutine or a thread; or the scheduler, which has left the goroutine */
	ROLE_SWITCH,
	ROLE_INJECTED, /* a signal handler made it look as if it had been called */
};

static enum role role_of(const struct go_function *function)
{
	static const struct {
		const char *name;
		enum role role;
	} roles[] = {
		{ "runtime.goexit", ROLE_ROOT },	   { "runtime.mstart", ROLE_ROOT },
		{ "runtime.rt0_go", ROLE_ROOT },	   { "runtime.mcall", ROLE_ROOT },
		{ "runtime.morestack", ROLE_ROOT },	   { "gogo", ROLE_ROOT },
		{ "runtime.systemstack", ROLE_SWITCH },	   { "runtime.asmcgocall", ROLE_SWITCH },
		{ "runtime.cgocallback", ROLE_PLAIN }, /* it forges its caller's frame */
		{ "runtime.asyncPreempt", ROLE_INJECTED }, { "runtime.sigpanic", ROLE_INJECTED },
	};
	for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
		if (text_equal(function->name, roles[i].name))
			return roles[i].role;
	return function->writes_stack_pointer ? ROLE_SWITCH : ROLE_PLAIN;
}

static struct row row_for_delta(enum arch arch, int32_t delta, bool is_return)
{
	const struct arch_info *info = arch_info(arch);
	int32_t word = info->word_size;
	bool pushes_return = info->link_register == REGISTER_NONE;
	struct row row = row_from_stack_pointer(arch, delta + (pushes_return ? word : 0));
	if (pushes_return || delta)
		row.registers[row.return_register] =
			(struct place){ PLACE_AT_CFA, 0, pushes_return ? -word : -delta };
	/* The table does not say when the prologue saves it, but it has by the time of a call. */
	if (is_return && delta && word == 8)
		row.registers[info->frame_pointer] =
			(struct place){ PLACE_AT_CFA, 0, pushes_return ? -16 : -delta - 8 };
	return row;
}

static void undo_injection(enum arch arch, struct row *row)
{
	row->interrupted = true;
	if (arch_info(arch)->link_register == REGISTER_NONE)
		return;
	/* The handler also pushed the link register, keeping the stack aligned. */
	int32_t pushed = arch == ARCH_ARM64 ? 16 : 4;
	struct place *link = &row->registers[row->return_register];
	row->cfa.offset += pushed;
	for (size_t number = 0; number < REGISTER_COUNT; number++)
		row->registers[number].offset -= pushed;
	/* The pc then needs a column of its own, and borrows a scratch register's. */
	row->registers[0] = link->kind == PLACE_SAME ?
				    (struct place){ PLACE_IS_REGISTER, row->return_register } :
				    *link;
	*link = (struct place){ PLACE_AT_CFA, 0, -pushed };
	row->return_register = 0;
}

enum rule_kind go_row(const struct go_table *table, uint64_t address, bool is_return,
		      struct row *out, uint8_t *flags)
{
	struct go_function function;
	/* Up to Go 1.20, this return address is the very first of its function. */
	if (is_return && go_find_function(table, address + 1, &function) &&
	    text_equal(function.name, "runtime.systemstack_switch")) {
		address++;
		*flags |= RULE_GO_CALLBACK;
	}
	if (!go_find_function(table, address, &function) || !function.stack_deltas_offset)
		return RULE_NONE;
	enum role role = role_of(&function);
	if (role == ROLE_ROOT || (is_return && text_equal(function.name, "runtime.clone")))
		return RULE_ROOT;
	int64_t delta = stack_delta(table, &function, address);
	if (delta < 0)
		return RULE_DAMAGED;

	*out = row_for_delta(table->arch, (int32_t)delta, is_return);
	if (role == ROLE_SWITCH)
		*flags |= RULE_GO_SWITCH;
	if (role == ROLE_INJECTED)
		undo_injection(table->arch, out);
	return RULE_ROW;
}
