/* The grammar of -e: lists, groups, modifiers and OProfile's form. resolve.c knows the names. */
#include "event/resolve.h"

/* A list may come from a file, one event to a line. */
#define SPACES " \t\r\n"

static void truncate_list(struct event_list *list, size_t count)
{
	while (list->count > count) {
		struct event *event = &list->items[--list->count];
		free(event->name);
		free(event->tracepoint);
		free(event->unit);
		vector_deinit(&event->cpus);
	}
}

void event_list_deinit(struct event_list *list)
{
	truncate_list(list, 0);
	vector_deinit(list);
	list->id_count = 0;
}

const struct event *event_list_named(const struct event_list *list, size_t id)
{
	const struct event *event = &list->items[id];
	while (event->id != id)
		event++;
	return event;
}

static bool is_modifiers(const char *text)
{
	return *text && !text[strspn(text, "ukhIGHpPDe")];
}

static void apply_levels(struct event *event, bool user, bool kernel, bool hypervisor)
{
	event->attr.exclude_user = !user;
	event->attr.exclude_kernel = !kernel;
	event->attr.exclude_hv = !hypervisor;
	event->kernel_required = kernel;
}

void event_list_set_levels(struct event_list *list, const char *levels)
{
	vector_for_each(event, list)
		if (levels)
			apply_levels(event, *levels == 'u', *levels == 'k', false);
}

static struct error *apply_modifiers(struct event *event, const char *text)
{
	if (!is_modifiers(text))
		return error_advise(error_usage("unknown modifier '%s'", text),
				    "the modifiers are " EVENT_MODIFIERS);
	struct perf_event_attr *attr = &event->attr;
	if (strpbrk(text, "ukh"))
		apply_levels(event, strchr(text, 'u'), strchr(text, 'k'), strchr(text, 'h'));
	if (strpbrk(text, "GH")) {
		attr->exclude_guest = !strchr(text, 'G');
		attr->exclude_host = !strchr(text, 'H');
	}
	for (const char *letter = text; *letter; letter++) {
		if (*letter == 'p' && attr->precise_ip == 3)
			return error_usage("the highest precision is :ppp");
		attr->precise_ip += *letter == 'p';
		attr->exclude_idle |= *letter == 'I';
		attr->pinned |= *letter == 'D';
		attr->exclusive |= *letter == 'e';
		event->most_precise |= *letter == 'P';
	}
	return NULL;
}

static bool is_oprofile_form(const char *text)
{
	const char *count = strchr(text, ':');
	if (!count || text_starts_with(text, "mem:"))
		return false;
	size_t digits = strspn(++count, "0123456789");
	return digits && (!count[digits] || count[digits] == ':');
}

/* NAME:COUNT[:UNITMASK[:KERNEL[:USER]]] */
static struct error *parse_oprofile(struct resolver *resolver, char *text)
{
	const char *name = strsep(&text, ":"), *count = strsep(&text, ":");
	const char *mask = strsep(&text, ":") ?: "0";
	const char *kernel = strsep(&text, ":") ?: "1", *user = strsep(&text, ":") ?: "1";
	uint64_t period, mask_bits, in_kernel, in_user;
	if (text || !resolve_number(count, &period) || !period || period > INT64_MAX ||
	    !resolve_number(kernel, &in_kernel) || !resolve_number(user, &in_user) ||
	    (in_kernel | in_user) != 1)
		return error_advise(
			error_usage("not an event in OProfile's form"),
			"write NAME:COUNT[:UNITMASK[:KERNEL[:USER]]], with a COUNT above 0, and 1 for KERNEL, USER or both");

	bool no_mask = !*mask || (resolve_number(mask, &mask_bits) && !mask_bits);
	AUTO(mem_free) char *masked = string_format("%s:%s", name, mask);
	struct event_list *list = resolver->list;
	size_t first = list->count;
	TRY(resolve_name(resolver, no_mask ? name : masked));
	for (size_t i = first; i < list->count; i++) {
		list->items[i].period = period;
		if (in_kernel != in_user)
			apply_levels(&list->items[i], in_user, in_kernel, false);
	}
	return NULL;
}

/* Resolves `text`, which it cuts up, and leaves `modifiers` pointing into it if it has any. */
static struct error *parse_body(struct resolver *resolver, char *text, const char **modifiers)
{
	char *slash = text_starts_with(text, "mem:") ? NULL : strchr(text, '/');
	if (slash) {
		char *closing = strchr(slash + 1, '/');
		if (!closing)
			return error_usage("the closing / is missing");
		*slash = *closing = '\0';
		if (closing[1])
			*modifiers = closing + 1 + (closing[1] == ':');
		return resolve_with_terms(resolver, text, slash + 1);
	}
	if (is_oprofile_form(text))
		return parse_oprofile(resolver, text);

	char *colon = strrchr(text, ':');
	if (colon && is_modifiers(colon + 1)) {
		*colon = '\0';
		*modifiers = colon + 1;
	}
	return resolve_name(resolver, text);
}

static void classify(struct event *event)
{
	bool software = event->attr.type == PERF_TYPE_SOFTWARE;
	uint64_t config = event->attr.config;
	event->is_clock = software &&
			  (config == PERF_COUNT_SW_CPU_CLOCK || config == PERF_COUNT_SW_TASK_CLOCK);
	event->happens_in_kernel = software && (config == PERF_COUNT_SW_CONTEXT_SWITCHES ||
						config == PERF_COUNT_SW_CPU_MIGRATIONS ||
						config == PERF_COUNT_SW_CGROUP_SWITCHES);
	/*
	 * The tracepoints of single system calls carry the user's registers, and so pass for user.
	 */
	if (event_is_tracepoint(event))
		event->happens_in_kernel = !text_starts_with(event->tracepoint, "syscalls:");
	event->kernel_required |= event->happens_in_kernel;
}

static struct error *parse_event(struct resolver *resolver, const char *text)
{
	struct event_list *list = resolver->list;
	size_t first = list->count;
	AUTO(mem_free) char *body = string_copy(text);
	const char *modifiers = NULL;
	struct error *err = parse_body(resolver, body, &modifiers);
	for (size_t i = first; !err && i < list->count; i++) {
		struct event *event = &list->items[i];
		event->name = event->name ?: string_copy(text);
		if (modifiers)
			err = apply_modifiers(event, modifiers);
		classify(event);
	}
	return err && !strstr(err->message, text) ? error_wrap(err, "event '%s'", text) : err;
}

/* The next event of a list, without the spaces around it. Commas between slashes are its own. */
static char *take_event(const char **text)
{
	const char *start = *text + strspn(*text, SPACES), *end = start;
	bool pairs_slashes = !text_starts_with(start, "mem:"), in_terms = false;
	for (; *end && (in_terms || !strchr(",{}", *end)); end++)
		in_terms ^= pairs_slashes && *end == '/';
	*text = end;
	while (end > start && strchr(SPACES, end[-1]))
		end--;
	return string_copy_n(start, (size_t)(end - start));
}

/* No group can span two PMUs, so on a hybrid CPU each kind of core gets one of its own. */
static void join_group(struct event_list *list, size_t first)
{
	bool split = false;
	for (size_t i = first; i < list->count; i++)
		split |= list->items[i].pmu_type != 0;
	for (size_t i = first; i < list->count; i++) {
		struct event *event = &list->items[i];
		event->is_grouped = true;
		event->leader = first;
		while (split && list->items[event->leader].pmu_type != event->pmu_type)
			event->leader++;
		if (event->leader != i) /* the kernel takes these from leaders only */
			event->attr.pinned = event->attr.exclusive = 0;
	}
}

static struct error *parse_next(struct resolver *resolver, const char **text)
{
	AUTO(mem_free) char *event = take_event(text);
	return *event ? parse_event(resolver, event) : error_usage("an event name is missing");
}

/* {EVENT,...}[:MODIFIERS] */
static struct error *parse_group(struct resolver *resolver, const char **text)
{
	struct event_list *list = resolver->list;
	size_t first = list->count;
	do {
		++*text;
		TRY(parse_next(resolver, text));
	} while (**text == ',');
	if (**text != '}')
		return error_usage("a group of events lacks its closing }");
	++*text;

	AUTO(mem_free) char *suffix = take_event(text);
	for (size_t i = first; *suffix && i < list->count; i++) {
		struct event *event = &list->items[i];
		const char *modifiers = suffix + (*suffix == ':');
		TRY(apply_modifiers(event, modifiers));
		AUTO(mem_free) char *name = event->name;
		event->name = string_format("%s:%s", name, modifiers);
	}
	join_group(list, first);
	return NULL;
}

static struct error *parse_list(struct resolver *resolver, const char *text)
{
	for (;; text++) {
		text += strspn(text, SPACES);
		TRY(*text == '{' ? parse_group(resolver, &text) : parse_next(resolver, &text));
		if (*text != ',')
			return *text ? error_usage("a stray %c among the events", *text) : NULL;
	}
}

struct error *event_list_parse(struct event_list *list, const char *text)
{
	struct resolver resolver = { .list = list };
	pmu_list_load(list->pmu_folder, &resolver.pmus);
	size_t count = list->count, id_count = list->id_count;
	struct error *err = parse_list(&resolver, text);
	if (err) {
		truncate_list(list, count);
		list->id_count = id_count;
	}
	pmu_list_deinit(&resolver.pmus);
	return err;
}
