/* The names that Pyroscope accepts. What it would refuse is refused here, before the first push. */
#ifndef DAEMON_INGEST_NAMES_H
#define DAEMON_INGEST_NAMES_H

#include "base/error.h"
#include "base/text.h"

/* What a service's name ends with, for recordings that are too old to go under their own time. */
#define LATE_SUFFIX "-late"

struct error *ingest_check_service(const char *service);
struct error *ingest_check_tenant(const char *tenant);

/* Appends ",NAME=VALUE" for host, user and each of `labels`, which may replace those two. */
struct error *ingest_format_labels(const struct text_list *labels, struct buffer *out);

/* An event's name as a sample type, such as page_faults. The caller frees it. */
char *ingest_sample_type(const char *measure);

#endif
