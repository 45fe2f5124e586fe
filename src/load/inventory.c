#include "load/inventory.h"

#include "base/file.h"
#include "capture/perfdata/header.h"

static void add_binary(struct inventory *inventory, const char *build_id, const char *path)
{
	vector_push(&inventory->binaries, { string_keep(&inventory->strings, build_id),
					    string_keep(&inventory->strings, path) });
}

static void add_header(struct inventory *inventory, const struct perfdata_header *header)
{
	vector_for_each(event, &header->events) {
		const struct perf_event_attr *attr = &event->attr;
		vector_push(&inventory->events, { string_keep(&inventory->strings, event->name),
						  attr->freq ? attr->sample_freq : 0,
						  attr->freq ? 0 : attr->sample_period });
	}
	/* The paths were interned in the order of the file. */
	for (uint32_t path = 1; path < string_count(&header->strings); path++) {
		const struct build_id *id = build_id_map_find(&header->build_ids, path);
		if (id)
			add_binary(inventory, build_id_format(id).text,
				   string_text(&header->strings, path));
	}
}

void inventory_add_profile(struct inventory *inventory, const struct profile *profile)
{
	vector_for_each(event, &profile->events)
		vector_push(&inventory->events, { string_keep(&inventory->strings,
							      profile_string(profile, event->name)),
						  event->frequency, event->period });
	vector_for_each(object, &profile->objects)
		if (object->build_id)
			add_binary(inventory, profile_string(profile, object->build_id),
				   profile_string(profile, object->path ?: object->name));
}

struct error *inventory_load(const struct load_options *options, struct inventory *inventory)
{
	AUTO(perfdata_release) struct perfdata *perfdata = NULL;
	AUTO(profile_release) struct profile *profile = NULL;
	TRY(load_without_import(options, &perfdata, &profile));
	if (perfdata)
		add_header(inventory, perfdata_header(perfdata));
	else
		inventory_add_profile(inventory, profile);
	return NULL;
}

void inventory_deinit(struct inventory *inventory)
{
	vector_deinit(&inventory->events);
	vector_deinit(&inventory->binaries);
	string_table_deinit(&inventory->strings);
}
