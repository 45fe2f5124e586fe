#include "output/json/json.h"

#include <errno.h>
#include <math.h>

#include "base/text.h"

#define SCHEMA 1

json_t *json_document(void)
{
	return json_pack("{si}", "schema", SCHEMA);
}

json_t *json_text(const char *text)
{
	if (!text)
		return json_null();
	AUTO(vector_deinit) struct buffer valid = { 0 };
	text_append_valid(&valid, text);
	return json_string_nocheck(buffer_text(&valid));
}

json_t *json_count(uint64_t value)
{
	return value <= INT64_MAX ? json_integer((json_int_t)value) : json_real((double)value);
}

json_t *json_count_if(bool measured, uint64_t value)
{
	return measured ? json_count(value) : json_null();
}

json_t *json_unit(enum weight_unit unit)
{
	return json_text(unit_info(unit)->name);
}

json_t *json_measure(double value)
{
	return isfinite(value) ? json_real(value) : json_null();
}

json_t *json_put(json_t *object, const char *key, json_t *value)
{
	return json_object_set_new(object, key, value) == 0 ? value : NULL;
}

json_t *json_push(json_t *array, json_t *value)
{
	return json_array_append_new(array, value) == 0 ? value : NULL;
}

struct error *json_print(FILE *stream, const json_t *document)
{
	size_t flags = JSON_INDENT(1) | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(10);
	if (json_dumpf(document, stream, flags) != 0 || fputc('\n', stream) == EOF)
		return error_from_errno(errno, "writing JSON");
	return NULL;
}
