/* Filling in the tables of a result. */
#ifndef RUN_STAT_TABLE_H
#define RUN_STAT_TABLE_H

#include "event/event.h"
#include "event/reading.h"
#include "run/stat/result.h"

/* Gives a zeroed table these events, and an empty whole. */
void stat_table_init(struct stat_table *table, const struct event_list *events);
/* Also accepts a zeroed one. */
void stat_table_deinit(struct stat_table *table);

/* All events come before any row. */
struct stat_event *stat_table_add_event(struct stat_table *table, const struct event *event);
/* `name` may be NULL. Earlier rows may move. */
struct stat_row *stat_table_add_row(struct stat_table *table, const char *name, uint32_t id);
/* Empties the rows, and the whole. */
void stat_table_clear(struct stat_table *table);

/* Sets the reason, unless it has one, and destroys `err`. */
void stat_event_refuse(struct stat_event *event, struct error *err);

/* Adds one run's value. */
void stat_count_add(struct stat_count *count, double value, double share);
/* The same from a reading, which is multiplied by `scale` and made up for multiplexing. */
void stat_count_add_reading(struct stat_count *count, struct counter_reading reading, double scale);

/*
 * Gives every count its reason or its derived figure. `wall_ns` is 0 for rows with their own time.
 */
void stat_table_complete(struct stat_table *table, double wall_ns);

#endif
