#include "capture/perf/pacing.h"

#include "base/clock.h"
#include "capture/method.h"

/* The reader rests once the records are this far ahead of one for each rest. */
#define LEAD_NS (16 * PACING_REST_NS)
#define MAX_LEAD_NS (2 * LEAD_NS)
#define MAX_FILES 4096

void pacing_deinit(struct pacing *pacing)
{
	index_map_deinit(&pacing->files);
}

static bool is_new_file(struct pacing *pacing, const struct raw_map *map)
{
	if (index_map_count(&pacing->files) == MAX_FILES)
		index_map_deinit(&pacing->files);
	uint64_t hash = hash_bytes(map->path, strlen(map->path)) ^
			hash_bytes(map->build_id.bytes, map->build_id.size) ^ map->inode;
	bool added;
	index_map_insert(&pacing->files, hash, &added);
	return added;
}

static bool is_news(struct pacing *pacing, const struct raw_event *event)
{
	if (event->kind == RAW_MAP)
		return is_new_file(pacing, &event->map);
	return pacing->reads_processes && event->tid == event->pid;
}

void pacing_observe(struct pacing *pacing, const struct raw_event *event)
{
	if (event->kind != RAW_MAP && event->kind != RAW_NAME && event->kind != RAW_FORK &&
	    event->kind != RAW_EXIT)
		return;
	uint64_t later_ns = MAX(pacing->busy_until_ns, event->time_ns) + PACING_REST_NS;
	pacing->busy_until_ns =
		is_news(pacing, event) ? 0 : MIN(later_ns, event->time_ns + MAX_LEAD_NS);
}

bool pacing_decide(struct pacing *pacing, uint64_t now_ns)
{
	return pacing->rests = pacing->busy_until_ns > now_ns + LEAD_NS;
}

bool pacing_poll(const struct pacing *pacing, int fd, int wake_fd, uint64_t deadline_ns)
{
	if (!pacing->rests)
		return capture_poll(fd, wake_fd, deadline_ns);
	return capture_poll(-1, wake_fd, MIN(deadline_ns, clock_now_ns() + PACING_REST_NS));
}
