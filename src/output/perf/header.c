#include "output/perf/header.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/text.h"

static void print_text(FILE *stream, const char *title, const char *text)
{
	if (!*text)
		return;
	fprintf(stream, "# %s : ", title);
	text_print(stream, text);
	fputc('\n', stream);
}

void perf_header_print(FILE *stream, const struct profile *profile)
{
	const struct recording *recording = &profile->recording;
	fputs("# ========\n", stream);
	char date[64] = "unknown";
	struct tm moment;
	if (recording->epoch_start_ns &&
	    localtime_r(&(time_t){ (time_t)(recording->epoch_start_ns / NS_PER_S) }, &moment))
		strftime(date, sizeof(date), "%a %b %e %T %Y", &moment);
	print_text(stream, "captured on   ", date);
	print_text(stream, "hostname", profile_string(profile, recording->hostname));
	print_text(stream, "os release", profile_string(profile, recording->kernel_release));
	print_text(stream, "arch", recording->arch ? arch_info(recording->arch)->name : "");
	if (recording->cpu_count)
		fprintf(stream, "# nrcpus online : %" PRIu32 "\n", recording->cpu_count);
	print_text(stream, "cpudesc", profile_string(profile, recording->cpu_model));
	print_text(stream, "cmdline", profile_string(profile, recording->command));
	vector_for_each(event, &profile->events) {
		AUTO(mem_free) char *text = string_format(
			"name = %s, { sample_period, sample_freq } = %" PRIu64 "%s",
			profile_string(profile, event->name), event->frequency ?: event->period,
			event->frequency ? ", freq = 1" : "");
		print_text(stream, "event", text);
	}
	print_text(stream, "capture", profile_string(profile, recording->capture));
	fprintf(stream, "# sample duration : %10.3f ms\n# ========\n#\n",
		(double)recording->wall_ns / NS_PER_MS);
}
