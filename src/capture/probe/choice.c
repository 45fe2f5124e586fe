/* Chooses a prober by trying it on a function of our own, which also measures its cost. */
#include "base/clock.h"
#include "base/statistics.h"
#include "capture/probe/probe.h"
#include "capture/procfs.h"
#include "config.h"

#if defined(__x86_64__) || defined(__aarch64__)

#define TRIAL_CALLS 100

__attribute__((visibility("hidden"))) void trial_entry(void), trial_return(void);

__asm__(".pushsection .text\n"
	".p2align 4\n"
#if defined(__x86_64__)
	"trial_entry: push %rbp; pop %rbp\n"
#else
	"trial_entry: mov x0, x1\n"
#endif
	"trial_return: ret\n"
	".popsection");

static void locate(void *context, const struct raw_map *map)
{
	struct probe_place *place = context;
	if (place->address - map->start < map->size)
		*place = (struct probe_place){ place->address, map->start, map->start + map->size,
					       place->address - map->start + map->file_offset };
}

static struct error *add_own(struct prober *prober, void (*function)(void))
{
	struct probe_place place = { (uintptr_t)function };
	procfs_read_maps((uint32_t)getpid(), locate, &place);
	return prober->ops->add(prober, (uint32_t)getpid(), &place);
}

/* Leaves only their own hits in `hits`. */
static uint32_t time_calls(struct prober *prober, struct probe_hits *hits)
{
	double ns[TRIAL_CALLS];
	for (size_t i = 0; i < TRIAL_CALLS; i++) {
		uint64_t start_ns = clock_now_ns();
		trial_entry();
		ns[i] = (double)(clock_now_ns() - start_ns);
	}
	hits->count = 0;
	prober->ops->collect(prober, hits);
	return (uint32_t)median_of(ns, TRIAL_CALLS);
}

static struct error *measure(struct prober *prober, struct probe_costs *out)
{
	AUTO(vector_deinit) struct probe_hits hits = { 0 };
	TRY(add_own(prober, trial_entry));
	out->entry_ns = time_calls(prober, &hits);
	TRY(add_own(prober, trial_return));
	out->return_ns = (uint32_t)elapsed_ns(out->entry_ns, time_calls(prober, &hits));
	double within_ns[TRIAL_CALLS];
	if (hits.count != 2 * ARRAY_SIZE(within_ns))
		return error_create("%s do not work on this machine", prober->ops->name);
	for (size_t i = 0; i < TRIAL_CALLS; i++)
		within_ns[i] = (double)elapsed_ns(hits.items[2 * i].time_ns,
						  hits.items[2 * i + 1].time_ns);
	out->within_ns = (uint32_t)median_of(within_ns, TRIAL_CALLS);
	return NULL;
}

static struct error *try_prober(const struct prober_ops *ops, struct prober **out,
				struct probe_costs *costs)
{
	TRY(ops->create(out));
	struct error *err = measure(*out, costs);
	if (err)
		ops->destroy(TAKE(*out));
	else
		ops->remove(*out, 0, UINT32_MAX);
	return err;
}

struct error *prober_create(struct prober **out, struct probe_costs *costs)
{
#if HAVE_BPF
	if (!error_discard(try_prober(&uprobe_prober, out, costs)))
		return NULL;
#endif
	return try_prober(&breakpoint_prober, out, costs);
}

#else

struct error *prober_create(struct prober **out, struct probe_costs *costs)
{
	return error_advise(error_create("functions can be timed only on x86-64 and arm64"),
			    "mark a region with libhotwait");
}

#endif
