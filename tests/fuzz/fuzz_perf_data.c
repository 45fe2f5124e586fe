/* A perf.data file, through the recorder. The recording that comes of it must open. */
#include "capture/perfdata/perfdata.h"
#include "fuzz.h"
#include "profile/profile.h"
#include "record/recorder.h"

static void handle_event(void *recorder, const struct raw_event *event)
{
	recorder_handle(recorder, event);
}

void fuzz_perf_data(const uint8_t *data, size_t size)
{
	AUTO(fd_close) int fd = fuzz_file(data, size);
	AUTO(perfdata_release) struct perfdata *perfdata = NULL;
	if (error_discard(perfdata_open(fd, -1, "input", NULL, &perfdata)))
		return;

	/* With a host that has no callbacks, no path in the input is ever opened. */
	static const struct host host;
	AUTO(fd_close) int out_fd = fuzz_file("", 0);
	AUTO(profile_writer_release) struct profile_writer *writer = profile_writer_create(out_fd);
	AUTO(recorder_release) struct recorder *recorder = recorder_create(
		&(struct recorder_options){ perfdata_source(perfdata), &host, writer });
	perfdata_deliver(perfdata, &(struct raw_sink){ handle_event, recorder });
	AUTO(profile_release) struct profile *profile = NULL;
	if (error_discard(recorder_finish(recorder)) ||
	    error_discard(profile_open(out_fd, &profile)) || profile->damage)
		abort();
}
