#include "record/lookup.h"

#include <inttypes.h>

#include "base/file.h"
#include "symbol/debuginfod.h"
#include "symbol/kallsyms.h"
#include "symbol/open.h"

void lookup_deinit(struct lookup *lookup)
{
	map_for_each(symbolizer_map, entry, &lookup->symbolizers)
		symbolizer_destroy(entry->value);
	symbolizer_map_deinit(&lookup->symbolizers);
	debuginfod_destroy(lookup->debuginfod);
	string_table_deinit(&lookup->made_up_names);
	kallsyms_destroy(lookup->kallsyms);
	symbolizer_destroy(lookup->vmlinux_symbolizer);
	binary_destroy(lookup->vmlinux);
}

/* Takes `name`, and returns a copy that lasts. */
static const char *keep_name(struct lookup *lookup, char *name)
{
	uint32_t id = string_intern(&lookup->made_up_names, name);
	free(name);
	return string_text(&lookup->made_up_names, id);
}

static struct symbolizer *symbolizer_for(struct lookup *lookup, const struct binary *binary,
					 const char *path, int root_fd)
{
	if (!lookup->debuginfod)
		lookup->debuginfod = debuginfod_create(lookup->options->notifier);
	struct debug_search search = { .path = path,
				       .symfs = lookup->options->symfs,
				       .root_fd = root_fd,
				       .debuginfod = lookup->debuginfod,
				       .notifier = lookup->options->notifier };
	return symbolizer_create(binary, &search);
}

static struct symbolizer *symbolizer_of(struct lookup *lookup, const struct object *object)
{
	struct symbolizer **slot =
		symbolizer_map_insert(&lookup->symbolizers, (uintptr_t)object, NULL);
	if (!*slot)
		*slot = symbolizer_for(lookup, object->binary, object->path, object->root_fd);
	return *slot;
}

void lookup_forget(struct lookup *lookup, const struct object *object)
{
	symbolizer_destroy(*symbolizer_map_insert(&lookup->symbolizers, (uintptr_t)object, NULL));
	symbolizer_map_remove(&lookup->symbolizers, (uintptr_t)object);
}

static struct error *load_vmlinux(struct lookup *lookup, const char *path)
{
	AUTO(fd_close) int fd = -1;
	TRY(open_in_root(-1, path, &fd));
	TRY(binary_open(fd, path, &lookup->vmlinux));
	AUTO(symbolizer_release) struct symbolizer *symbolizer =
		symbolizer_for(lookup, lookup->vmlinux, path, -1);
	if (!lookup->kallsyms ||
	    !kallsyms_relocation(lookup->kallsyms, symbolizer, &lookup->kernel_slide))
		return error_create("%s does not match the kernel's symbols, and is not used",
				    path);
	lookup->vmlinux_symbolizer = TAKE(symbolizer);
	return NULL;
}

static const struct kallsyms *kernel_symbols(struct lookup *lookup)
{
	const struct recorder_options *options = lookup->options;
	if (lookup->kernel_loaded)
		return lookup->kallsyms;
	lookup->kernel_loaded = true;
	if (options->host->load_kallsyms)
		error_discard(
			options->host->load_kallsyms(options->host->context, &lookup->kallsyms));
	if (options->vmlinux)
		notify_error(options->notifier, load_vmlinux(lookup, options->vmlinux));
	return lookup->kallsyms;
}

static void answer_with_name(struct lookup *lookup, const char *name, uint64_t address,
			     uint64_t size, struct resolved_code *out)
{
	lookup->level = source_level_named(name);
	*out = (struct resolved_code){ address, size, &lookup->level, 1 };
}

static enum resolve_detail detail_wanted(const struct lookup *lookup)
{
	return lookup->options->no_lines ? RESOLVE_NAME : RESOLVE_LINES;
}

static bool find_kernel_symbol(struct lookup *lookup, uint64_t address, bool code,
			       struct kernel_symbol *out)
{
	const struct host *host = lookup->options->host;
	const char *text = !lookup->kernel_loaded && host->describe_kernel_address ?
				   host->describe_kernel_address(host->context, address) :
				   NULL;
	if (text)
		return kernel_symbol_parse(text, address, &lookup->made_up_names, out);
	const struct kallsyms *kallsyms = kernel_symbols(lookup);
	return kallsyms &&
	       (code ? kallsyms_resolve : kallsyms_resolve_data)(kallsyms, address, out);
}

static bool lookup_kernel_code(struct lookup *lookup, uint64_t address, struct resolved_code *out)
{
	if (lookup->options->vmlinux)
		kernel_symbols(lookup);
	if (lookup->vmlinux_symbolizer &&
	    symbolizer_resolve(lookup->vmlinux_symbolizer, address - lookup->kernel_slide,
			       detail_wanted(lookup), out)) {
		out->address += lookup->kernel_slide;
		return true;
	}
	struct kernel_symbol symbol;
	if (!find_kernel_symbol(lookup, address, true, &symbol))
		return false;
	answer_with_name(lookup, symbol.name, symbol.address, symbol.size, out);
	/* The kernel lists no source files, and an address would change with each boot. */
	lookup->level.origin = keep_name(lookup, string_format("%" PRIu64 " bytes", symbol.size));
	out->module = symbol.module;
	return true;
}

bool lookup_code(struct lookup *lookup, const struct object *object, uint64_t address,
		 struct resolved_code *out)
{
	if (!object->binary)
		return lookup_kernel_code(lookup, address, out);
	struct symbolizer *symbolizer = symbolizer_of(lookup, object);
	if (symbolizer_resolve(symbolizer, address, detail_wanted(lookup), out))
		return true;

	/* Stripped code mostly still has its unwind table, which says where each function lies. */
	uint64_t start, end;
	if (!unwind_table_function_range(object->unwind_table, address, &start, &end) &&
	    !symbolizer_find_bounds(symbolizer, address, &start, &end))
		return false;
	char *name = string_format("%s+0x%" PRIx64, path_base_name(object->path), start);
	answer_with_name(lookup, keep_name(lookup, name), start, end - start, out);
	out->is_place = true;
	return true;
}

const char *lookup_data(struct lookup *lookup, const struct object *object, uint64_t address)
{
	const char *name;
	uint64_t offset;
	if (object->binary) {
		if (!symbolizer_resolve_data(symbolizer_of(lookup, object), address, &name,
					     &offset))
			return NULL;
	} else {
		struct kernel_symbol symbol;
		if (!find_kernel_symbol(lookup, address, false, &symbol))
			return NULL;
		name = symbol.name;
		offset = address - symbol.address;
	}
	return offset ? keep_name(lookup, string_format("%s+0x%" PRIx64, name, offset)) : name;
}

struct symbolizer_status lookup_status(struct lookup *lookup, const struct object *object)
{
	return symbolizer_status(symbolizer_of(lookup, object));
}
