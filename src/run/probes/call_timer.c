#include "run/probes/call_timer.h"

#include <inttypes.h>
#include <signal.h>

#include "capture/method.h"
#include "capture/probe/entry_stop.h"
#include "capture/procfs.h"
#include "run/probes/plan.h"
#include "run/probes/return_sites.h"

/* Probes may take this share of the time, and besides that some credit, which can be saved up. */
#define COST_SHARE 0.05
#define CREDIT_NS (30.0 * NS_PER_MS)
#define CREDIT_MOST_NS (200.0 * NS_PER_MS)
/* Once so many calls have cost this share of the time since the one before, probes get cheaper. */
#define CHEAPER_SHARE 0.03
#define CHEAPER_AFTER_CALLS 200
/* Each uprobe takes the kernel tens of milliseconds to remove. */
#define EXITS_MOST 32
#define FORKS_MOST 64

/* A cookie is a function's index, and then one of these. */
enum role { ROLE_ENTRY, ROLE_EXIT, ROLE_RETURN_SITE };
#define ROLE_BITS 2
#define ROLE_MASK 3U

/* Which of the ways out of a function have probes. Return sites stand in for the others. */
enum exit_cover { EXITS_ALL, EXITS_SOME, EXITS_NONE };

struct timed_function {
	char *name;
	struct pairing pairing;
	bool is_active;
	enum exit_cover cover;
	struct return_sites return_sites;
	uint64_t dear_calls, last_entry_ns;
	uint32_t entry_cost_ns;
	bool has_caveat;
	double recent_cost_ns;
};

struct probed_process {
	uint32_t pid;
	bool is_late; /* it ran for a moment without its probes */
	struct probe_places places;
};

struct call_timer {
	const struct text_list *names;
	const struct capture_options *options;
	const struct raw_sink *sink;
	struct prober *prober;
	struct probe_costs costs;
	VECTOR(struct timed_function) functions;
	VECTOR(struct probed_process) processes;
	size_t fork_count;
	struct probe_hits hits;
	uint64_t began_ns, charged_ns;
	double credit_ns;
};

struct error *call_timer_create(const struct text_list *names,
				const struct capture_options *options, const struct raw_sink *sink,
				struct call_timer **out)
{
	if (capture_is_system_wide(options))
		return error_usage("--calls needs a program to run, or -p; not -a, -C or -G");
	AUTO(call_timer_release) struct call_timer *timer = NEW(struct call_timer);
	*timer = (struct call_timer){ names, options, sink };
	vector_resize(&timer->functions, names->count);
	struct error *err = prober_create(&timer->prober, &timer->costs);
	if (err)
		return error_wrap(err, "--calls");
	*out = TAKE(timer);
	return NULL;
}

static void forget_processes(struct call_timer *timer)
{
	vector_for_each(process, &timer->processes)
		vector_deinit(&process->places);
	vector_deinit(&timer->processes);
	timer->fork_count = 0;
}

void call_timer_destroy(struct call_timer *timer)
{
	if (!timer)
		return;
	if (timer->prober)
		timer->prober->ops->destroy(timer->prober);
	vector_for_each(function, &timer->functions) {
		pairing_deinit(&function->pairing);
		return_sites_deinit(&function->return_sites);
		free(function->name);
	}
	vector_deinit(&timer->functions);
	forget_processes(timer);
	vector_deinit(&timer->hits);
	free(timer);
}

static void deliver_name(const struct timed_function *function, const char *caveat,
			 uint64_t time_ns)
{
	struct raw_event event = raw_event_at(RAW_CALL, 0, 0, time_ns);
	event.call = function->pairing.like;
	event.call.outcome = RAW_CALL_NONE;
	event.call.caveat = caveat;
	raw_deliver(function->pairing.sink, &event);
}

static struct probed_process *find_process(const struct call_timer *timer, uint32_t pid)
{
	for (size_t i = timer->processes.count; i--;)
		if (timer->processes.items[i].pid == pid)
			return &timer->processes.items[i];
	return NULL;
}

static struct error *add_places(struct call_timer *timer, const struct probe_places *places,
				uint32_t cookie)
{
	struct probed_process *process = vector_last(&timer->processes);
	vector_for_each(each, places) {
		struct probe_place *place = vector_push(&process->places, *each);
		place->cookie = cookie;
		TRY(timer->prober->ops->add(timer->prober, process->pid, place));
	}
	return NULL;
}

static enum exit_cover choose_cover(const struct probe_plan *plan, size_t room)
{
	if (plan->has_all_exits && plan->exits.count <= MIN(room, EXITS_MOST))
		return EXITS_ALL;
	/*
	 * A call that left unseen must not be ended by a later one's return. Nor may one return be
	 * seen twice in Go, where that would end an outer call too.
	 */
	if (plan->reentry != REENTRY_REPLACES || plan->is_go)
		return EXITS_NONE;
	size_t count = plan->own_exits.count;
	return count && count < MIN(room, EXITS_MOST) ? EXITS_SOME : EXITS_NONE;
}

static struct error *probe_function(struct call_timer *timer, struct modules *modules,
				    uint32_t index)
{
	AUTO(probe_plan_deinit) struct probe_plan plan = { 0 };
	TRY(probe_plan_make(modules, timer->names->items[index], &plan));
	for (uint32_t i = 0; i < index; i++)
		if (text_equal(timer->functions.items[i].name, plan.name))
			return error_usage("%s is named twice", plan.name);
	const struct prober_ops *ops = timer->prober->ops;
	size_t room = ops->places_most / timer->names->count;
	if (plan.entries.count >= room)
		return error_advise(error_create("%s: %u %s are too few", plan.name,
						 ops->places_most, ops->name),
				    "time fewer functions%s",
				    geteuid() ? ", or record as root" : "");

	struct timed_function *function = &timer->functions.items[index];
	enum exit_cover cover = choose_cover(&plan, room - plan.entries.count);
	function->cover = MAX(function->cover, cover);
	function->name = function->name ?: TAKE(plan.name);
	function->is_active = true;
	function->return_sites =
		(struct return_sites){ timer->prober, index << ROLE_BITS | ROLE_RETURN_SITE };
	const struct probe_costs *costs = &timer->costs;
	uint32_t step_ns =
		plan.entry_is_stepped ? (uint32_t)elapsed_ns(costs->entry_ns, costs->return_ns) : 0;
	function->entry_cost_ns = costs->entry_ns + step_ns;
	function->pairing.sink = timer->sink;
	function->pairing.reentry = plan.reentry;
	function->pairing.like =
		(struct raw_call){ .kind = TIMED_FUNCTION,
				   .id = index,
				   .name = function->name,
				   .cost_ns = function->entry_cost_ns + costs->return_ns,
				   .bias_ns = costs->within_ns + step_ns,
				   .in_goroutine = plan.is_go };
	deliver_name(function, NULL, 0);
	/* No entry may be seen whose exit would not be. */
	if (cover != EXITS_NONE)
		TRY(add_places(timer, cover == EXITS_ALL ? &plan.exits : &plan.own_exits,
			       index << ROLE_BITS | ROLE_EXIT));
	return add_places(timer, &plan.entries, index << ROLE_BITS | ROLE_ENTRY);
}

static struct error *probe_process(struct call_timer *timer, uint32_t pid)
{
	if (find_process(timer, pid))
		return NULL;
	AUTO(modules_deinit) struct modules modules = { 0 };
	modules_list(pid, &modules);
	if (!modules.count)
		return error_create("--calls: cannot read the mappings of process %" PRIu32, pid);
	vector_push(&timer->processes, { pid });
	for (uint32_t i = 0; i < timer->functions.count; i++) {
		struct error *err = probe_function(timer, &modules, i);
		if (err)
			return error_wrap(err, "--calls");
	}
	timer->charged_ns = clock_now_ns();
	timer->began_ns = timer->began_ns ?: timer->charged_ns;
	timer->credit_ns = CREDIT_NS;
	return NULL;
}

struct error *call_timer_attach(struct call_timer *timer)
{
	vector_for_each(pid, &timer->options->pids)
		TRY(probe_process(timer, *pid));
	vector_for_each(tid, &timer->options->tids)
		TRY(probe_process(timer, procfs_process_of(*tid)));
	return NULL;
}

struct error *call_timer_launch(struct call_timer *timer, pid_t child, uint64_t held_ns[2])
{
	struct error *err = entry_stop_await(child);
	held_ns[0] = clock_now_ns();
	err = err ?: probe_process(timer, (uint32_t)child);
	held_ns[1] = clock_now_ns();
	if (err)
		kill(child, SIGKILL);
	else
		entry_stop_release(child);
	return err;
}

static void add_caveat(struct timed_function *function, const char *text)
{
	if (!function->has_caveat)
		deliver_name(function, text, 0);
	function->has_caveat = true;
}

static struct timed_function *function_of(const struct call_timer *timer, uint32_t cookie)
{
	return &timer->functions.items[cookie >> ROLE_BITS];
}

void call_timer_see(struct call_timer *timer, const struct raw_event *event)
{
	if (event->kind != RAW_FORK || event->pid == event->fork.parent_pid ||
	    timer->prober->ops->follows_forks)
		return;
	const struct probed_process *parent = find_process(timer, event->fork.parent_pid);
	if (!parent)
		return;
	if (timer->fork_count == FORKS_MOST) {
		vector_for_each(function, &timer->functions)
			add_caveat(function,
				   "It forked often, and only its first children were probed.");
		return;
	}
	/* This fails in a child that has called exec or is gone. */
	struct probed_process child = { event->pid, true };
	vector_for_each(place, &parent->places)
		if (function_of(timer, place->cookie)->is_active &&
		    !error_discard(timer->prober->ops->add(timer->prober, child.pid, place)))
			vector_push(&child.places, *place);
	if (child.places.count) {
		vector_push(&timer->processes, child);
		timer->fork_count++;
	}
}

/* Probes are set for whole processes. */
static bool is_wanted(const struct capture_options *options, const struct probe_hit *hit)
{
	bool is_named = !options->tids.count;
	vector_for_each(tid, &options->tids)
		is_named |= *tid == hit->tid;
	vector_for_each(pid, &options->pids)
		is_named |= *pid == hit->pid;
	return is_named;
}

static void take_entry(struct timed_function *function, const struct probe_hit *hit)
{
	pairing_enter(&function->pairing, hit);
	uint64_t gap_ns = elapsed_ns(function->last_entry_ns, hit->time_ns);
	function->dear_calls += function->pairing.like.cost_ns > CHEAPER_SHARE * (double)gap_ns;
	function->last_entry_ns = hit->time_ns;
	if (return_sites_note(&function->return_sites, hit) && function->cover == EXITS_NONE)
		return_sites_arm(&function->return_sites);
}

static void take_hit(struct call_timer *timer, const struct probe_hit *hit)
{
	struct timed_function *function = function_of(timer, hit->cookie);
	const struct probed_process *process = find_process(timer, hit->pid);
	if (!function->is_active || !is_wanted(timer->options, hit) ||
	    (!process && timer->options->no_children))
		return;
	if (process && process->is_late)
		add_caveat(function, "Calls in the first moments of a forked process are missing.");
	enum role role = hit->cookie & ROLE_MASK;
	if (role == ROLE_ENTRY)
		take_entry(function, hit);
	else if (role == ROLE_EXIT)
		pairing_exit(&function->pairing, hit, 0);
	else
		return_sites_pair(&function->return_sites, &function->pairing, *hit);
}

static void stop_timing(struct call_timer *timer, struct timed_function *function)
{
	timer->prober->ops->remove(timer->prober, function->pairing.like.id << ROLE_BITS,
				   ROLE_MASK);
	pairing_abandon(&function->pairing);
	return_sites_deinit(&function->return_sites);
	function->cover = EXITS_ALL;
	function->is_active = false;
}

static void let_go(struct call_timer *timer, struct timed_function *function, const char *why,
		   uint64_t time_ns)
{
	stop_timing(timer, function);
	AUTO(mem_free) char *text = string_format(
		"%s was timed for only the first %s: it is called so often that %s. Time a caller, "
		"or mark a region with libhotwait.",
		function->name, format_duration(elapsed_ns(timer->began_ns, time_ns)).text, why);
	function->has_caveat = true;
	deliver_name(function, text, time_ns);
	capture_note(timer->sink, "calls-let-go", "%s", text);
}

/*
 * A single step over a return costs a virtual machine ten times as much as an emulated jump in the
 * caller. The price is that the first call from a new place may go untimed.
 */
static void make_cheaper(struct call_timer *timer, struct timed_function *function)
{
	struct raw_call *like = &function->pairing.like;
	uint32_t cheaper_ns = function->entry_cost_ns + timer->costs.entry_ns;
	if (!function->is_active || function->dear_calls < CHEAPER_AFTER_CALLS ||
	    timer->costs.return_ns < 2 * timer->costs.entry_ns || like->cost_ns <= cheaper_ns ||
	    !return_sites_are_cheap(&function->return_sites) ||
	    !return_sites_arm(&function->return_sites))
		return;
	timer->prober->ops->remove(timer->prober, like->id << ROLE_BITS | ROLE_EXIT, 0);
	function->cover = EXITS_NONE;
	like->cost_ns = cheaper_ns;
}

/* Threads that run side by side pay side by side. */
static void charge(struct call_timer *timer, size_t hit_count, uint64_t until_ns)
{
	AUTO(index_map_deinit) struct index_map threads = { 0 };
	double cost_ns = 0;
	for (size_t i = 0; i < hit_count; i++) {
		struct timed_function *function = function_of(timer, timer->hits.items[i].cookie);
		double hit_ns = function->is_active ? function->pairing.like.cost_ns / 2.0 : 0;
		function->recent_cost_ns += hit_ns;
		cost_ns += hit_ns;
		index_map_insert(&threads, timer->hits.items[i].tid, NULL);
	}
	size_t lanes = index_map_count(&threads);
	if (lanes > 1)
		cost_ns /= (double)MIN(lanes, (size_t)sysconf(_SC_NPROCESSORS_ONLN));
	timer->credit_ns += COST_SHARE * (double)elapsed_ns(timer->charged_ns, until_ns) - cost_ns;
	timer->credit_ns = MIN(timer->credit_ns, CREDIT_MOST_NS);
	timer->charged_ns = MAX(timer->charged_ns, until_ns);

	struct timed_function *dearest = NULL;
	vector_for_each(function, &timer->functions) {
		if (timer->credit_ns >= 0)
			make_cheaper(timer, function);
		function->recent_cost_ns /= 2;
		if (function->is_active &&
		    (!dearest || function->recent_cost_ns > dearest->recent_cost_ns))
			dearest = function;
	}
	if (timer->credit_ns >= 0 || !dearest)
		return;
	let_go(timer, dearest, "probes would slow the program by over 5%", until_ns);
	timer->credit_ns = CREDIT_NS;
}

/* A third probe for each call is set only once some call may need it. */
static void cover_other_exits(struct timed_function *function)
{
	if (function->cover == EXITS_SOME &&
	    (function->pairing.open_count || function->pairing.has_missed))
		return_sites_arm(&function->return_sites);
}

static int compare_hits(const void *left, const void *right)
{
	const struct probe_hit *a = left, *b = right;
	return COMPARE(a->time_ns, b->time_ns);
}

void call_timer_collect(struct call_timer *timer, uint64_t until_ns)
{
	struct probe_hits *hits = &timer->hits;
	uint64_t whole_until_ns = timer->prober->ops->collect(timer->prober, hits);
	bool has_lost = whole_until_ns != UINT64_MAX;
	until_ns = has_lost ? whole_until_ns : until_ns;
	vector_sort(hits, compare_hits);
	size_t due = 0;
	for (; due < hits->count && hits->items[due].time_ns <= until_ns; due++)
		take_hit(timer, &hits->items[due]);
	charge(timer, due, until_ns);
	hits->count -= due;
	if (due)
		memmove(hits->items, hits->items + due, hits->count * sizeof(*hits->items));
	vector_for_each(function, &timer->functions) {
		if (has_lost && function->is_active)
			let_go(timer, function, "the recorder fell behind", until_ns);
		cover_other_exits(function);
	}
}

void call_timer_end_run(struct call_timer *timer, uint64_t until_ns)
{
	call_timer_collect(timer, until_ns);
	vector_for_each(function, &timer->functions)
		if (function->is_active)
			stop_timing(timer, function);
	forget_processes(timer);
	timer->prober->ops->collect(timer->prober, &timer->hits);
	timer->hits.count = 0;
}
