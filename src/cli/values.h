/* Parsers for the values that options take. Each says the type of the field that it fills. */
#ifndef CLI_VALUES_H
#define CLI_VALUES_H

#include <stdint.h>

#include "cli/command.h"

option_parser parse_flag; /* bool, to true */
option_parser parse_flag_off; /* bool, to false */
option_parser parse_ignored; /* none */
option_parser parse_text; /* const char * */
option_parser parse_text_repeated; /* struct text_list: one item for each use of the option */
option_parser parse_text_list; /* struct text_list, from "a,b"; "a\,b" is one item */
option_parser parse_symbols; /* the same, but a comma within "<>" or "()" parts nothing */
option_parser parse_positive; /* uint64_t, from "12", "10k" or "2M" */
option_parser parse_id_list; /* struct id_list, from "1,4-6" */
option_parser parse_seconds; /* uint64_t nanoseconds, above 0, from "1.5", "200ms" or "2m" */
option_parser parse_percent; /* double, from "2.5" or "2.5%" */

/* The index of `text` in `choices`, which ends with NULL. */
struct error *parse_choice(const char *text, const char *const *choices, int *index);

/* For commands that take none. */
struct error *refuse_operands(char **operands);

#endif
