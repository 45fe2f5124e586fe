#include "record/object.h"

#include <errno.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/text.h"
#include "runtime/runtime.h"
#include "symbol/go_lines.h"
#include "symbol/symbolizer.h"

#define KERNEL_NAME "[kernel.kallsyms]"
#define DELETED_MARK " (deleted)"
/* A file that one process took with it may be within reach through the next that maps it. */
#define OPEN_ATTEMPTS 3

static struct object *object_create(struct objects *objects, enum object_kind kind,
				    const char *path, const char *name)
{
	struct profile_writer *writer = objects->options->writer;
	struct object *object = NEW(struct object);
	object->kind = object->row.kind = kind;
	object->root_fd = -1;
	object->row.path = profile_intern_string(writer, path);
	object->row.name = profile_intern_string(writer, name);
	object->path = string_copy(path);
	vector_push(&objects->all, object);
	return object;
}

static void object_destroy(struct object *object)
{
	if (object->runtime)
		(object->runtime->forget ?: free)(object->detected);
	unwind_table_destroy(object->unwind_table);
	symbolizer_destroy(object->debug_frame_source);
	binary_destroy(object->binary);
	fd_close(&object->root_fd);
	free(object->path);
	free(object);
}

void objects_init(struct objects *objects, const struct recorder_options *options)
{
	*objects = (struct objects){ .options = options };
	objects->unknown = object_create(objects, OBJECT_UNKNOWN, "[unknown]", "[unknown]");
	objects->kernel = object_create(objects, OBJECT_KERNEL, KERNEL_NAME, KERNEL_NAME);
	objects->unknown_kernel = object_create(objects, OBJECT_KERNEL, "[unknown]", "[unknown]");
	objects->guest = object_create(objects, OBJECT_KERNEL, "[guest]", "[guest]");
	/* Its lines come from an image that the user named. */
	objects->kernel->row.author = geteuid() + 1;
}

void objects_deinit(struct objects *objects)
{
	vector_for_each(object, &objects->all)
		object_destroy(*object);
	vector_deinit(&objects->all);
	string_table_deinit(&objects->identities);
	object_map_deinit(&objects->by_identity);
}

static enum object_kind kind_of(uint32_t pid, const char *path)
{
	static const char *const anonymous[] = {
		"//anon", "/anon_hugepage", "/dev/zero", "/memfd:",
		"/SYSV",  "[anon",	    "[heap]",	 "[stack"
	};
	if (pid == RAW_KERNEL_PID)
		return text_starts_with(path, "[kernel.kallsyms") ? OBJECT_KERNEL : OBJECT_MODULE;
	for (size_t i = 0; i < ARRAY_SIZE(anonymous); i++)
		if (text_starts_with(path, anonymous[i]))
			return OBJECT_JIT;
	if (!*path)
		return OBJECT_JIT;
	return *path == '[' ? OBJECT_VDSO : OBJECT_FILE;
}

bool object_is_anonymous(const struct raw_map *map)
{
	return kind_of(0, map->path) == OBJECT_JIT && !map->build_id.size;
}

/* "/lib/modules/.../snd-pcm.ko.xz" is the module that the kernel calls "[snd_pcm]". */
static struct object *module_create(struct objects *objects, const char *path)
{
	const char *base = path_base_name(path), *suffix = strstr(base, ".ko");
	AUTO(mem_free) char *name =
		suffix ? string_format("[%.*s]", (int)(suffix - base), base) : string_copy(base);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return object_create(objects, OBJECT_MODULE, path, name);
}

/* NULL if it cannot be opened, or is not ELF. */
static struct binary *open_binary(const struct objects *objects, uint32_t pid,
				  const struct raw_map *map, bool *is_not_elf)
{
	const struct host *host = objects->options->host;
	struct binary *binary = NULL;
	AUTO(error_release) struct error *err =
		host->open_object ? host->open_object(host->context, pid, map, &binary) : NULL;
	*is_not_elf = err && err->errnum == ENOEXEC;
	return binary;
}

static void detect_runtime(struct object *object)
{
	for (const struct runtime *const *each = runtimes; *each && !object->detected; each++) {
		object->detected = (*each)->detect(object->binary);
		object->runtime = object->detected ? *each : NULL;
	}
	object->row.flags |= object->runtime && object->runtime->read_stack ? OBJECT_RUNTIME : 0;
}

/* Takes `binary`, which may be NULL. */
static struct object *file_create(struct objects *objects, uint32_t pid, const struct raw_map *map,
				  struct binary *binary)
{
	size_t length = strlen(map->path);
	if (text_ends_with(map->path, DELETED_MARK))
		length -= strlen(DELETED_MARK);
	AUTO(mem_free) char *path = string_copy_n(map->path, length);
	struct object *object = object_create(objects, *path == '[' ? OBJECT_VDSO : OBJECT_FILE,
					      path, path_base_name(path));
	const struct build_id *id = binary ? &binary->build_id : &map->build_id;
	object->row.build_id =
		profile_intern_string(objects->options->writer, build_id_format(id).text);
	object->binary = binary;
	if (!binary) {
		object->failed_opens = 1;
		object->row.flags = OBJECT_UNREADABLE;
		return object;
	}
	object->row.arch = binary->arch;
	object->row.file_size = binary->file_size;
	object->row.modified_ns = binary->modified_ns;
	object->row.author = binary->author + 1;
	object->row.flags = binary->is_executable ? OBJECT_MAIN : 0;
	const struct host *host = objects->options->host;
	if (host->open_root)
		object->root_fd = host->open_root(host->context, pid);
	if (host->read_memory)
		detect_runtime(object);
	return object;
}

static bool is_settled(const struct object *object)
{
	if (object->binary)
		return !binary_was_overwritten(object->binary);
	return !object->failed_opens || object->failed_opens >= OPEN_ATTEMPTS;
}

/* /proc knows a file by its inode and perf events by its build id, so it may be met twice. */
static struct object *find_twin(const struct objects *objects, const char *path,
				const struct binary *binary)
{
	vector_for_each(slot, &objects->all) {
		const struct binary *other = (*slot)->binary;
		if (other && other->build_id.size &&
		    build_id_equal(&other->build_id, &binary->build_id) &&
		    other->file_size == binary->file_size && text_equal((*slot)->path, path) &&
		    is_settled(*slot))
			return *slot;
	}
	return NULL;
}

/* The object for a mapping: a new one, or `known` if that is still the best there is. */
static struct object *object_for(struct objects *objects, uint32_t pid, const struct raw_map *map,
				 struct object *known)
{
	enum object_kind kind = kind_of(pid, map->path);
	if (kind == OBJECT_MODULE)
		return module_create(objects, map->path);

	/* A program may run from a memfd, as a JIT's code may. */
	bool may_be_elf = kind != OBJECT_JIT || text_starts_with(map->path, "/memfd:");
	bool is_not_elf = false;
	struct binary *binary = may_be_elf ? open_binary(objects, pid, map, &is_not_elf) : NULL;
	if (!binary && object_is_anonymous(map))
		return object_create(objects, OBJECT_JIT, "[JIT]", "[JIT]");
	struct object *twin = binary ? find_twin(objects, map->path, binary) : NULL;
	if (twin) {
		binary_destroy(binary);
		return twin;
	}
	if (is_not_elf) {
		/* It holds generated code, or is in another system's format: nothing is amiss. */
		struct object *object = file_create(objects, pid, map, NULL);
		object->failed_opens = object->row.flags = 0;
		return object;
	}
	if (binary || !known || known->binary)
		return file_create(objects, pid, map, binary);
	known->failed_opens++;
	return known;
}

/* What makes two mappings show the same code. */
static char *identity_of(uint32_t pid, const struct raw_map *map)
{
	enum object_kind kind = kind_of(pid, map->path);
	if (kind == OBJECT_JIT && !text_starts_with(map->path, "/memfd:"))
		return string_format("%" PRIu32, pid);
	/* A 32-bit process has a vdso of its own, under the same name. */
	bool low = kind == OBJECT_VDSO && map->start <= UINT32_MAX;
	return string_format("%s %" PRIx64 " %" PRIx64 " %d %s",
			     build_id_format(&map->build_id).text, map->device, map->inode, low,
			     map->path);
}

struct object *objects_find(struct objects *objects, uint32_t pid, const struct raw_map *map)
{
	if (kind_of(pid, map->path) == OBJECT_KERNEL)
		return objects->kernel;
	AUTO(mem_free) char *identity = identity_of(pid, map);
	uint32_t id = string_intern(&objects->identities, identity);
	struct object **slot = object_map_insert(&objects->by_identity, id, NULL), *known = *slot;
	if (known && is_settled(known))
		return known;
	return *slot = object_for(objects, pid, map, known);
}

struct object *objects_find_module(struct objects *objects, const char *name)
{
	AUTO(mem_free) char *path = string_format("[%s]", name);
	return *name ? objects_find(objects, RAW_KERNEL_PID, &(struct raw_map){ .path = path }) :
		       objects->kernel;
}

bool objects_needs(const struct objects *objects, const struct object *object)
{
	return object->mapped || object->index || object->runtime || object == objects->unknown ||
	       object->kind == OBJECT_KERNEL;
}

static void forget_identities(struct objects *objects)
{
	AUTO(string_table_deinit) struct string_table identities = objects->identities;
	AUTO(object_map_deinit) struct object_map by_identity = objects->by_identity;
	objects->identities = (struct string_table){ 0 };
	objects->by_identity = (struct object_map){ 0 };
	map_for_each(object_map, entry, &by_identity) {
		if (!objects_needs(objects, entry->value))
			continue;
		uint32_t id =
			string_intern(&objects->identities, string_text(&identities, entry->key));
		*object_map_insert(&objects->by_identity, id, NULL) = entry->value;
	}
}

void objects_rotate(struct objects *objects, const struct profile_writer *old_writer)
{
	forget_identities(objects);
	uint32_t kept = 0;
	vector_for_each(slot, &objects->all) {
		struct object *object = *slot;
		if (!objects_needs(objects, object)) {
			object_destroy(object);
			continue;
		}
		profile_carry_object(objects->options->writer, old_writer, &object->row);
		object->index = 0;
		object->mapped = false;
		objects->all.items[kept++] = object;
	}
	objects->all.count = kept;
}

/* The vdso is in no file, so the recording carries it. */
static void store_code(struct objects *objects, const struct object *object)
{
	vector_for_each(segment, &object->binary->segments)
		if (segment->executable && segment->data)
			profile_add_code(objects->options->writer,
					 &(struct profile_code){ object->index,
								 (uint32_t)segment->file_size,
								 segment->file_offset,
								 segment->address, segment->data });
}

uint32_t object_index(struct objects *objects, struct object *object)
{
	if (object->index || object == objects->unknown)
		return object->index;
	object->index = profile_add_object(objects->options->writer, &object->row);
	if (object->kind == OBJECT_VDSO && object->binary)
		store_code(objects, object);
	return object->index;
}

static struct unwind_bytes section_of(const struct binary *binary, const char *name)
{
	struct binary_bytes bytes = { 0 };
	if (!binary || !binary_section(binary, name, &bytes))
		return (struct unwind_bytes){ 0 };
	return (struct unwind_bytes){ bytes.data, bytes.size, bytes.address };
}

/* Stripping moves .debug_frame to the debug file. On ARM it is often the only table there is. */
static struct unwind_bytes separate_debug_frame(struct object *object)
{
	struct debug_search search = { .path = object->path, .root_fd = object->root_fd };
	object->debug_frame_source = symbolizer_create(object->binary, &search);
	return section_of(symbolizer_debug_file(object->debug_frame_source), ".debug_frame");
}

static void gather_sections(struct object *object, struct unwind_sections *sections)
{
	const struct binary *binary = object->binary;
	*sections = (struct unwind_sections){
		.arch = binary->arch,
		.entry = binary->entry_address + binary->entry_is_thumb,
		.eh_frame = section_of(binary, ".eh_frame"),
		.eh_frame_hdr = section_of(binary, ".eh_frame_hdr"),
		.arm_exidx = section_of(binary, ".ARM.exidx"),
		.arm_extab = section_of(binary, ".ARM.extab"),
		.gopclntab = section_of(binary, ".gopclntab"),
	};
	struct binary_bytes go;
	if (go_lines_locate(binary, &go, &sections->go_text_address))
		sections->gopclntab = (struct unwind_bytes){ go.data, go.size, go.address };
	sections->debug_frame = section_of(binary, ".debug_frame");
	if (!sections->debug_frame.size && !sections->gopclntab.size &&
	    (binary->arch == ARCH_ARM || !sections->eh_frame.size))
		sections->debug_frame = separate_debug_frame(object);

	size_t code_count = 0, data_count = 0;
	vector_for_each(segment, &binary->segments) {
		struct unwind_bytes *list = segment->executable ? sections->code : sections->data;
		size_t *count = segment->executable ? &code_count : &data_count;
		if (segment->data && *count < UNWIND_MAX_SEGMENTS)
			list[(*count)++] =
				(struct unwind_bytes){ segment->data, (size_t)segment->file_size,
						       segment->address };
	}
}

struct unwind_table *object_unwind_table(struct object *object)
{
	if (object->unwind_table || !object->binary)
		return object->unwind_table;
	struct unwind_sections sections;
	gather_sections(object, &sections);
	if (!sections.eh_frame.size && !sections.debug_frame.size && !sections.arm_exidx.size &&
	    !sections.gopclntab.size)
		object->row.flags |= OBJECT_NO_UNWIND_TABLES;
	return object->unwind_table = unwind_table_create(&sections);
}
