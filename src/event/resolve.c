#include "event/resolve.h"

#include <ctype.h>
#include <errno.h>
#include <fnmatch.h>
#include <linux/hw_breakpoint.h>

#include "event/catalog.h"
#include "event/generic.h"
#include "event/tracepoint.h"
#include "event/vendor.h"

bool resolve_number(const char *text, uint64_t *value)
{
	if (!isdigit((unsigned char)*text))
		return false;
	char *end;
	errno = 0;
	*value = strtoull(text, &end, text[0] == '0' && tolower(text[1]) == 'x' ? 16 : 10);
	return !errno && !*end;
}

/* Appends an event to the id that is being defined. `pmu` may be NULL. */
static struct event *add_event(struct resolver *resolver, const struct pmu *pmu, uint32_t type,
			       uint64_t config)
{
	struct event_list *list = resolver->list;
	struct event event = {
		.attr = { .size = sizeof(event.attr), .type = type, .config = config },
		.leader = list->count,
		.id = list->id_count,
		.scale = 1,
	};
	if (pmu && (pmu->is_uncore || (pmu->is_core && resolver->pmus.core_count > 1))) {
		event.is_uncore = pmu->is_uncore;
		event.pmu_type = pmu->type;
		vector_for_each(cpu, &pmu->cpus)
			vector_push(&event.cpus, *cpu);
	}
	return vector_push(list, event);
}

/* Parts "name=value" in place. A name alone has no value. */
static char *split_term(char *term)
{
	strsep(&term, "=");
	return term;
}

static struct error *apply_call_graph(struct event *event, const char *text)
{
	static const char *const names[] = { CALL_GRAPH_NAMES };
	for (size_t i = 0; text && i < ARRAY_SIZE(names); i++) {
		if (text_equal(names[i], text_equal(text, "no") ? "none" : text)) {
			event->call_graph = i;
			return NULL;
		}
	}
	return error_usage("call-graph= takes dwarf, fp, lbr or no");
}

/* The terms that any event takes, and then those of `pmu`, which may be NULL. */
static struct error *apply_term(struct event *event, const struct pmu *pmu, const char *name,
				const char *text)
{
	if (text_equal(name, "name")) {
		if (!text || !*text)
			return error_usage("name= needs a value");
		free(event->name);
		event->name = string_copy(text);
		return NULL;
	}

	if (text_equal(name, "call-graph"))
		return apply_call_graph(event, text);

	uint64_t value = 1;
	if (text && !resolve_number(text, &value))
		return error_usage("%s=%s: not a number", name, text);
	if (text_equal(name, "period") || text_equal(name, "freq")) {
		if (!text || !value || value > INT64_MAX)
			return error_usage("%s= needs a positive number", name);
		event->period = *name == 'p' ? value : 0;
		event->frequency = *name == 'f' ? value : 0;
		return NULL;
	}
	if (text_equal(name, "stack-size")) {
		event->stack_size = (uint32_t)MIN(value, UINT32_MAX);
		return NULL;
	}
	if (!pmu)
		return error_advise(
			error_usage("unknown term '%s'", name),
			"this event takes period=, freq=, name=, call-graph= and stack-size=");
	return pmu_set_term(pmu, name, value, &event->attr);
}

static struct error *apply_terms(struct event *event, const struct pmu *pmu, const char *text)
{
	AUTO(text_list_deinit) struct text_list terms = { 0 };
	text_list_split(&terms, text, ", ");
	vector_for_each(term, &terms) {
		const char *value = split_term(*term);
		if (!value || !text_equal(value, "?")) /* sysfs leaves this one to the user */
			TRY(apply_term(event, pmu, *term, value));
	}
	return NULL;
}

/* Makes `event` the PMU's event of this name, if it has one. */
static struct error *apply_alias(struct event *event, const struct pmu *pmu, const char *name,
				 bool *found)
{
	AUTO(mem_free) char *terms = pmu_event_terms(pmu, name);
	*found = terms;
	if (!terms)
		return NULL;
	event->attr.type = pmu->type;
	event->attr.config = 0;
	pmu_event_unit(pmu, name, event);
	return apply_terms(event, pmu, terms);
}

/* Makes `event` a generic one, counted by this core PMU alone. */
static struct error *apply_generic(const struct resolver *resolver, struct event *event,
				   const struct pmu *core, const struct generic_event *generic)
{
	event->attr.type = generic->type;
	event->attr.config = generic->config;
	event->is_cycles =
		generic->type == PERF_TYPE_HARDWARE && generic->config == PERF_COUNT_HW_CPU_CYCLES;
	if (!core || resolver->pmus.core_count < 2)
		return NULL;

	event->attr.config |= (uint64_t)core->type << PERF_PMU_TYPE_SHIFT;
	/* Arm's drivers took a PMU in the upper bits only in Linux 6.6; their own names always
	 * work. */
	bool found;
	return generic->arm_name ? apply_alias(event, core, generic->arm_name, &found) : NULL;
}

static struct error *add_generic(struct resolver *resolver, const struct generic_event *generic)
{
	if (generic->type == PERF_TYPE_SOFTWARE || resolver->pmus.core_count < 2)
		return apply_generic(resolver, add_event(resolver, NULL, 0, 0), NULL, generic);
	vector_for_each(pmu, &resolver->pmus) {
		if (pmu->is_core)
			TRY(apply_generic(resolver, add_event(resolver, pmu, 0, 0), pmu, generic));
	}
	return NULL;
}

/* rNNN */
static bool parse_raw(const char *name, uint64_t *config)
{
	if (*name != 'r')
		return false;
	AUTO(mem_free) char *number =
		string_format("%s%s", text_starts_with(name, "r0x") ? "" : "0x", name + 1);
	return resolve_number(number, config);
}

static void add_raw(struct resolver *resolver, uint64_t config)
{
	if (resolver->pmus.core_count < 2) {
		add_event(resolver, NULL, PERF_TYPE_RAW, config);
		return;
	}
	vector_for_each(pmu, &resolver->pmus) {
		if (pmu->is_core)
			add_event(resolver, pmu, pmu->type, config);
	}
}

/* ADDRESS[/LENGTH][:ACCESS] */
static struct error *add_breakpoint(struct resolver *resolver, const char *text)
{
	AUTO(mem_free) char *copy = string_copy(text);
	char *access = copy, *length_text = strsep(&access, ":");
	const char *address_text = strsep(&length_text, "/");
	const char *letters = access ?: "rw";

	uint32_t type = (strchr(letters, 'r') ? HW_BREAKPOINT_R : 0) |
			(strchr(letters, 'w') ? HW_BREAKPOINT_W : 0) |
			(strchr(letters, 'x') ? HW_BREAKPOINT_X : 0);
	uint64_t address, length = HW_BREAKPOINT_LEN_4;
#if defined(__x86_64__) || defined(__i386__)
	if (type == HW_BREAKPOINT_X)
		length = sizeof(long);
#endif
	if (!resolve_number(address_text, &address) || !type || letters[strspn(letters, "rwx")] ||
	    type > HW_BREAKPOINT_X || (length_text && !resolve_number(length_text, &length)))
		return error_advise(error_usage("not a breakpoint"),
				    "write mem:ADDRESS[/LENGTH][:r|w|rw|x]");

	struct event *event = add_event(resolver, NULL, PERF_TYPE_BREAKPOINT, 0);
	event->attr.bp_type = type;
	event->attr.bp_addr = address;
	event->attr.bp_len = length;
	event->period = 1;
	return NULL;
}

static struct error *add_pmu_aliases(struct resolver *resolver, const char *name)
{
	vector_for_each(pmu, &resolver->pmus) {
		AUTO(mem_free) char *terms = pmu_event_terms(pmu, name);
		bool found;
		if (terms)
			TRY(apply_alias(add_event(resolver, pmu, 0, 0), pmu, name, &found));
	}
	return NULL;
}

static bool add_vendor(struct resolver *resolver, const char *name)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	if (!vendor_event_encode(name, &attr))
		return false;
	const struct pmu *owner = NULL;
	vector_for_each(pmu, &resolver->pmus) {
		if (pmu->type == attr.type)
			owner = pmu;
	}
	add_event(resolver, owner, 0, 0)->attr = attr;
	return true;
}

/* Each match has an id of its own; the caller ends the last. */
static struct error *add_tracepoints(struct resolver *resolver, const char *pattern)
{
	AUTO(fd_close) int tracefs = -1;
	TRY(tracefs_open(&tracefs));
	AUTO(text_list_deinit) struct text_list names = { 0 };
	tracepoint_match(tracefs, pattern, &names);
	vector_for_each(name, &names) {
		uint64_t id;
		TRY(tracepoint_read_id(tracefs, *name, &id));
		resolver->list->id_count += name != names.items;
		struct event *event = add_event(resolver, NULL, PERF_TYPE_TRACEPOINT, id);
		event->name = string_copy(*name);
		event->tracepoint = TAKE(*name);
	}
	return NULL;
}

static struct error *add_looked_up(struct resolver *resolver, const char *name)
{
	size_t before = resolver->list->count;
	bool has_subsystem = strchr(name, ':') && !strstr(name, "::");
	AUTO(error_release) struct error *err =
		has_subsystem ? add_tracepoints(resolver, name) : add_pmu_aliases(resolver, name);
	if (resolver->list->count > before)
		return TAKE(err);
	if (add_vendor(resolver, name))
		return NULL;
	/* "cycles:q" is a mistyped modifier, and no tracepoint. */
	AUTO(mem_free) char *head = string_copy_n(name, strcspn(name, ":"));
	struct generic_event generic;
	if (has_subsystem && generic_event_find(head, &generic))
		return error_advise(error_usage("unknown modifier '%s'", name + strlen(head) + 1),
				    "the modifiers are " EVENT_MODIFIERS);
	return err ? TAKE(err) : catalog_unknown_event(resolver->list->pmu_folder, name);
}

struct error *resolve_name(struct resolver *resolver, const char *name)
{
	struct generic_event generic;
	uint64_t config;
	if (generic_event_find(name, &generic))
		TRY(add_generic(resolver, &generic));
	else if (parse_raw(name, &config))
		add_raw(resolver, config);
	else if (text_starts_with(name, "mem:"))
		TRY(add_breakpoint(resolver, name + strlen("mem:")));
	else
		TRY(add_looked_up(resolver, name));
	resolver->list->id_count++;
	return NULL;
}

static struct error *add_pmu_event(struct resolver *resolver, const struct pmu *pmu,
				   const char *text)
{
	if (pmu->type == PERF_TYPE_TRACEPOINT)
		return error_usage("tracepoints go by their names, as subsystem:name");
	struct event *event = add_event(resolver, pmu, pmu->type, 0);
	AUTO(text_list_deinit) struct text_list terms = { 0 };
	text_list_split(&terms, text, ", ");
	vector_for_each(term, &terms) {
		const char *value = split_term(*term);
		struct generic_event generic;
		uint64_t config;
		bool found = false;
		if (!value)
			TRY(apply_alias(event, pmu, *term, &found));
		if (found)
			continue;
		if (!value && pmu->is_core && generic_event_find(*term, &generic))
			TRY(apply_generic(resolver, event, pmu, &generic));
		else if (!value && parse_raw(*term, &config))
			event->attr.config = config;
		else
			TRY(apply_term(event, pmu, *term, value));
	}
	return NULL;
}

/* "imc" and "uncore_imc" both stand for uncore_imc_0, uncore_imc_1 and so on. */
static bool pmu_matches(const struct pmu *pmu, const char *pattern)
{
	if (!fnmatch(pattern, pmu->name, 0))
		return true;
	const char *name = pmu->name;
	if (text_starts_with(name, "uncore_") && !text_starts_with(pattern, "uncore_"))
		name += strlen("uncore_");
	if (!pmu->is_uncore || !text_starts_with(name, pattern))
		return false;
	name += strlen(pattern);
	return !name[strspn(name, "_0123456789")];
}

static struct error *unknown_pmu(const struct resolver *resolver, const char *name)
{
	AUTO(vector_deinit) struct buffer names = { 0 };
	vector_for_each(pmu, &resolver->pmus)
		buffer_printf(&names, " %s", pmu->name);
	return error_advise(error_usage("this machine has no PMU or event '%s'", name),
			    "its PMUs are:%s", buffer_text(&names));
}

struct error *resolve_with_terms(struct resolver *resolver, const char *head, const char *terms)
{
	struct event_list *list = resolver->list;
	size_t first = list->count;
	vector_for_each(pmu, &resolver->pmus) {
		if (pmu_matches(pmu, head))
			TRY(add_pmu_event(resolver, pmu, terms));
	}
	if (list->count > first) {
		list->id_count++;
		return NULL;
	}

	struct error *err = resolve_name(resolver, head);
	if (err && !strchr(head, ':')) {
		error_destroy(err);
		return unknown_pmu(resolver, head);
	}
	for (size_t i = first; !err && i < list->count; i++)
		err = apply_terms(&list->items[i], NULL, terms);
	return err;
}
