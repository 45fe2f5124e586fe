#include "profile/format1.h"

#include "profile/file.h"

struct old_strings {
	uint32_t region, fields;
};

static const struct table_schema old_samples = {
	"samples",
	sizeof(struct old_strings),
	false,
	(const struct column[]){ { 13, sizeof(uint32_t), offsetof(struct old_strings, region) },
				 { 14, sizeof(uint32_t), offsetof(struct old_strings, fields) },
				 { 0 } },
};

static struct error *decode(const struct buffer *payload, struct rows *rows)
{
	struct cursor in = cursor_over(payload->items, payload->count);
	return table_decode(&old_samples, &in, rows);
}

struct error *format1_note_samples(struct profile *profile, const struct buffer *payload)
{
	AUTO(rows_deinit) struct rows rows = { 0 };
	TRY(decode(payload, &rows));
	const struct old_strings *old = (const void *)rows.bytes.items;
	for (size_t i = 0; i < rows.count; i++) {
		if (MAX(old[i].region, old[i].fields) >= string_count(&profile->strings))
			return error_create("a column refers past the end of the strings");
		if (old[i].region || old[i].fields)
			index_map_insert(&profile->file->format1_labels,
					 key_pair(old[i].region, old[i].fields), NULL);
	}
	return NULL;
}

static uint32_t add_label(struct profile *profile, struct profile_label label)
{
	vector_push(&profile->labels, label);
	return (uint32_t)profile->labels.count - 1;
}

static uint32_t add_fields(struct profile *profile, uint32_t set, const char *fields)
{
	AUTO(text_list_deinit) struct text_list pairs = { 0 };
	text_list_split(&pairs, fields, "\t");
	for (size_t i = pairs.count; i-- > 0;) {
		const char *pair = pairs.items[i];
		size_t length = strcspn(pair, "=");
		struct profile_label label = { .rest = set };
		label.name = string_intern_n(&profile->strings, pair, length);
		label.text = string_intern(&profile->strings, pair + length + !!pair[length]);
		set = add_label(profile, label);
	}
	return set;
}

void format1_make_labels(struct profile *profile)
{
	struct index_map *sets = &profile->file->format1_labels;
	AUTO(index_map_deinit) struct index_map of_fields = { 0 };
	map_for_each(index_map, entry, sets) {
		uint32_t region = (uint32_t)(entry->key >> 32), fields = (uint32_t)entry->key;
		uint32_t *shared = index_map_insert(&of_fields, fields, NULL);
		entry->value = *shared =
			*shared ?: add_fields(profile, 0, profile_string(profile, fields));
		if (region)
			entry->value = add_label(
				profile,
				(struct profile_label){
					.rest = *shared,
					.name = string_intern(&profile->strings,
							      label_info(LABEL_REGION)->name),
					.text = region,
					.type = LABEL_TYPE_TEXT,
					.key = LABEL_REGION });
	}
}

struct error *format1_label_samples(const struct profile *profile, const struct buffer *payload,
				    struct rows *samples)
{
	const struct index_map *sets = &profile->file->format1_labels;
	if (!index_map_count(sets))
		return NULL;
	AUTO(rows_deinit) struct rows rows = { 0 };
	TRY(decode(payload, &rows));
	const struct old_strings *old = (const void *)rows.bytes.items;
	struct sample *labelled = (void *)samples->bytes.items;
	for (size_t i = 0; i < rows.count; i++) {
		const uint32_t *set = index_map_find(sets, key_pair(old[i].region, old[i].fields));
		labelled[i].labels = set ? *set : 0;
	}
	return NULL;
}
