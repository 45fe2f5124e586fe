#include "output/waits/lock_lines.h"

#include <inttypes.h>

#include "base/file.h"

#define CALLERS_SHOWN 6

static bool is_thread_start(const char *name)
{
	static const char *const prefixes[] = { "_start",  "__libc_start", "start_thread", "clone",
						"__clone", "thread_start", "libc.so.6+" };
	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++)
		if (text_starts_with(name, prefixes[i]))
			return true;
	return false;
}

struct lock_chain lock_chain_of(const struct function_table *functions, uint32_t stack,
				struct call_list *calls)
{
	stack_calls(functions, stack, calls);
	struct call site = stack_site(functions, stack);
	size_t leaf = calls->count - 1, root = 0;
	while (leaf && (calls->items[leaf].frame != site.frame ||
			calls->items[leaf].function != site.function))
		leaf--;
	while (root < leaf && is_thread_start(functions->items[calls->items[root].function].name))
		root++;
	return (struct lock_chain){ site, root, leaf };
}

static void append_chain(const struct query *query, uint32_t stack, bool all, struct buffer *out)
{
	const struct function_table *functions = &query->functions;
	AUTO(vector_deinit) struct call_list calls = { 0 };
	struct lock_chain chain = lock_chain_of(functions, stack, &calls);
	struct call site = chain.site;
	size_t leaf = chain.leaf, root = chain.root;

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
	const struct lock_line *a = left, *b = right;
	return COMPARE(b->ns, a->ns) ?: strcmp(a->text, b->text);
}

void lock_lines_init(struct lock_lines *lines, const struct query *query,
		     const struct lock_stacks *stacks, bool all)
{
	*lines = (struct lock_lines){ 0 };
	AUTO(index_map_deinit) struct index_map places = { 0 };
	vector_for_each(stack, stacks) {
		AUTO(vector_deinit) struct buffer text = { 0 };
		if (stack->stack)
			append_chain(query, stack->stack, all, &text);
		else
			buffer_append_text(&text, stack->unknown ? "unknown" :
								   "code that no sample caught");
		uint32_t id = string_intern(&lines->texts, buffer_text(&text));
		bool added;
		uint32_t *place = index_map_insert(&places, key_pair(id, stack->reason), &added);
		if (added) {
			*place = (uint32_t)lines->count;
			vector_push(lines, { string_text(&lines->texts, id), stack->stack,
					     stack->reason });
		}
		lines->items[*place].ns += stack->ns;
	}
	vector_sort(lines, compare_lines);
}

void lock_lines_deinit(struct lock_lines *lines)
{
	string_table_deinit(&lines->texts);
	vector_deinit(lines);
}
