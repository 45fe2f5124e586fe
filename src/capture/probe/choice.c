/* Chooses a prober by trying it on two functions of our own, which also measures its cost. */
#include "base/clock.h"
#include "base/statistics.h"
#include "capture/probe/probe.h"
#include "capture/procfs.h"
#include "config.h"

#if defined(__x86_64__) || defined(__aarch64__)

#define TRIAL_CALLS 100

__attribute__((visibility("hidden"))) void trial_stepped(void), trial_emulated(void),
	trial_exit(void);

__asm__(".pushsection .text\n"
	".p2align 4\n"
	".globl trial_stepped, trial_emulated, trial_exit\n"
#if defined(__x86_64__)
	"trial_stepped: mov %rdi, %rax; jmp 1f\n"
	"trial_emulated: push %rbp; pop %rbp\n"
#else
	"trial_stepped: mov x0, x1; b 1f\n"
	"trial_emulated: mov x0, x1\n"
#endif
	"trial_exit: 1: ret\n"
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

static struct error *measure(struct prober *prober, void (*function)(void), struct probe_cost *out)
{
	TRY(add_own(prober, function));
	double call_ns[TRIAL_CALLS], within_ns[TRIAL_CALLS];
	for (size_t i = 0; i < TRIAL_CALLS; i++) {
		uint64_t start_ns = clock_now_ns();
		function();
		call_ns[i] = (double)(clock_now_ns() - start_ns);
	}
	AUTO(vector_deinit) struct probe_hits hits = { 0 };
	prober->ops->collect(prober, &hits);
	if (hits.count != 2 * ARRAY_SIZE(within_ns))
		return error_create("%s do not work on this machine", prober->ops->name);
	for (size_t i = 0; i < TRIAL_CALLS; i++)
		within_ns[i] = (double)elapsed_ns(hits.items[2 * i].time_ns,
						  hits.items[2 * i + 1].time_ns);
	out->call_ns = (uint32_t)median_of(call_ns, TRIAL_CALLS);
	out->within_ns = (uint32_t)median_of(within_ns, TRIAL_CALLS);
	return NULL;
}

static struct error *try_prober(const struct prober_ops *ops, struct prober **out,
				struct probe_cost costs[ENTRY_KIND_COUNT])
{
	TRY(ops->create(out));
	struct error *err = add_own(*out, trial_exit)					?:
				    measure(*out, trial_stepped, &costs[ENTRY_STEPPED]) ?:
				    measure(*out, trial_emulated, &costs[ENTRY_EMULATED]);
	if (err)
		ops->destroy(TAKE(*out));
	else
		ops->remove(*out, 0, UINT32_MAX);
	return err;
}

struct error *prober_create(struct prober **out, struct probe_cost costs[ENTRY_KIND_COUNT])
{
#if HAVE_BPF
	if (!error_discard(try_prober(&uprobe_prober, out, costs)))
		return NULL;
#endif
	return try_prober(&breakpoint_prober, out, costs);
}

#else

struct error *prober_create(struct prober **out, struct probe_cost costs[ENTRY_KIND_COUNT])
{
	return error_advise(error_create("functions can be timed only on x86-64 and arm64"),
			    "mark a region with libhotwait");
}

#endif
