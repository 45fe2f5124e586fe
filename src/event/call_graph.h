/* The ways to find a sample's stack, for --call-graph and for an event's own call-graph= term. */
#ifndef EVENT_CALL_GRAPH_H
#define EVENT_CALL_GRAPH_H

enum call_graph {
	CALL_GRAPH_AUTO,
	CALL_GRAPH_DWARF,
	CALL_GRAPH_FP,
	CALL_GRAPH_NONE,
	CALL_GRAPH_LBR,
};

/* In that order. */
#define CALL_GRAPH_NAMES "auto", "dwarf", "fp", "none", "lbr"

#endif
