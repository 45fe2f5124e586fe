/* Sets of CPUs, as the kernel lists them. */
#ifndef EVENT_CPUS_H
#define EVENT_CPUS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

/* Freed by vector_deinit(). */
DEFINE_VECTOR(cpu_list, uint32_t);

/* Appends the CPUs of a text such as "0-3,8". False if it is anything else. */
bool cpu_list_parse(const char *text, struct cpu_list *list);
/* Appends the online CPUs, in rising order: always at least one. */
void cpu_list_online(struct cpu_list *list);
/* Appends those that are offline and may come online: none while SMT is switched off. */
void cpu_list_dormant(struct cpu_list *list);
bool cpu_list_has(const struct cpu_list *list, uint32_t cpu);

#endif
