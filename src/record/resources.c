#include "record/resources.h"

#include <inttypes.h>

#include "base/file.h"

/* Past these, a folder's files or a host's ports share one name; then all new ones do. */
#define NAMES_PER_FOLDER 200
#define NAMES_MAX 1000
#define OTHER_RESOURCES "[others]"

/* How many names have been given under this one, which is added if there is room; else NULL. */
static uint32_t *count_for(struct recorder *recorder, const char *name, bool may_add)
{
	uint64_t hash = hash_bytes(name, strlen(name));
	if (may_add && index_map_count(&recorder->resources) < NAMES_MAX)
		return index_map_insert(&recorder->resources, hash, NULL);
	return index_map_find(&recorder->resources, hash);
}

/* The caller frees it. */
static char *bounded_name(struct recorder *recorder, const char *name)
{
	if (count_for(recorder, name, false))
		return string_copy(name);
	const char *last = strrchr(name, '/') ?: strrchr(name, ':') ?: strchrnul(name, ' ');
	/* A socket keeps its role, such as "(listening)". */
	const char *role = *name == '/' ? NULL : strstr(last, " (");
	AUTO(mem_free) char *folder =
		string_format("%.*s*%s", (int)(last - name) + 1, name, role ?: "");
	uint32_t *count = count_for(recorder, folder, true);
	if (!count)
		return string_copy(OTHER_RESOURCES);
	if (*count >= NAMES_PER_FOLDER)
		return TAKE(folder);
	++*count;
	return count_for(recorder, name, true) ? string_copy(name) : TAKE(folder);
}

/* For a process that is not recorded. The caller frees it. */
static char *outsider_name(const struct host *host, uint32_t pid)
{
	AUTO(mem_free) char *path =
		host->program_path ? host->program_path(host->context, pid) : NULL;
	return string_format("%s%spid %" PRIu32 "%s", path ? path_base_name(path) : "",
			     path ? " (" : "", pid, path ? ")" : "");
}

void resources_label_site(struct recorder *recorder, const struct thread *thread,
			  const struct raw_cause *cause, struct wait_site *site)
{
	struct profile_writer *writer = recorder->options.writer;
	const struct raw_resource *resource = &cause->resource;
	site->labels = thread->labels;
	if (cause->syscall)
		site->labels = profile_label_set_add(
			writer, site->labels, &(struct label){ LABEL_SYSCALL, cause->syscall }, 0);
	if (!resource->name)
		return;

	struct process *const *peer =
		resource->peer_pid ?
			process_map_find(&recorder->tasks.processes, resource->peer_pid) :
			NULL;
	site->awaited = peer ? (*peer)->main_thread : 0;
	AUTO(mem_free) char *outsider =
		resource->peer_pid && !peer ?
			outsider_name(recorder->options.host, resource->peer_pid) :
			NULL;
	bool peer_names_it = resource->preposition && resource->peer_pid;
	if (resource->peer_pid && !peer_names_it) {
		AUTO(mem_free) char *text = outsider ? bounded_name(recorder, outsider) : NULL;
		site->labels = profile_label_set_add(
			writer, site->labels, &(struct label){ LABEL_PEER, text }, site->awaited);
	}
	AUTO(mem_free) char *whole = peer_names_it ?
					     string_format("%s%s%s", resource->name,
							   resource->preposition, outsider ?: "") :
					     NULL;
	AUTO(mem_free) char *name = peer_names_it && peer ?
					    TAKE(whole) :
					    bounded_name(recorder, whole ?: resource->name);
	site->labels =
		profile_label_set_add(writer, site->labels, &(struct label){ LABEL_RESOURCE, name },
				      peer_names_it ? site->awaited : 0);
}
