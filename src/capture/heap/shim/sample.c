/* Chooses the sampling interval, and reports the blocks that it picks. */
#include "capture/heap/shim/shim.h"

/* A small program needs a short interval. It doubles with each so many samples, up to 512 KiB. */
#define FIRST_INTERVAL_LOG 12
#define FULL_INTERVAL_LOG 19
#define SAMPLES_PER_DOUBLING 256

/*
 * A loop that allocates and frees a large buffer would still be sampled a million times a second.
 * So a call site with too many samples in one second has a longer interval of its own, and the
 * others keep theirs. It starts the next second with that interval, and gets back the usual one as
 * it calms down. Samples that make the heap grow are not held against a site.
 */
#define SITE_BITS 10
#define SITE_ALLOWANCE 512
#define SITE_SAMPLES_PER_DOUBLING 128
#define INTERVAL_LOG_MAX 40

struct site {
	uint32_t second, samples;
	uint32_t first_log; /* of the interval that it began that second with; 0 for the usual */
	uint32_t most_blocks; /* in the process, at any of its samples in that second */
};

static struct site sites[1 << SITE_BITS];
static uint32_t process_samples;

/* The logarithm of the site's own interval, or 0 if it has none. */
static uint32_t site_log(const struct site *site)
{
	uint32_t samples = LOAD(site->samples), first_log = LOAD(site->first_log);
	if (first_log)
		return first_log + samples / SITE_SAMPLES_PER_DOUBLING;
	if (samples < SITE_ALLOWANCE)
		return 0;
	return FULL_INTERVAL_LOG + (samples - SITE_ALLOWANCE) / SITE_SAMPLES_PER_DOUBLING;
}

static void site_begin_second(struct site *site, uint32_t second)
{
	uint32_t log = LOAD(site->second) + 1 == second ? site_log(site) : 0;
	uint32_t relief = LOAD(site->samples) < SITE_SAMPLES_PER_DOUBLING / 2 ? 2 : 0;
	STORE(site->second, second);
	STORE(site->first_log, log >= FULL_INTERVAL_LOG + relief ? log - relief : 0);
	STORE(site->samples, 0);
	STORE(site->most_blocks, 0);
}

/* The stack pointer and the size tell apart threads, and the callers of a wrapper. */
static struct site *site_of(uintptr_t caller, size_t size)
{
	uint64_t size_class = (uint64_t)__builtin_clzl(size | 1) / 4;
	uint64_t hash =
		(caller ^ (uint64_t)(uintptr_t)&caller << 20 ^ size_class << 14) * GOLDEN_RATIO;
	struct site *site = &sites[hash >> (64 - SITE_BITS)];
	uint32_t second = LOAD(shim.area->second);
	if (LOAD(site->second) != second)
		site_begin_second(site, second);
	return site;
}

/* What a block stands for if the draw picks it, else 0. Its interval is at least 1 << `log`. */
static uint64_t weigh(size_t size, uint64_t draw, uintptr_t caller, unsigned int log)
{
	struct site *site = site_of(caller, size);
	if (heap_ring_used(LOAD(shim.area->positions)) > HEAP_RING_SIZE / 4)
		log = FULL_INTERVAL_LOG;
	log = site_log(site) ?: log;
	log = log < INTERVAL_LOG_MAX ? log : INTERVAL_LOG_MAX;
	if (draw >> (64 - log) >= size)
		return 0;
	uint32_t blocks = LOAD(block_count);
	if (blocks > LOAD(site->most_blocks))
		STORE(site->most_blocks, blocks);
	else
		STORE(site->samples, LOAD(site->samples) + 1);
	uint64_t interval = UINT64_C(1) << log;
	return size > interval ? size : interval;
}

static void set_interval(uint32_t samples)
{
	uint32_t log = FIRST_INTERVAL_LOG + samples / SAMPLES_PER_DOUBLING;
	STORE(process_samples, samples);
	STORE(shim.draw_shift, 64 - (log < FULL_INTERVAL_LOG ? log : FULL_INTERVAL_LOG));
}

/* Gives a new thread numbers of its own, and returns the first. */
static uint64_t seed(void)
{
	uint64_t value = (shim_now_ns() ^ (uintptr_t)&shim_thread) * GOLDEN_RATIO;
	shim_thread.random = (value ^ value >> 32) * GOLDEN_RATIO | 1;
	set_interval(LOAD(process_samples));
	uint64_t draw;
	sample_draw(0, &draw);
	return draw;
}

static void count_loss(void)
{
	__atomic_fetch_add(&shim.area->lost_blocks, 1, __ATOMIC_RELAXED);
}

void *sample_block(void *block, size_t size, uint64_t draw, uintptr_t caller)
{
	if (!ring_is_open()) {
		STORE(shim.draw_shift, 64 - INTERVAL_LOG_MAX);
		shim_thread.random |= 1;
		return block;
	}
	draw = draw ?: seed();
	if (!block || shim_thread.is_nested || python_has_finished())
		return block;
	unsigned int log = 64 - LOAD(shim.draw_shift);
	uint64_t weight = weigh(size, draw, caller, log);
	if (!weight)
		return block;
	if (log < FULL_INTERVAL_LOG)
		set_interval(LOAD(process_samples) + 1);
	/* The children of one parent would otherwise all make the same draws. */
	if (shim_thread.tid_owner != ring_pid())
		seed();

	struct block_claim claim = block_claim_new(block);
	struct heap_block_record record = { .id = claim.id, .size = size, .weight = weight };
	if (claim.slot && stack_write_record(HEAP_ALLOCATE, &record)) {
		block_keep(claim, block);
		return block;
	}
	if (claim.slot)
		block_abandon(claim);
	count_loss();
	return block;
}

/* No mapping is smaller than the first interval, so all count until their site is too busy. */
void sample_mapping(uintptr_t address, size_t size, uintptr_t caller)
{
	uint64_t draw;
	sample_draw(size, &draw);
	struct heap_block_record record = { .id = address, .size = size };
	record.weight = weigh(size, draw ?: seed(), caller, FIRST_INTERVAL_LOG);
	if (record.weight && !stack_write_record(HEAP_MAP, &record))
		count_loss();
}

void sample_remapping(uintptr_t address, size_t size, uintptr_t old_address, size_t old_size)
{
	struct heap_block_record record = {
		.id = address, .size = size, .old_id = old_address, .old_size = old_size
	};
	if (stack_write_record(HEAP_REMAP, &record))
		return;
	ring_write_free(HEAP_UNMAP, old_address, old_size);
	count_loss();
}
