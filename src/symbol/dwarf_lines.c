#include "symbol/dwarf_lines.h"

#include <dwarf.h>
#include <inttypes.h>

#include "base/search.h"
#include "base/text.h"

/* As a row's file: no code follows. */
#define END_OF_SEQUENCE UINT32_MAX

/* libdw leaves a path relative where the line table does. */
const char *unit_file_path(Dwarf_Die *root, const char *name, struct string_table *strings)
{
	if (!name || text_equal(name, "???"))
		return "";
	const char *folder = name[0] == '/' ? NULL : die_string(root, DW_AT_comp_dir);
	if (!folder || (text_starts_with(name, folder) && name[strlen(folder)] == '/'))
		return string_keep(strings, name);
	AUTO(mem_free) char *joined = string_format("%s/%s", folder, name);
	return string_keep(strings, joined);
}

static struct line_row convert_row(Dwarf_Line *line)
{
	Dwarf_Addr address = 0;
	Dwarf_Files *files;
	size_t file;
	int number = 0;
	bool ends = false;
	dwarf_lineaddr(line, &address);
	dwarf_lineno(line, &number);
	dwarf_lineendsequence(line, &ends);
	if (ends || dwarf_line_file(line, &files, &file))
		return (struct line_row){ address, END_OF_SEQUENCE };
	return (struct line_row){ address, (uint32_t)file, (uint32_t)number };
}

static void add_row(struct line_table *table, struct line_row row)
{
	if (!table->has_every_row && table->rows.count) {
		table->rows.count -= vector_last(&table->rows)->address == row.address;
		if (table->rows.count && vector_last(&table->rows)->file == row.file &&
		    vector_last(&table->rows)->line == row.line)
			return;
	}
	vector_push(&table->rows, row);
}

static bool copy_table(struct line_table *table, Dwarf_Die *root, struct string_table *strings)
{
	Dwarf_Lines *lines;
	Dwarf_Files *files;
	size_t line_count, file_count;
	if (dwarf_getsrclines(root, &lines, &line_count) ||
	    dwarf_getsrcfiles(root, &files, &file_count))
		return false;
	for (size_t i = 0; i < file_count; i++)
		vector_push(&table->files,
			    unit_file_path(root, dwarf_filesrc(files, i, NULL, NULL), strings));
	for (size_t i = 0; i < line_count; i++)
		add_row(table, convert_row(dwarf_onesrcline(lines, i)));
	return true;
}

struct error *line_table_read(struct line_table *table, const struct binary *binary,
			      const struct dwarf_file *file, Dwarf_Die *root, bool every_row,
			      struct string_table *strings)
{
	line_table_deinit(table);
	table->has_every_row = every_row;
	if (!dwarf_hasattr(root, DW_AT_stmt_list))
		return NULL;
	uint64_t offset = die_number(root, DW_AT_stmt_list, 0);
	TRY(dwarf_section_need(binary, DWARF_LINE, offset));

	/* libdw gets a file that begins with this unit, and that we can close at once. */
	struct dwarf_sections sections = file->sections;
	Dwarf_Off header_size = dwarf_cuoffset(root), start = dwarf_dieoffset(root) - header_size;
	sections.of[DWARF_INFO].data += start;
	sections.of[DWARF_INFO].size -= (size_t)start;
	AUTO(dwarf_file_deinit) struct dwarf_file alone = { 0 };
	TRY(dwarf_file_init(&alone, binary, &sections));
	dwarf_setalt(alone.dwarf, dwarf_getalt(file->dwarf));
	Dwarf_Die own_root;
	if (!dwarf_offdie(alone.dwarf, header_size, &own_root) ||
	    !copy_table(table, &own_root, strings))
		return error_create("%s: byte %" PRIu64 " of .debug_line: %s", binary->name, offset,
				    dwarf_errmsg(-1));
	return NULL;
}

void line_table_deinit(struct line_table *table)
{
	vector_deinit(&table->rows);
	vector_deinit(&table->files);
}

const struct line_row *line_table_find(const struct line_table *table, uint64_t address)
{
	const struct line_row *rows = table->rows.items;
	size_t count = COUNT_LEADING(i, table->rows.count, rows[i].address <= address);
	return count && rows[count - 1].file != END_OF_SEQUENCE ? &rows[count - 1] : NULL;
}

const char *line_table_file(const struct line_table *table, uint64_t number)
{
	return number < table->files.count ? table->files.items[number] : "";
}
