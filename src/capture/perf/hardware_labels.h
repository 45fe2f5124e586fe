/* Turns what the processor says of a sample into labels: its memory access, and its branches. */
#ifndef CAPTURE_PERF_HARDWARE_LABELS_H
#define CAPTURE_PERF_HARDWARE_LABELS_H

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/label.h"

/* Holds the texts of one sample's labels. A zeroed one is ready. */
struct hardware_labels {
	uint64_t source; /* that the next four describe, once they are not empty */
	struct buffer description, level, snoop, tlb;
	struct buffer branches, latest_branch;
};

void hardware_labels_deinit(struct hardware_labels *texts);

/* Reads a sample's weight and data source, as far as `sample_type` has them. */
void hardware_labels_add_access(struct hardware_labels *texts, struct cursor *c,
				uint64_t sample_type, struct label_list *out);

/* `entries` holds `count` of struct perf_branch_entry, the latest first. */
void hardware_labels_add_branches(struct hardware_labels *texts, struct cursor entries,
				  uint64_t count, struct label_list *out);

#endif
