#include <inttypes.h>

#include "analysis/totals.h"
#include "base/file.h"
#include "output/waits/locks.h"

#define LOCKS_SHOWN 8
#define LINES_SHOWN 4
#define CALLERS_SHOWN 6

/* Stacks that read the same. */
struct line {
	const char *text;
	uint64_t ns;
};

struct printer {
	FILE *stream;
	const struct query *query;
	bool all;
};

static bool is_thread_start(const char *name)
{
	static const char *const prefixes[] = { "_start",  "__libc_start", "start_thread", "clone",
						"__clone", "thread_start", "libc.so.6+" };
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return true;
	return false;
}

void lock_chain_append(const struct query *query, uint32_t stack, bool all, struct buffer *out)
{
	const struct function_table *functions = &query->functions;
	AUTO(vector_deinit) struct call_list calls = { 0 };
	stack_calls(functions, stack, &calls);
	struct call site = stack_site(functions, stack);
	size_t leaf = calls.count - 1, root = 0;
	while (leaf && (calls.items[leaf].frame != site.frame ||
			calls.items[leaf].function != site.function))
		leaf--;
	while (root < leaf && is_thread_start(functions->items[calls.items[root].function].name))
		root++;

	buffer_append_text(out, functions->items[site.function].name);
	if (site.line)
		buffer_printf(out, " %s:%" PRIu32,
			      path_base_name(profile_string(query->profile, site.file)), site.line);
	for (size_t shown = 0; leaf > root; shown++) {
		bool cut = shown == CALLERS_SHOWN && !all;
		buffer_printf(out, " <- %s",
			      cut ? "..." : functions->items[calls.items[--leaf].function].name);
		if (cut)
			break;
	}
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;
	return COMPARE(b->ns, a->ns) ?: strcmp(a->text, b->text);
}

static void print_stacks(const struct printer *printer, const char *title,
			 const struct lock_stacks *stacks, uint64_t whole_ns, bool with_activity)
{
	AUTO(string_table_deinit) struct string_table texts = { 0 };
	AUTO(vector_deinit) VECTOR(struct line) lines = { 0 };
	vector_for_each(stack, stacks) {
		AUTO(vector_deinit) struct buffer text = { 0 };
		if (with_activity && (stack->stack || stack->reason))
			buffer_printf(&text, "%s in ", wait_reason_name(stack->reason));
		if (stack->stack)
			lock_chain_append(printer->query, stack->stack, printer->all, &text);
		else
			buffer_printf(&text, "%s that no sample caught meanwhile",
				      stack->reason ? "code" : "a thread");
		uint32_t id = string_intern(&texts, buffer_text(&text));
		vector_resize(&lines, MAX(lines.count, id));
		lines.items[id - 1].text = string_text(&texts, id);
		lines.items[id - 1].ns += stack->ns;
	}
	vector_sort(&lines, compare_lines);

	if (lines.count)
		fprintf(printer->stream, "  %s\n", title);
	size_t shown = 0;
	vector_for_each(line, &lines) {
		if (!printer->all && shown && (shown == LINES_SHOWN || line->ns < whole_ns / 100))
			break;
		fprintf(printer->stream, "    %8s %4.0f%%  ", format_duration(line->ns).text,
			percent_of(line->ns, whole_ns));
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
		fprintf(stream, ": %s in %s wait%s by %s thread%s, the longest %s",
			format_duration(lock->wait_ns).text, format_count(lock->waits).text,
			plural(lock->waits), format_count(lock->threads).text,
			plural(lock->threads), format_duration(lock->longest_ns).text);
	fputc('\n', stream);

	print_stacks(printer, "Waiters", &lock->waiters, lock->wait_ns, false);
	print_stacks(printer, "Its holder meanwhile", &lock->holders, lock->wait_ns, true);
	if (!lock->holders.count && lock->wait_ns && lock->is_contention &&
	    !(printer->query->profile->recording.flags & RECORDING_WAKERS))
		fputs("  It does not say who holds it. As root, --capture bpf sees who lets it go.\n",
		      stream);
	print_stacks(printer, "CPU time in the kernel on its behalf", &lock->kernel_callers,
		     lock->kernel_cpu_ns, false);
}

/* Returns how many there are. */
static size_t print_section(const struct printer *printer, const struct lock_list *locks,
			    bool contention, const char *title)
{
	size_t count = 0, hidden = 0;
	uint64_t first_ns = 0, hidden_ns = 0;
	vector_for_each(lock, locks) {
		if (lock->is_contention != contention)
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
	if (!print_section(&printer, locks, true, "CONTENDED LOCKS\n"))
		fputs("No thread was seen waiting for a lock.\n", stream);
	print_section(
		&printer, locks, false,
		"\nCONDITION VARIABLES AND IDLE THREADS (waiting for work, not contention)\n");
}
