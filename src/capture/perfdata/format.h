/* The numbers of perf.data, from tools/perf/Documentation/perf.data-file-format.txt in Linux. */
#ifndef CAPTURE_PERFDATA_FORMAT_H
#define CAPTURE_PERFDATA_FORMAT_H

#include "base/cursor.h"
#include "base/memory.h"

#define PERFDATA_PIPE_HEADER_SIZE 16
#define RECORD_HEADER_SIZE 8

enum perfdata_record_type {
	RECORD_DEFERRED_CHAIN = 22, /* the kernel's, but newer than its headers may be */
	RECORD_FIRST_OF_PERF = 64, /* from here on, perf writes them itself */
	RECORD_ATTR = 64,
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_AUXTRACE = 71,
	RECORD_THREAD_MAP = 73,
	RECORD_EVENT_UPDATE = 78,
	RECORD_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_COMPRESSED2 = 83,
};

enum perfdata_feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_CPUDESC = 8,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_STAT = 19,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_CLOCK_DATA = 29,
};

struct perfdata_record {
	uint32_t type;
	uint16_t misc;
	struct cursor whole, body;
	struct cursor payload; /* what follows some records without counting in their size */
};

/* Takes the next record. False, with `c` as it was, if what is left is no whole record. */
static ALWAYS_INLINE bool perfdata_take_record(struct cursor *c, struct perfdata_record *out)
{
	struct cursor header = *c, rest = *c;
	out->type = cursor_u32(&header);
	out->misc = cursor_u16(&header);
	out->body = out->whole = cursor_slice(&rest, cursor_u16(&header));
	cursor_take(&out->body, RECORD_HEADER_SIZE);
	struct cursor size = out->body;
	out->payload = cursor_slice(&rest, out->type == RECORD_TRACING_DATA ? cursor_u32(&size) :
					   out->type == RECORD_AUXTRACE	    ? cursor_u64(&size) :
									      0);
	if (size.failed || rest.failed)
		return false;
	*c = rest;
	return true;
}

#endif
