/* What a binary's tables say of a chain of frame pointers that the kernel has followed. */
#include "unwind/code.h"
#include "unwind/table.h"

#define MAX_STARTER_SIZE 4096

/* x86 code that ends its thread: mov $SYS_exit, and soon after, a system call. */
static bool exits_thread(enum arch arch, const struct unwind_bytes *code, struct extent extent)
{
	uint32_t number = arch == ARCH_X86_64 ? 60 : 1;
	struct cursor body = cursor_at(code, extent.start);
	size_t size = extent.end - extent.start;
	const uint8_t *bytes = cursor_take(&body, size);
	for (size_t at = 0; bytes && at + 5 < size; at++) {
		struct cursor operand = cursor_over(bytes + at + 1, 4);
		if (bytes[at] >> 3 != 0xb8 >> 3 || cursor_u32(&operand) != number)
			continue;
		uint64_t address = extent.start + at;
		for (uint64_t end = address + 7; end <= MIN(address + 32, extent.end); end++)
			if (code_follows_system_call(arch, code, end))
				return true;
	}
	return false;
}

/*
 * On x86, glibc keeps no frame pointer in the functions that call main() and a thread's function,
 * so chains stop there. They are the ones that go on to end the thread.
 */
static bool is_glibc_starter(struct unwind_table *table, struct extent function)
{
	enum arch arch = table->sections.arch;
	if ((arch != ARCH_X86_64 && arch != ARCH_X86) ||
	    function.end - function.start > MAX_STARTER_SIZE)
		return false;
	bool added;
	uint32_t *exits = index_map_insert(&table->starters, function.start, &added);
	if (added)
		*exits = exits_thread(arch, code_segment(&table->sections, function.start),
				      function);
	return *exits;
}

/* Chains in code without frame pointers end anywhere, so this must not make a rule for each. */
static bool ends_chains(struct unwind_table *table, uint64_t return_address)
{
	const struct unwind_sections *sections = &table->sections;
	uint64_t address = code_address(sections->arch, return_address) - 1;
	struct rule rule = { 0 };
	struct row row;
	struct fde fde;
	if (code_recognize(sections->arch, code_segment(sections, address), return_address, true,
			   &rule))
		return rule.kind == RULE_ROOT;
	if (go_row(&table->go, address, true, &row, &rule.flags) == RULE_ROOT)
		return true;
	if (!table_find_fde(table, address, &fde))
		return table_is_entry_code(table, address);
	return is_glibc_starter(table, fde.extent) ||
	       (fde.extent.end - fde.extent.start <= MAX_ENTRY_SIZE &&
		table_dwarf_row(table, address, &row) == RULE_ROOT);
}

bool unwind_table_is_root(struct unwind_table *table, uint64_t return_address)
{
	bool added;
	uint32_t *is_root = index_map_insert(&table->chain_roots, return_address, &added);
	if (added)
		*is_root = ends_chains(table, return_address);
	return *is_root;
}

static bool lacks_frame_record(struct unwind_table *table, uint64_t pc, bool is_return)
{
	const struct unwind_sections *sections = &table->sections;
	const struct arch_info *info = arch_info(sections->arch);
	uint64_t address = code_address(sections->arch, pc);
	struct rule rule = { 0 };
	struct row row;
	struct go_function function;
	/* The function that a signal interrupted has no return address in any record. */
	if (code_recognize(sections->arch, code_segment(sections, address), pc, is_return, &rule))
		return rule.kind == RULE_SIGNAL;
	/* Go keeps frame pointers, though its tables do not use them. */
	if (go_find_function(&table->go, address - is_return, &function))
		return go_row(&table->go, address - is_return, is_return, &row, &rule.flags) ==
			       RULE_ROW &&
		       row.cfa.offset <= info->word_size && !is_return;
	if (table_dwarf_row(table, address - is_return, &row) != RULE_ROW)
		return false;
	/* On ARM the CFA need not follow the frame pointer. */
	if (info->link_register != REGISTER_NONE)
		return row.registers[row.return_register].kind != PLACE_AT_CFA ||
		       row.registers[info->frame_pointer].kind != PLACE_AT_CFA;
	return row.cfa.kind == PLACE_IS_REGISTER && row.cfa.base != info->frame_pointer;
}

bool unwind_table_hides_caller(struct unwind_table *table, uint64_t address, bool is_return)
{
	bool added;
	uint32_t *hides =
		index_map_insert(&table->chain_gaps, rule_key(address, is_return), &added);
	if (added)
		*hides = lacks_frame_record(table, address, is_return);
	return *hides;
}
