/* The bits are those of linux/perf_event.h. The words are those that scripts know from perf. */
#include "capture/perf/hardware_labels.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#include "base/text.h"

/* No processor keeps more, and the text of so many fits in a recording's string. */
#define BRANCHES_MAX 1024

/* Each has one name for each bit of its field, from the lowest. */
static const char *const operations[] = { "N/A", "LOAD", "STORE", "PFETCH", "EXEC", NULL };
static const char *const levels[] = { "N/A",
				      "",
				      "",
				      "L1",
				      "LFB",
				      "L2",
				      "L3",
				      "Local RAM",
				      "Remote RAM (1 hop)",
				      "Remote RAM (2 hops)",
				      "Remote Cache (1 hop)",
				      "Remote Cache (2 hops)",
				      "I/O",
				      "Uncached",
				      NULL };
static const char *const snoops[] = { "N/A", "None", "Hit", "Miss", "HitM", NULL };
static const char *const more_snoops[] = { "Fwd", "Peer", NULL };
static const char *const tlbs[] = { "N/A", "", "", "L1", "L2", "Walker", "Fault", NULL };
static const char *const locks[] = { "N/A", "Yes", NULL };
static const char *const blocks[] = { "N/A", "Data", "Addr", NULL };

/* Newer processors give the level as a number, beside the bits or in their place. */
static const char *const level_numbers[16] = {
	[1] = "L1",	    [2] = "L2",	  [3] = "L3",	[4] = "L4",    [9] = "CXL",  [10] = "I/O",
	[11] = "Any cache", [12] = "LFB", [13] = "RAM", [14] = "PMEM", [15] = "N/A",
};

void hardware_labels_deinit(struct hardware_labels *texts)
{
	struct buffer *all[] = { &texts->description, &texts->level,	&texts->snoop,
				 &texts->tlb,	      &texts->branches, &texts->latest_branch };
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		vector_deinit(all[i]);
}

static void append_choice(struct buffer *out, const char *name)
{
	buffer_printf(out, "%s%s", out->count ? " or " : "", name);
}

static void append_bits(struct buffer *out, uint64_t bits, const char *const *names)
{
	for (; *names; names++, bits >>= 1)
		if ((bits & 1) && **names)
			append_choice(out, *names);
}

/* The field of the levels and that of the TLBs have these two bits in the same place. */
static const char *outcome_of(uint64_t bits)
{
	return bits & PERF_MEM_LVL_HIT ? " hit" : bits & PERF_MEM_LVL_MISS ? " miss" : "";
}

static const char *text_or(struct buffer *text, const char *fallback)
{
	if (!text->count)
		buffer_append_text(text, fallback);
	return buffer_text(text);
}

static void append_field(struct buffer *out, const char *title, uint64_t bits,
			 const char *const *names, const char *fallback)
{
	AUTO(vector_deinit) struct buffer text = { 0 };
	append_bits(&text, bits, names);
	buffer_printf(out, "|%s %s", title, text_or(&text, fallback));
}

/* The description names the level both ways, and `level` only once. */
static void describe_level(struct hardware_labels *texts, uint64_t source)
{
	uint64_t bits = source >> PERF_MEM_LVL_SHIFT;
	const char *number = level_numbers[source >> PERF_MEM_LVLNUM_SHIFT & 15];
	const char *remote = source >> PERF_MEM_REMOTE_SHIFT & 1 ? "Remote " : "";
	AUTO(vector_deinit) struct buffer both = { 0 };
	append_bits(&both, bits, levels);
	if (number && !text_equal(number, "N/A"))
		buffer_printf(&texts->level, "%s%s%s", remote, number, outcome_of(bits));
	else
		buffer_printf(&texts->level, "%s%s", both.count ? buffer_text(&both) : "N/A",
			      outcome_of(bits));
	if (number)
		buffer_printf(&both, "%s%s%s", both.count ? " or " : "", remote, number);
	buffer_printf(&texts->description, "|LVL %s%s", text_or(&both, "N/A"), outcome_of(bits));
}

static void describe_source(struct hardware_labels *texts, uint64_t source)
{
	struct buffer *out = &texts->description;
	texts->source = source;
	out->count = texts->level.count = texts->snoop.count = texts->tlb.count = 0;
	buffer_printf(out, "%" PRIx64 " ", source);
	append_field(out, "OP", source >> PERF_MEM_OP_SHIFT, operations, "No");
	describe_level(texts, source);
	append_bits(&texts->snoop, source >> PERF_MEM_SNOOP_SHIFT, snoops);
	append_bits(&texts->snoop, source >> PERF_MEM_SNOOPX_SHIFT, more_snoops);
	buffer_printf(out, "|SNP %s", text_or(&texts->snoop, "N/A"));
	append_bits(&texts->tlb, source >> PERF_MEM_TLB_SHIFT, tlbs);
	text_or(&texts->tlb, "N/A");
	buffer_append_text(&texts->tlb, outcome_of(source >> PERF_MEM_TLB_SHIFT));
	buffer_printf(out, "|TLB %s", buffer_text(&texts->tlb));
	append_field(out, "LCK", source >> PERF_MEM_LOCK_SHIFT, locks, "No");
	append_field(out, "BLK ", source >> PERF_MEM_BLK_SHIFT, blocks, "N/A");
}

void hardware_labels_add_access(struct hardware_labels *texts, struct cursor *c,
				uint64_t sample_type, struct label_list *out)
{
	/* The structure's lowest 32 bits are the weight, in either byte order. */
	if (sample_type & (PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT)) {
		uint64_t mask = sample_type & PERF_SAMPLE_WEIGHT ? UINT64_MAX : UINT32_MAX;
		vector_push(out, { LABEL_LOCAL_WEIGHT, .number = cursor_u64(c) & mask });
	}
	if (!(sample_type & PERF_SAMPLE_DATA_SRC))
		return;
	uint64_t source = cursor_u64(c);
	if (source != texts->source || !texts->description.count)
		describe_source(texts, source);
	vector_push(out, { LABEL_DATA_SRC, buffer_text(&texts->description) });
	vector_push(out, { LABEL_MEM, buffer_text(&texts->level) });
	vector_push(out, { LABEL_SNOOP, buffer_text(&texts->snoop) });
	vector_push(out, { LABEL_TLB, buffer_text(&texts->tlb) });
}

/* Big-endian compilers fill bit fields from the top. */
static unsigned int bit_field(const struct cursor *c, uint64_t word, unsigned int first,
			      unsigned int width)
{
	return word >> (c->big_endian ? 64 - first - width : first) & ((1U << width) - 1);
}

void hardware_labels_add_branches(struct hardware_labels *texts, struct cursor entries,
				  uint64_t count, struct label_list *out)
{
	texts->branches.count = texts->latest_branch.count = 0;
	for (uint64_t i = 0; i < MIN(count, BRANCHES_MAX); i++) {
		uint64_t from = cursor_u64(&entries), to = cursor_u64(&entries);
		uint64_t flags = cursor_u64(&entries);
		if (i == 0)
			buffer_printf(&texts->latest_branch, "0x%" PRIx64 "/0x%" PRIx64, from, to);
		/* FROM/TO/mispredicted or predicted/in a transaction/its abort/cycles/ */
		buffer_printf(&texts->branches, "%s0x%" PRIx64 "/0x%" PRIx64 "/%c/%c/%c/%u/",
			      i ? "  " : "", from, to,
			      "-MPM"[bit_field(&entries, flags, 0, 1) |
				     bit_field(&entries, flags, 1, 1) << 1],
			      "-X"[bit_field(&entries, flags, 2, 1)],
			      "-A"[bit_field(&entries, flags, 3, 1)],
			      bit_field(&entries, flags, 4, 16));
	}
	if (!count)
		return;
	vector_push(out, { LABEL_BRSTACK, buffer_text(&texts->branches) });
	vector_push(out, { LABEL_BRANCH, buffer_text(&texts->latest_branch) });
}
