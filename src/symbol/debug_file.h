/*
 * Finding the files that hold a binary's debug information. Each result is the caller's, or NULL.
 */
#ifndef SYMBOL_DEBUG_FILE_H
#define SYMBOL_DEBUG_FILE_H

#include "symbol/binary.h"
#include "symbol/debug_search.h"

/* By build id, by .gnu_debuglink, and at last from debuginfod. Its `name` is its path. */
struct binary *debug_file_find(const struct binary *binary, const struct debug_search *search);

/* The file in which dwz put what `debug` shares with others. */
struct binary *debug_file_find_shared(const struct binary *debug,
				      const struct debug_search *search);

/* The small symbol table that some distributions leave in .gnu_debugdata. */
struct binary *debug_file_unpack_mini(const struct binary *binary, const struct notifier *notifier);

/* The first file at `path` under one of the search's roots that `accept` agrees to. */
struct binary *debug_file_open(const struct debug_search *search, const char *path,
			       bool (*accept)(const struct binary *found, const void *context),
			       const void *context);

#endif
