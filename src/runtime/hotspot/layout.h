/* Where one JVM keeps things, as its own tables say. */
#ifndef RUNTIME_HOTSPOT_LAYOUT_H
#define RUNTIME_HOTSPOT_LAYOUT_H

#include "runtime/runtime.h"
#include "symbol/exports.h"

enum hotspot_entry {
#define ENTRY(id, ...) VM_##id,
#include "runtime/hotspot/layout.def"
#undef ENTRY
	VM_ENTRY_COUNT
};

#define VM_ABSENT UINT64_MAX

/* The variables that libjvm.so exports to describe its tables. */
enum hotspot_export {
	EXPORT_FIELDS,
	EXPORT_FIELD_STRIDE,
	EXPORT_FIELD_TYPE,
	EXPORT_FIELD_NAME,
	EXPORT_FIELD_IS_STATIC,
	EXPORT_FIELD_OFFSET,
	EXPORT_FIELD_ADDRESS,
	EXPORT_TYPES,
	EXPORT_TYPE_STRIDE,
	EXPORT_TYPE_NAME,
	EXPORT_TYPE_SIZE,
	EXPORT_COUNT
};

/* Addresses in the binary. */
struct hotspot_exports {
	uint64_t addresses[EXPORT_COUNT];
	struct binary_symbol monitor_entries[3]; /* the functions in which `synchronized` blocks */
};

/* NULL unless the binary is HotSpot. The caller frees it. */
struct hotspot_exports *hotspot_find_exports(const struct binary *binary);

struct hotspot_layout {
	uint64_t of[VM_ENTRY_COUNT]; /* or VM_ABSENT */
	uint32_t version; /* such as 17 */
};

/*
 * For a JVM that has begun to run generated code. False if the process is gone, or if its frames
 * cannot be read, which it then reports.
 */
bool hotspot_layout_read(const struct hotspot_exports *exports, struct runtime_process *process,
			 struct hotspot_layout *out);

/* A C string, cut to fit; "" if it cannot be read. Returns `out`. */
const char *hotspot_read_string(const struct runtime_process *process, uint64_t address,
				size_t size, char *out);

#endif
