#include "output/export/flame.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"
#include "src/output/export/flame_files.h"

/* In pixels, at the width that the file has where nothing else sets one. */
#define WIDTH 1200
#define HEADING_HEIGHT 76
#define ROW_HEIGHT 18
#define KEY_LETTER_WIDTH 7
/* As a share of the whole. */
#define NARROWEST 1e-4

struct box {
	double x, next_child_x;
	uint32_t depth;
};

uint32_t colour_blend(uint32_t from, uint32_t to, double part)
{
	uint32_t colour = 0;
	for (unsigned int shift = 0; shift < 24; shift += 8) {
		double channel = (from >> shift & 0xff) * (1 - part) + (to >> shift & 0xff) * part;
		colour |= (uint32_t)lround(channel) << shift;
	}
	return colour;
}

static void print_escaped(FILE *stream, const char *text)
{
	AUTO(vector_deinit) struct buffer printable = { 0 };
	text_append_printable(&printable, text);
	for (const char *at = buffer_text(&printable); *at;) {
		uint32_t code;
		unsigned int length = utf8_decode(at, &code);
		if (code == '<' || code == '>' || code == '&')
			fprintf(stream, "&#%" PRIu32 ";", code);
		else if (code == 0xfffe || code == 0xffff) /* XML has no way to write these */
			fputc('_', stream);
		else
			fwrite(at, 1, length, stream);
		at += length;
	}
}

static void print_heading(const struct flame_graph *graph, unsigned int rows, FILE *stream)
{
	fprintf(stream,
		"<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\">\n"
		"<style>\n%s</style>\n<rect width=\"100%%\" height=\"100%%\" fill=\"#fff\"/>\n"
		"<text id=\"title\" x=\"1%%\" y=\"24\">",
		WIDTH, HEADING_HEIGHT + (rows + 1) * ROW_HEIGHT, flame_css);
	print_escaped(stream, graph->title);
	fputs("</text>\n<text class=\"note\" x=\"1%\" y=\"44\">", stream);
	print_escaped(stream, graph->subtitle);
	fputs("</text>\n<text id=\"search\" class=\"note\" x=\"99%\" y=\"64\"/>\n<svg x=\"1%\">\n",
	      stream);
	size_t x = 0;
	for (const struct flame_key *key = graph->legend; key->meaning; key++) {
		fprintf(stream,
			"<rect x=\"%zu\" y=\"55\" width=\"10\" height=\"10\" rx=\"2\" "
			"fill=\"#%06" PRIx32
			"\"/><text class=\"note\" x=\"%zu\" y=\"64\">%s</text>\n",
			x, key->colour, x + 15, key->meaning);
		x += 30 + KEY_LETTER_WIDTH * strlen(key->meaning);
	}
	fputs("</svg>\n", stream);
}

/* Each frame is an <svg> of its own, which cuts its name off at whatever width it is shown. */
static void print_frame(const struct flame_graph *graph, uint32_t index, const struct box *box,
			FILE *stream)
{
	const struct flame_node *node = &graph->nodes.items[index];
	double whole = graph->nodes.items[0].weight;
	AUTO(vector_deinit) struct buffer figures = { 0 };
	uint32_t colour = graph->describe(graph->context, index, &figures);

	fprintf(stream,
		"<svg x=\"%.5f%%\" y=\"%" PRIu32 "\" width=\"%.5f%%\" height=\"%d\"><title>",
		100 * box->x / whole, box->depth * ROW_HEIGHT, 100 * node->weight / whole,
		ROW_HEIGHT);
	print_escaped(stream, node->name);
	fputc('\n', stream);
	print_escaped(stream, buffer_text(&figures));
	fprintf(stream,
		"</title><rect width=\"100%%\" height=\"100%%\" fill=\"#%06" PRIx32 "\"/>"
		"<text x=\"4\" y=\"13\">",
		colour);
	print_escaped(stream, node->name);
	fputs("</text></svg>\n", stream);
}

static bool is_visible(const struct flame_graph *graph, uint32_t node)
{
	return graph->nodes.items[node].weight > NARROWEST * graph->nodes.items[0].weight;
}

void flame_graph_write(const struct flame_graph *graph, FILE *stream)
{
	AUTO(mem_free) struct box *boxes = mem_alloc(graph->nodes.count, sizeof(*boxes));
	unsigned int rows = 1;
	for (uint32_t i = 1; i < graph->nodes.count; i++) {
		struct box *parent = &boxes[graph->nodes.items[i].parent];
		boxes[i] = (struct box){ parent->next_child_x, parent->next_child_x,
					 parent->depth + 1 };
		parent->next_child_x += graph->nodes.items[i].weight;
		if (is_visible(graph, i))
			rows = MAX(rows, boxes[i].depth + 1);
	}

	print_heading(graph, rows, stream);
	fprintf(stream, "<svg id=\"frames\" x=\"1%%\" y=\"%d\" width=\"98%%\">\n", HEADING_HEIGHT);
	for (uint32_t i = 0; i < graph->nodes.count; i++)
		if (is_visible(graph, i))
			print_frame(graph, i, &boxes[i], stream);
	fprintf(stream, "</svg>\n<script><![CDATA[\n%s]]></script>\n</svg>\n", flame_js);
}
