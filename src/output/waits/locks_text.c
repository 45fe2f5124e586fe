#include "analysis/query/totals.h"
#include "output/waits/lock_lines.h"
#include "output/waits/locks.h"

#define LOCKS_SHOWN 8
#define LINES_SHOWN 4

struct printer {
	FILE *stream;
	const struct query *query;
	bool all;
};

static void print_stacks(const struct printer *printer, const char *title,
			 const struct lock_stacks *stacks, uint64_t whole_ns, bool with_activity)
{
	AUTO(lock_lines_deinit) struct lock_lines lines = { 0 };
	lock_lines_init(&lines, printer->query, stacks, printer->all);
	if (lines.count)
		fprintf(printer->stream, "  %s\n", title);
	size_t shown = 0;
	vector_for_each(line, &lines) {
		if (!printer->all && shown && (shown == LINES_SHOWN || line->ns < whole_ns / 100))
			break;
		fprintf(printer->stream, "    %8s %4.0f%%  ", format_duration(line->ns).text,
			percent_of(line->ns, whole_ns));
		if (with_activity && (line->stack || line->reason))
			fprintf(printer->stream, "%s in ", wait_reason_name(line->reason));
		text_print(printer->stream, line->text);
		fputc('\n', printer->stream);
		shown++;
	}
	if (shown < lines.count)
		fprintf(printer->stream, "%20sand %zu more\n", "", lines.count - shown);
}

static void print_lock(const struct printer *printer, const struct lock_contention *lock)
{
	FILE *stream = printer->stream;
	fprintf(stream, "\n%s ", wait_reason_name(lock->kind));
	text_print(stream, lock->name);
	if (lock->wait_ns)
		fprintf(stream, ": %s in %s wait%s by %s %s%s, the longest %s",
			format_duration(lock->wait_ns).text, format_count(lock->waits).text,
			plural(lock->waits), format_count(lock->threads).text,
			lock->of_goroutines ? "goroutine" : "thread", plural(lock->threads),
			format_duration(lock->longest_ns).text);
	fputc('\n', stream);

	print_stacks(printer, "Waiters", &lock->waiters, lock->wait_ns, false);
	print_stacks(printer, "Its holder meanwhile", &lock->holders, lock->wait_ns, true);
	const struct recording *recording = &printer->query->profile->recording;
	if (lock->holders.count && lock->holders.items[0].unknown &&
	    !(recording->flags & RECORDING_WAKERS))
		fputs("  The bpf capture method also sees who lets a lock go: see hotwait doctor.\n",
		      stream);
	print_stacks(printer, "CPU time in the kernel on its behalf", &lock->kernel_callers,
		     lock->kernel_cpu_ns, false);
}

enum section { SECTION_LOCKS, SECTION_UNKNOWN, SECTION_OTHERS };

static enum section section_of(enum wait_reason kind)
{
	if (kind == REASON_FUTEX)
		return SECTION_UNKNOWN;
	return wait_reason_is_lock(kind) ? SECTION_LOCKS : SECTION_OTHERS;
}

/* Returns how many there are. */
static size_t print_section(const struct printer *printer, const struct lock_list *locks,
			    enum section section, const char *title)
{
	size_t count = 0, hidden = 0;
	uint64_t first_ns = 0, hidden_ns = 0;
	vector_for_each(lock, locks) {
		if (section_of(lock->kind) != section)
			continue;
		uint64_t cost_ns = lock->wait_ns + lock->kernel_cpu_ns;
		if (count++ == 0) {
			fputs(title, printer->stream);
			first_ns = cost_ns;
		}
		if (printer->all || (count - hidden <= LOCKS_SHOWN && cost_ns >= first_ns / 100)) {
			print_lock(printer, lock);
		} else {
			hidden++;
			hidden_ns += lock->wait_ns;
		}
	}
	if (hidden)
		fprintf(printer->stream,
			"\n%zu more, with %s of waiting in all: --all shows them.\n", hidden,
			format_duration(hidden_ns).text);
	return count;
}

void locks_print(FILE *stream, const struct query *query, const struct lock_list *locks, bool all)
{
	struct printer printer = { stream, query, all };
	if (!print_section(&printer, locks, SECTION_LOCKS, "CONTENDED LOCKS\n"))
		fputs("No thread was seen waiting for a lock.\n", stream);
	print_section(
		&printer, locks, SECTION_UNKNOWN,
		"\nFUTEXES OF UNKNOWN KIND (neither their memory nor their callers' names tell)\n");
	print_section(&printer, locks, SECTION_OTHERS,
		      "\nWAITS FOR WORK OR FOR OTHER THREADS (not contention)\n");
}
