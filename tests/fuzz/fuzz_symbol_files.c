/* The files that name code without a binary: a perf map, a jitdump, and kallsyms. */
#include "fuzz.h"
#include "symbol/jit.h"
#include "symbol/kallsyms.h"

static void read_as_jit(enum jit_format format, const uint8_t *data, size_t size)
{
	AUTO(jit_table_release) struct jit_table *table =
		jit_table_create(format, fuzz_file(data, size), "input", NULL);
	jit_table_read(table, 1, 1, false);
	jit_table_read(table, 2, 2, true);
	for (uint64_t address = 1; address; address *= 2) {
		const struct jit_code *code = jit_table_find(table, address, 1);
		if (code)
			jit_table_describe(table, code, address);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_as_jit(JIT_PERF_MAP, data, size);
	read_as_jit(JIT_DUMP, data, size);
	AUTO(kallsyms_release) struct kallsyms *kallsyms =
		kallsyms_parse((const char *)data, size, "input", NULL);
	struct kernel_symbol symbol;
	for (uint64_t address = 1; address; address *= 2)
		kallsyms_resolve(kallsyms, address, &symbol);
	return 0;
}
