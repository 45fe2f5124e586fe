#include "run/probes/modules.h"

#include "capture/procfs.h"
#include "record/live_object.h"
#include "symbol/open.h"

static void add_module(void *context, const struct raw_map *map)
{
	if (map->path[0] == '/' && map->inode)
		vector_push(
			(struct modules *)context,
			{ .map = { map->start, map->size, map->file_offset, string_copy(map->path),
				   map->build_id, map->device, map->inode } });
}

void modules_list(uint32_t pid, struct modules *out)
{
	procfs_read_maps(pid, add_module, out);
	vector_for_each(module, out)
		module->pid = pid;
}

void modules_deinit(struct modules *modules)
{
	vector_for_each(module, modules) {
		function_index_destroy(module->functions);
		fde_section_deinit(&module->eh_frame);
		binary_destroy(module->binary);
		free((char *)module->map.path);
	}
	vector_deinit(modules);
}

static struct unwind_bytes section_of(const struct binary *binary, const char *name)
{
	struct binary_bytes bytes;
	if (!binary_section(binary, name, &bytes))
		return (struct unwind_bytes){ 0 };
	return (struct unwind_bytes){ bytes.data, bytes.size, bytes.address };
}

bool module_open(struct module *module)
{
	const struct raw_map *map = &module->map;
	if (module->is_opened)
		return module->code.arch == ARCH_HOST;
	module->is_opened = true;
	if (error_discard(live_object_open(module->pid, map, &module->binary)))
		return false;
	vector_for_each(segment, &module->binary->segments) {
		if (!segment->executable || !segment->data ||
		    segment->file_offset >= map->file_offset + map->size ||
		    segment->file_offset + segment->file_size <= map->file_offset)
			continue;
		module->code.arch = module->binary->arch;
		module->code.code[0] =
			(struct unwind_bytes){ segment->data, (size_t)segment->file_size,
					       segment->address };
		module->bias =
			map->start - map->file_offset + segment->file_offset - segment->address;
	}
	return module->code.arch == ARCH_HOST;
}

struct function_index *module_functions(struct module *module)
{
	if (module->functions)
		return module->functions;
	module->code.eh_frame = section_of(module->binary, ".eh_frame");
	module->code.eh_frame_hdr = section_of(module->binary, ".eh_frame_hdr");
	fde_section_init_eh(&module->eh_frame, &module->code);
	AUTO(fd_close) int root_fd = -1;
	error_discard(open_process_root((pid_t)module->pid, &root_fd));
	const struct debug_search search = { .path = module->map.path, .root_fd = root_fd };
	return module->functions = function_index_create(module->binary, &search);
}

bool module_place(const struct module *module, uint64_t address, uint32_t cookie,
		  struct probe_place *out)
{
	const struct raw_map *map = &module->map;
	uint64_t into = address + module->bias - map->start;
	*out = (struct probe_place){ map->start + into, map->start, map->start + map->size,
				     map->file_offset + into, cookie };
	return into < map->size;
}

static bool find_function(void *context, uint64_t address, struct extent *out)
{
	struct module *module = context;
	if (function_index_bounds(module->functions, address, &out->start, &out->end))
		return true;
	struct fde fde;
	if (!fde_find(&module->eh_frame, address, &fde))
		return false;
	*out = fde.extent;
	return true;
}

struct exit_search module_exit_search(struct module *module, uint64_t address)
{
	struct function_index *functions = module_functions(module);
	return (struct exit_search){ &module->code, function_index_is_go(functions, address),
				     find_function, module };
}
