#include "capture/perfdata/perfdata.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/mapping.h"
#include "base/text.h"
#include "capture/perfdata/convert.h"
#include "capture/perfdata/merge.h"

/* Pages that have been read are given back this often, so that memory does not follow the file. */
#define RELEASE_BYTES ((size_t)32 << 20)

struct perfdata {
	const char *name;
	const struct notifier *notifier;
	VECTOR(struct file_mapping) files;
	VECTOR(struct merge_input) inputs;
	struct perfdata_header header;
	struct converter converter;
	const struct raw_sink *sink;
	size_t unreleased_bytes;
};

static struct error *map_file(struct perfdata *perfdata, int fd, struct cursor *out)
{
	struct stat status;
	if (fstat(fd, &status) != 0)
		return error_from_errno(errno, "stat");
	if (!S_ISREG(status.st_mode))
		return error_create("it is not a regular file");
	struct file_mapping mapping = { 0 };
	if (status.st_size)
		TRY(file_mapping_init(&mapping, fd, status.st_size));
	vector_push(&perfdata->files, mapping);
	*out = cursor_over(mapping.data, mapping.size);
	return NULL;
}

/* `perf record --threads` writes each ring to a file of its own, numbered from 0. */
static struct error *add_ring_files(struct perfdata *perfdata, int folder_fd)
{
	for (unsigned int number = 0;; number++) {
		AUTO(mem_free) char *file = string_format(PERFDATA_FOLDER_FILE ".%u", number);
		AUTO(fd_close) int fd = openat(folder_fd, file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (fd < 0)
			return errno == ENOENT ? NULL : error_from_errno(errno, "%s", file);
		AUTO(mem_free) char *name = string_format("%s/%s", perfdata->name, file);
		struct merge_input input = { string_keep(&perfdata->header.strings, name),
					     .one_ring = true };
		struct error *err = map_file(perfdata, fd, &input.records);
		if (err)
			return error_wrap(err, "%s", file);
		input.records.big_endian = perfdata->header.records.big_endian;
		vector_push(&perfdata->inputs, input);
	}
}

struct error *perfdata_open(int fd, int folder_fd, const char *name,
			    const struct notifier *notifier, struct perfdata **out)
{
	AUTO(perfdata_release) struct perfdata *perfdata = NEW(struct perfdata);
	perfdata->name = name;
	perfdata->notifier = notifier;
	struct cursor file = cursor_over(NULL, 0);
	TRY(map_file(perfdata, fd, &file));
	TRY(perfdata_header_read(&perfdata->header, file, name, notifier));
	vector_push(&perfdata->inputs, { name, perfdata->header.records });
	if (folder_fd >= 0)
		TRY(add_ring_files(perfdata, folder_fd));
	else if (perfdata->header.is_folder)
		return error_advise(
			error_create("it is only the header of a recording in a folder"),
			"name the folder instead");
	converter_init(&perfdata->converter, &perfdata->header);
	*out = TAKE(perfdata);
	return NULL;
}

void perfdata_destroy(struct perfdata *perfdata)
{
	if (!perfdata)
		return;
	converter_deinit(&perfdata->converter);
	perfdata_header_deinit(&perfdata->header);
	vector_for_each(mapping, &perfdata->files)
		file_mapping_deinit(mapping);
	vector_deinit(&perfdata->files);
	vector_deinit(&perfdata->inputs);
	free(perfdata);
}

const struct raw_source *perfdata_source(const struct perfdata *perfdata)
{
	return &perfdata->converter.source;
}

const struct perfdata_machine *perfdata_machine(const struct perfdata *perfdata)
{
	return &perfdata->header.machine;
}

const struct perfdata_header *perfdata_header(const struct perfdata *perfdata)
{
	return &perfdata->header;
}

static void count_as_read(struct perfdata *perfdata, size_t size)
{
	perfdata->unreleased_bytes += size;
	if (perfdata->unreleased_bytes < RELEASE_BYTES)
		return;
	perfdata->unreleased_bytes = 0;
	vector_for_each(mapping, &perfdata->files)
		file_mapping_release(mapping);
}

static void collect_record(void *context, const struct cursor *record)
{
	struct perfdata *perfdata = context;
	converter_collect(&perfdata->converter, *record);
	count_as_read(perfdata, record->size);
}

static void deliver_record(void *context, const struct cursor *record)
{
	struct perfdata *perfdata = context;
	converter_deliver(&perfdata->converter, record, perfdata->sink);
	count_as_read(perfdata, record->size);
}

void perfdata_deliver(struct perfdata *perfdata, const struct raw_sink *sink)
{
	AUTO(mem_free) char *task = string_format("Reading %s", perfdata->name);
	struct merge_options merge = {
		.inputs = perfdata->inputs.items,
		.input_count = perfdata->inputs.count,
		.decoder = &perfdata->converter.decoder,
		.visit = collect_record,
		.context = perfdata,
		.task = task,
	};
	if (perfdata->converter.defers_chains)
		merge_records(&merge);
	if (perfdata->header.unfinished)
		notify_warn(perfdata->notifier,
			    "%s was cut off, or perf was killed; reading it as far as it goes",
			    perfdata->name);
	perfdata->sink = sink;
	merge.visit = deliver_record;
	merge.notifier = perfdata->notifier;
	bool whole = merge_records(&merge) && !perfdata->header.unfinished;

	uint64_t damaged = perfdata->converter.decoder.damaged;
	if (damaged)
		notify_warn(perfdata->notifier, "%s: damaged records were left out (%s)",
			    perfdata->name, format_count(damaged).text);
	if (!whole || damaged)
		raw_deliver(sink, &(struct raw_event){
					  RAW_NOTE,
					  .note = { "perf-data-incomplete",
						    "The perf.data file was cut off or damaged, so "
						    "samples may be missing." },
				  });
}
