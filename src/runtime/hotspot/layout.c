#include "runtime/hotspot/layout.h"

#include "base/text.h"

#define OLDEST_VERSION 11
/* The real tables have about a thousand rows. */
#define ROWS_MAX 8192
#define NAME_SIZE 80

enum need { OPTIONAL, NEEDED };

static const struct {
	enum need need;
	const char *names[4];
} entries[VM_ENTRY_COUNT] = {
#define ENTRY(id, need, ...) { need, { __VA_ARGS__ } },
#include "runtime/hotspot/layout.def"
#undef ENTRY
};

struct hotspot_exports *hotspot_find_exports(const struct binary *binary)
{
	static const char *const names[EXPORT_COUNT] = {
		[EXPORT_FIELDS] = "gHotSpotVMStructs",
		[EXPORT_FIELD_STRIDE] = "gHotSpotVMStructEntryArrayStride",
		[EXPORT_FIELD_TYPE] = "gHotSpotVMStructEntryTypeNameOffset",
		[EXPORT_FIELD_NAME] = "gHotSpotVMStructEntryFieldNameOffset",
		[EXPORT_FIELD_IS_STATIC] = "gHotSpotVMStructEntryIsStaticOffset",
		[EXPORT_FIELD_OFFSET] = "gHotSpotVMStructEntryOffsetOffset",
		[EXPORT_FIELD_ADDRESS] = "gHotSpotVMStructEntryAddressOffset",
		[EXPORT_TYPES] = "gHotSpotVMTypes",
		[EXPORT_TYPE_STRIDE] = "gHotSpotVMTypeEntryArrayStride",
		[EXPORT_TYPE_NAME] = "gHotSpotVMTypeEntryTypeNameOffset",
		[EXPORT_TYPE_SIZE] = "gHotSpotVMTypeEntrySizeOffset",
	};
	static const char *const monitor_entries[] = {
		"_ZN13ObjectMonitor5enterEP6Thread",
		"_ZN13ObjectMonitor5enterEP10JavaThread",
		"_ZN13ObjectMonitor26enter_with_contention_markEP10JavaThreadR27ObjectMonitorContentionMark",
	};
	struct hotspot_exports exports = { 0 };
	for (size_t i = 0; i < EXPORT_COUNT; i++) {
		struct binary_symbol symbol;
		if (!binary_find_export(binary, names[i], &symbol))
			return NULL;
		exports.addresses[i] = symbol.address;
	}
	for (size_t i = 0; i < ARRAY_SIZE(monitor_entries); i++)
		binary_find_symbol(binary, monitor_entries[i], &exports.monitor_entries[i]);
	return mem_copy(&exports, sizeof(exports));
}

const char *hotspot_read_string(const struct runtime_process *process, uint64_t address,
				size_t size, char *out)
{
	out[process->read_memory(process->context, process->pid, address, size - 1, out)] = '\0';
	return out;
}

/* The name that the pointer at `address` leads to. */
static const char *read_name(const struct runtime_process *process, uint64_t address, char *out)
{
	return hotspot_read_string(process, runtime_read_pointer(process, address), NAME_SIZE, out);
}

/* Where the value of that name belongs, or NULL if it is not wanted. */
static uint64_t *find_entry(struct hotspot_layout *layout, const char *name)
{
	for (size_t i = 0; i < VM_ENTRY_COUNT; i++)
		for (const char *const *known = entries[i].names; *known; known++)
			if (text_equal(*known, name))
				return &layout->of[i];
	return NULL;
}

static void read_fields(const struct runtime_process *process, const uint64_t *exported,
			struct hotspot_layout *layout)
{
	uint64_t row = exported[EXPORT_FIELDS];
	char type[NAME_SIZE], field[NAME_SIZE], name[2 * NAME_SIZE + 2];
	for (int i = 0;
	     i < ROWS_MAX && *read_name(process, row + exported[EXPORT_FIELD_TYPE], type);
	     i++, row += exported[EXPORT_FIELD_STRIDE]) {
		snprintf(name, sizeof(name), "%s::%s", type,
			 read_name(process, row + exported[EXPORT_FIELD_NAME], field));
		uint64_t *value = find_entry(layout, name);
		if (!value)
			continue;
		bool is_static =
			runtime_read_number(process, row + exported[EXPORT_FIELD_IS_STATIC], 4);
		*value = runtime_read_pointer(
			process,
			row + exported[is_static ? EXPORT_FIELD_ADDRESS : EXPORT_FIELD_OFFSET]);
	}
}

/* A table whose rows each have a name and a value. */
struct named_rows {
	uint64_t first, count, stride;
	uint64_t name_offset, value_offset;
};

static void read_named_rows(const struct runtime_process *process, struct named_rows rows,
			    struct hotspot_layout *layout)
{
	char name[NAME_SIZE];
	for (uint64_t i = 0, row = rows.first;
	     i < MIN(rows.count, ROWS_MAX) && *read_name(process, row + rows.name_offset, name);
	     i++, row += rows.stride) {
		uint64_t *value = find_entry(layout, name);
		if (value)
			*value = runtime_read_pointer(process, row + rows.value_offset);
	}
}

static bool is_readable(struct runtime_process *process, const struct hotspot_layout *layout)
{
	enum arch arch = process->binary->arch;
	if (layout->version < OLDEST_VERSION || (arch != ARCH_X86_64 && arch != ARCH_ARM64)) {
		runtime_report(
			process,
			"Java %u on %s: hotwait reads Java %d and later, on x86-64 and arm64",
			layout->version, arch_info(arch)->name, OLDEST_VERSION);
		return false;
	}
	for (size_t i = 0; i < VM_ENTRY_COUNT; i++) {
		if (entries[i].need == NEEDED && layout->of[i] == VM_ABSENT) {
			runtime_report(process, "Java %u: this JVM does not describe its %s",
				       layout->version, entries[i].names[0]);
			return false;
		}
	}
	return true;
}

bool hotspot_layout_read(const struct hotspot_exports *exports, struct runtime_process *process,
			 struct hotspot_layout *out)
{
	uint64_t exported[EXPORT_COUNT];
	for (size_t i = 0; i < EXPORT_COUNT; i++)
		exported[i] = runtime_read_pointer(process, exports->addresses[i] + process->bias);
	for (size_t i = 0; i < VM_ENTRY_COUNT; i++)
		out->of[i] = VM_ABSENT;

	read_fields(process, exported, out);
	read_named_rows(
		process,
		(struct named_rows){ exported[EXPORT_TYPES], ROWS_MAX, exported[EXPORT_TYPE_STRIDE],
				     exported[EXPORT_TYPE_NAME], exported[EXPORT_TYPE_SIZE] },
		out);
	read_named_rows(process,
			(struct named_rows){ runtime_read_pointer(process, out->of[VM_FLAGS]),
					     runtime_read_pointer(process, out->of[VM_FLAG_COUNT]),
					     out->of[VM_FLAG_SIZEOF], out->of[VM_FLAG_NAME],
					     out->of[VM_FLAG_ADDRESS] },
			out);
	out->version = (uint32_t)runtime_read_number(process, out->of[VM_VERSION], 4);
	/* HotSpot had numbers of its own until then, and was at 25. */
	if (out->of[VM_JAVA_8_HEAP] != VM_ABSENT)
		out->version = 8;
	/* A process that ended meanwhile has left the tables half read, which is no fault of
	 * theirs. */
	return runtime_read_pointer(process, exports->addresses[EXPORT_FIELDS] + process->bias) &&
	       is_readable(process, out);
}
