#include "profile/unit.h"

#include "base/clock.h"

const struct unit_info *unit_info(enum weight_unit unit)
{
	static const struct unit_info units[UNIT_KINDS] = {
		[UNIT_NS] = { "ns", "Time", "nanoseconds", "nanoseconds", "tracing-ms",
			      "Nanoseconds", NS_PER_US, format_duration },
		[UNIT_COUNT] = { "count", "Count", "count", "none", "samples", "Count", 1,
				 format_count },
		[UNIT_BYTES] = { "bytes", "Bytes", "bytes", "bytes", "bytes", "Bytes", 1,
				 format_size },
	};
	return &units[unit];
}
