#include "load/import.h"

#include "base/clock.h"
#include "capture/perfdata/header.h"
#include "load/import_host.h"
#include "record/recorder.h"

/* Flushing lets the recorder forget the threads that have gone. */
#define FLUSH_EVENTS 262144

struct import {
	const struct perfdata_machine *machine;
	struct import_host host;
	struct recorder *recorder;
	struct recording *recording;
	uint64_t event_count, flushed_ns;
};

static void describe_machine(struct profile_writer *writer, const struct perfdata_machine *machine)
{
	struct recording *recording = profile_writer_recording(writer);
	recording->flags |= RECORDING_IMPORTED;
	recording->command = profile_intern_string(writer, machine->command);
	recording->hostname = profile_intern_string(writer, machine->hostname);
	recording->kernel_release = profile_intern_string(writer, machine->kernel_release);
	recording->cpu_model = profile_intern_string(writer, machine->cpu_model);
	recording->arch = machine->arch;
	recording->cpu_count = machine->cpu_count;
}

static void handle_event(void *context, const struct raw_event *event)
{
	struct import *import = context;
	if (event->kind == RAW_MAP && event->pid == RAW_KERNEL_PID)
		import_host_see_kernel_map(&import->host, &event->map);
	if (event->time_ns && !import->recording->epoch_start_ns &&
	    import->machine->epoch_offset_ns)
		import->recording->epoch_start_ns =
			event->time_ns + import->machine->epoch_offset_ns;
	recorder_handle(import->recorder, event);

	if (++import->event_count >= FLUSH_EVENTS &&
	    elapsed_ns(import->flushed_ns, event->time_ns) >= NS_PER_S) {
		import->event_count = 0;
		import->flushed_ns = event->time_ns;
		/* A failed write sticks, and the last flush reports it. */
		error_discard(recorder_flush(import->recorder, event->time_ns));
	}
}

static bool has_stack_copies(const struct perfdata *perfdata)
{
	vector_for_each(event, &perfdata_header(perfdata)->events)
		if (event->attr.sample_type & PERF_SAMPLE_STACK_USER)
			return true;
	return false;
}

struct error *import_perf_data(const struct load_options *options, const char *name, int fd,
			       int folder_fd, int out_fd)
{
	AUTO(perfdata_release) struct perfdata *perfdata = NULL;
	TRY(perfdata_open(fd, folder_fd, name, options->notifier, &perfdata));
	AUTO(profile_writer_release) struct profile_writer *writer = profile_writer_create(out_fd);
	profile_writer_work_in_background(writer);
	struct import import = { perfdata_machine(perfdata),
				 .recording = profile_writer_recording(writer) };
	describe_machine(writer, import.machine);
	import_host_init(&import.host, import.machine, fd, options);
	import.recorder = recorder_create(&(struct recorder_options){
		.source = perfdata_source(perfdata),
		.host = &import.host.host,
		.writer = writer,
		.notifier = options->notifier,
		.symfs = options->symfs,
		.no_lines = options->no_lines ||
			    (options->no_lines_in_chains && !has_stack_copies(perfdata)),
	});
	perfdata_deliver(perfdata, &(struct raw_sink){ handle_event, &import });
	struct error *err = recorder_finish(import.recorder);
	recorder_destroy(import.recorder);
	import_host_deinit(&import.host);
	return err;
}
