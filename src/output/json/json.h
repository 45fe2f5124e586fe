/* What every --json output shares. Values are Jansson's, and the caller owns those returned. */
#ifndef OUTPUT_JSON_JSON_H
#define OUTPUT_JSON_JSON_H

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"
#include "profile/model.h"

/* An object that holds "schema": 1. Declare it `json_auto_t *` to have it freed. */
json_t *json_document(void);

/* Any bytes, as valid UTF-8. null for NULL. */
json_t *json_text(const char *text);
json_t *json_count(uint64_t value);
/* null unless `measured`. */
json_t *json_count_if(bool measured, uint64_t value);
/* "ns", "count" or "bytes". */
json_t *json_unit(enum weight_unit unit);
/* null for NAN and the infinities. */
json_t *json_measure(double value);

/* These take `value`, and return it, borrowed: rows = json_put(document, "rows", json_array()). */
json_t *json_put(json_t *object, const char *key, json_t *value);
json_t *json_push(json_t *array, json_t *value);

/* Indented, in ASCII, so that no name can steer a terminal, and with a final newline. */
struct error *json_print(FILE *stream, const json_t *document);

#endif
