/* Draws a flame graph as one SVG file, with the root at the top. */
#ifndef OUTPUT_EXPORT_FLAME_H
#define OUTPUT_EXPORT_FLAME_H

#include "base/buffer.h"

struct flame_node {
	const char *name; /* any bytes */
	uint32_t parent; /* comes before it; node 0 is the root */
	double weight; /* with its children's, which lie from left to right in their order */
};

struct flame_key {
	uint32_t colour; /* 0xRRGGBB */
	const char *meaning;
};

struct flame_graph {
	const char *title, *subtitle;
	const struct flame_key *legend; /* ends with a zeroed one */
	VECTOR(struct flame_node) nodes;
	/* For each node that is wide enough to see: appends its figures, and returns its colour. */
	uint32_t (*describe)(const void *context, uint32_t node, struct buffer *figures);
	const void *context;
};

void flame_graph_write(const struct flame_graph *graph, FILE *stream);

/* From `from` at 0 to `to` at 1. */
uint32_t colour_blend(uint32_t from, uint32_t to, double part);

#endif
