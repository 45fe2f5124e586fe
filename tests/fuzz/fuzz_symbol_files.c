/* The files that name code without a binary: a perf map, a jitdump, and kallsyms. */
#include "base/cursor.h"
#include "fuzz.h"
#include "symbol/jit.h"
#include "symbol/kallsyms.h"

#define SEARCHED_SIZE 256

static void read_as_jit(enum jit_format format, const uint8_t *data, size_t size)
{
	AUTO(jit_table_release) struct jit_table *table =
		jit_table_create(format, fuzz_file(data, size), "input", NULL);
	jit_table_read(table, 1, 1, false);
	jit_table_read(table, 2, 2, true);
	jit_table_lags(table);
	/* A jitdump holds its addresses as they are; a map's are found only if they are round. */
	for (size_t at = 0; at < MIN(size, SEARCHED_SIZE); at++) {
		struct cursor c = cursor_over(data + at, size - at);
		uint64_t address = at < 64 ? UINT64_C(1) << at : cursor_u64(&c);
		const struct jit_code *code = jit_table_find(table, address, at % 3);
		if (code)
			jit_table_describe(table, code, address);
	}
}

void fuzz_symbol_files(const uint8_t *data, size_t size)
{
	read_as_jit(JIT_PERF_MAP, data, size);
	read_as_jit(JIT_DUMP, data, size);
	AUTO(kallsyms_release) struct kallsyms *kallsyms =
		kallsyms_parse((const char *)data, size, "input", NULL);
	struct kernel_symbol symbol;
	for (uint64_t address = 1; address; address *= 2) {
		kallsyms_resolve(kallsyms, address, &symbol);
		kallsyms_resolve_data(kallsyms, address, &symbol);
	}
	AUTO(mem_free) char *text = string_copy_n((const char *)data, size);
	AUTO(string_table_deinit) struct string_table strings = { 0 };
	kernel_symbol_parse(text, 0x1000, &strings, &symbol);
	uint64_t start;
	if (kallsyms_find(kallsyms, "_text", &start))
		kallsyms_move_kernel(kallsyms, -start);
}
