#include "symbol/debug_file.h"

#include <inttypes.h>
#include <zlib.h>

#include "base/file.h"
#include "base/text.h"
#include "symbol/debuginfod.h"
#include "symbol/elf_image.h"
#include "symbol/inflate.h"
#include "symbol/open.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* A missing file is the usual case, and no news; one that is there but damaged is. */
static struct binary *open_binary(int root_fd, const char *path, const struct notifier *notifier)
{
	AUTO(fd_close) int fd = -1;
	struct binary *binary = NULL;
	if (!error_discard(open_in_root(root_fd, path, &fd)))
		notify_error(notifier, binary_open(fd, path, &binary));
	if (binary && binary->damage)
		notify_warn(notifier, "%s", binary->damage);
	return binary;
}

struct binary *debug_file_open(const struct debug_search *search, const char *path,
			       bool (*accept)(const struct binary *found, const void *context),
			       const void *context)
{
	AUTO(mem_free) char *in_symfs = NULL;
	if (search->symfs)
		in_symfs = string_format("%s%s%s", search->symfs, path[0] == '/' ? "" : "/", path);
	const struct {
		int root_fd;
		const char *path;
	} places[] = {
		{ -1, in_symfs },
		{ search->root_fd, path },
		/* Another root's files do not get to choose which of ours we read. */
		{ -1, search->root_fd >= 0 && text_starts_with(path, DEBUG_FOLDER "/") &&
				      !strstr(path, "/../") ?
			      path :
			      NULL },
	};
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		if (!places[i].path)
			continue;
		struct binary *found =
			open_binary(places[i].root_fd, places[i].path, search->notifier);
		if (found && accept(found, context))
			return found;
		binary_destroy(found);
	}
	return NULL;
}

/* What tells the right file from one of another build. */
struct wanted {
	struct build_id build_id;
	uint32_t checksum; /* where there is no build id */
};

static bool is_wanted(const struct binary *found, const void *context)
{
	const struct wanted *wanted = context;
	if (!elf_section_of_type(found, SHT_SYMTAB) && !elf_section_named(found, ".debug_info") &&
	    !elf_section_named(found, ".debug_str"))
		return false;
	if (wanted->build_id.size)
		return build_id_equal(&found->build_id, &wanted->build_id);
	return crc32_z(0, found->image->file.data, found->image->file.size) == wanted->checksum;
}

static struct binary *find_by_build_id(const struct debug_search *search,
				       const struct wanted *wanted)
{
	if (!wanted->build_id.size)
		return NULL;
	struct build_id_text id = build_id_format(&wanted->build_id);
	AUTO(mem_free) char *path =
		string_format(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id.text, id.text + 2);
	return debug_file_open(search, path, is_wanted, wanted);
}

static struct binary *find_by_link(const struct binary *binary, const struct debug_search *search,
				   struct wanted *wanted)
{
	struct cursor link =
		elf_section_cursor(binary, elf_section_named(binary, ".gnu_debuglink"));
	const char *name = cursor_string(&link);
	cursor_take(&link, -link.pos % 4);
	wanted->checksum = cursor_u32(&link);
	if (link.failed || !search->path)
		return NULL;

	AUTO(mem_free) char *folder = path_beside(search->path, "");
	AUTO(text_list_deinit) struct text_list paths = { 0 };
	vector_push(&paths, string_format("%s%s", folder, name));
	vector_push(&paths, string_format("%s.debug/%s", folder, name));
	vector_push(&paths, string_format(DEBUG_FOLDER "%s%s", folder, name));
	struct binary *found = NULL;
	for (size_t i = 0; i < paths.count && !found; i++)
		found = debug_file_open(search, paths.items[i], is_wanted, wanted);
	return found;
}

static struct binary *fetch(const struct debug_search *search, const struct wanted *wanted,
			    const char *name)
{
	AUTO(mem_free) char *path = debuginfod_fetch(search->debuginfod, DEBUGINFOD_DEBUG_FILE,
						     &wanted->build_id, path_base_name(name));
	AUTO(binary_release) struct binary *found =
		path ? open_binary(-1, path, search->notifier) : NULL;
	return found && is_wanted(found, wanted) ? TAKE(found) : NULL;
}

struct binary *debug_file_find(const struct binary *binary, const struct debug_search *search)
{
	struct wanted wanted = { .build_id = binary->build_id };
	struct binary *found = find_by_build_id(search, &wanted);
	if (!found)
		found = find_by_link(binary, search, &wanted);
	return found ? found : fetch(search, &wanted, binary->name);
}

struct binary *debug_file_find_shared(const struct binary *debug, const struct debug_search *search)
{
	struct cursor link =
		elf_section_cursor(debug, elf_section_named(debug, ".gnu_debugaltlink"));
	const char *name = cursor_string(&link);
	if (!cursor_left(&link))
		return NULL;
	struct wanted wanted = { build_id_from(link.data + link.pos, cursor_left(&link)) };

	const char *const neighbours[] = { debug->name, search->path };
	struct binary *found = NULL;
	for (size_t i = 0; i < ARRAY_SIZE(neighbours) && neighbours[i] && !found; i++) {
		AUTO(mem_free) char *path = path_beside(neighbours[i], name);
		found = debug_file_open(search, path, is_wanted, &wanted);
	}
	if (!found)
		found = find_by_build_id(search, &wanted);
	if (!found)
		found = fetch(search, &wanted, name);
	if (!found)
		notify_warn(search->notifier,
			    "%s: part of its debug information is in %s, which is missing",
			    debug->name, name);
	return found;
}

struct binary *debug_file_unpack_mini(const struct binary *binary, const struct notifier *notifier)
{
	const struct elf_section *section = elf_section_named(binary, ".gnu_debugdata");
	if (!section)
		return NULL;
	AUTO(mem_free) char *name = string_format("%s: %s at byte %" PRIu64, binary->name,
						  section->name, section->file_offset);
	AUTO(vector_deinit) struct buffer bytes = { 0 };
	struct binary *mini = NULL;
	struct error *err = inflate_xz(section->data, (size_t)section->size, &bytes);
	notify_error(notifier, err ? error_wrap(err, "%s", name) :
				     binary_open_memory(bytes.items, bytes.count, name, &mini));
	return mini;
}
