/* An ELF file's names: its symbols, its PLT, Go's line table, and DWARF. */
#include "base/folder.h"
#include "fuzz.h"
#include "symbol/symbolizer.h"

#define LOOKUPS 48

static void look_up(struct symbolizer *symbolizer, uint64_t address)
{
	struct resolved_code code;
	if (symbolizer_resolve(symbolizer, address, RESOLVE_LINES, &code)) {
		if (!code.level_count)
			abort();
		/* Every string must end within memory that is still ours. */
		AUTO(vector_deinit) struct buffer text = { 0 };
		for (size_t i = 0; i < code.level_count; i++) {
			buffer_append_text(&text, code.levels[i].name);
			buffer_append_text(&text, code.levels[i].file);
			buffer_append_text(&text, code.levels[i].declared_file);
		}
	}
	const char *name;
	uint64_t offset;
	symbolizer_resolve_data(symbolizer, address, &name, &offset);
}

void fuzz_binary(const uint8_t *data, size_t size)
{
	AUTO(binary_release) struct binary *binary = NULL;
	if (error_discard(binary_open_memory(data, size, "input", &binary)))
		return;
	/* Its root is empty, unless it also serves as its own package of split DWARF. */
	AUTO(private_folder_deinit) struct private_folder root = { 0 };
	AUTO(fd_close) int fd = -1;
	struct binary_bytes index;
	if (!binary_section(binary, ".debug_cu_index", &index))
		fd = fuzz_file("", 0);
	else if (error_discard(private_folder_init(&root)				   ?:
				       folder_create_file(root.fd, "input.dwp", 0600, &fd) ?:
				       fd_write_all(fd, data, size)))
		abort();
	AUTO(symbolizer_release) struct symbolizer *symbolizer = symbolizer_create(
		binary,
		&(struct debug_search){ .path = "/input", .root_fd = root.path ? root.fd : fd });
	symbolizer_status(symbolizer);
	uint64_t address, state = 0;
	symbolizer_find(symbolizer, "main", &address);
	for (size_t i = 0; i < LOOKUPS && binary->segments.count; i++) {
		const struct binary_segment *segment =
			&binary->segments.items[i % binary->segments.count];
		for (int n = segment->executable ? 3 : 1; n--;)
			look_up(symbolizer, segment->address + fuzz_random(&state) %
								       (segment->memory_size ?: 1));
	}
}
