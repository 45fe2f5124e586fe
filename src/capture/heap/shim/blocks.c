/*
 * The set of live sampled blocks: hash tables of growing size, whose buckets are one cache line
 * each. A block goes into the first table that has room in its bucket, and never moves.
 *
 * Records name a block by its slot, which stays claimed until its free is in the ring. So the
 * records of one slot are in order, even where another thread already has the same address again.
 */
#include "capture/heap/shim/shim.h"
#include "capture/heap/shim/system.h"

#define LEVELS 4
#define BUCKET_SLOTS 8
#define FREE 0
#define CLAIMED 1

uint16_t block_filter[1 << BLOCK_FILTER_BITS];
uint32_t block_count __attribute__((aligned(64)));
static uintptr_t *tables[LEVELS];

static unsigned int bucket_bits(unsigned int level)
{
	return 10 + 3 * level;
}

static struct block_claim claim_in(unsigned int level, const void *block, uintptr_t content)
{
	uintptr_t *table = __atomic_load_n(&tables[level], __ATOMIC_ACQUIRE);
	uint64_t hash = (uintptr_t)block * GOLDEN_RATIO;
	hash = (hash ^ hash >> 32) * GOLDEN_RATIO;
	uint32_t first = (uint32_t)(hash >> (64 - bucket_bits(level))) * BUCKET_SLOTS;
	for (uint32_t i = first; table && i < first + BUCKET_SLOTS; i++) {
		uintptr_t expected = content;
		if (LOAD(table[i]) == content &&
		    __atomic_compare_exchange_n(&table[i], &expected, CLAIMED, false,
						__ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
			return (struct block_claim){ &table[i], i * LEVELS + level };
	}
	return (struct block_claim){ 0 };
}

static void add_table(unsigned int level)
{
	size_t size = (sizeof(uintptr_t) * BUCKET_SLOTS) << bucket_bits(level);
	uintptr_t *none = NULL, *table = system_map(size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	if (table && !__atomic_compare_exchange_n(&tables[level], &none, table, false,
						  __ATOMIC_RELEASE, __ATOMIC_RELAXED))
		SYSTEM_CALL(SYS_munmap, table, size);
}

struct block_claim block_claim_new(const void *block)
{
	/* If it is there already, it was freed in some way that has no hook. */
	block_forget(block);
	struct block_claim claim = { 0 };
	for (unsigned int level = 0; level < LEVELS && !claim.slot; level++) {
		if (!LOAD(tables[level]))
			add_table(level);
		claim = claim_in(level, block, FREE);
	}
	return claim;
}

struct block_claim block_claim_existing(const void *block)
{
	struct block_claim claim = { 0 };
	if ((uintptr_t)block <= CLAIMED)
		return claim;
	for (unsigned int level = 0; level < LEVELS && !claim.slot && LOAD(tables[level]); level++)
		claim = claim_in(level, block, (uintptr_t)block);
	if (claim.slot) {
		__atomic_fetch_sub(block_filter_of(block), 1, __ATOMIC_RELAXED);
		__atomic_fetch_sub(&block_count, 1, __ATOMIC_RELAXED);
	}
	return claim;
}

void block_keep(struct block_claim claim, const void *block)
{
	__atomic_fetch_add(block_filter_of(block), 1, __ATOMIC_RELAXED);
	__atomic_fetch_add(&block_count, 1, __ATOMIC_RELAXED);
	__atomic_store_n(claim.slot, (uintptr_t)block, __ATOMIC_RELEASE);
}

void block_abandon(struct block_claim claim)
{
	__atomic_store_n(claim.slot, FREE, __ATOMIC_RELEASE);
}

void block_report_freed(struct block_claim claim)
{
	ring_write_free(HEAP_FREE, claim.id, 0);
	block_abandon(claim);
}

void blocks_disown(void)
{
	for (unsigned int level = 0; level < LEVELS; level++) {
		const uintptr_t *table = __atomic_load_n(&tables[level], __ATOMIC_ACQUIRE);
		for (uint32_t i = 0; table && i < (uint32_t)BUCKET_SLOTS << bucket_bits(level); i++)
			if (LOAD(table[i]) != FREE)
				ring_write_free(HEAP_FREE, i * LEVELS + level, 0);
	}
}
