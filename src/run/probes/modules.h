/* The binaries that a process has mapped now, for placing probes in them. */
#ifndef RUN_PROBES_MODULES_H
#define RUN_PROBES_MODULES_H

#include "capture/probe/probe.h"
#include "capture/raw.h"
#include "symbol/function_index.h"
#include "unwind/exits.h"
#include "unwind/fde.h"

/* One executable mapping. */
struct module {
	uint32_t pid;
	struct raw_map map; /* it owns the path */
	bool is_opened; /* or that was tried */
	struct binary *binary;
	struct unwind_sections code;
	uint64_t bias; /* run-time address minus link-time address */
	struct function_index *functions;
	struct fde_section eh_frame; /* it gives the bounds of functions that have no symbol */
};

DEFINE_VECTOR(modules, struct module);

void modules_list(uint32_t pid, struct modules *out);
void modules_deinit(struct modules *modules);

/* Sets `binary`, `code` and `bias`. False if the file cannot be read, or is not for this machine.
 */
bool module_open(struct module *module);
/* Of an open module. */
struct function_index *module_functions(struct module *module);
/* For a link-time address. False if the mapping does not hold it. */
bool module_place(const struct module *module, uint64_t address, uint32_t cookie,
		  struct probe_place *out);

/* For the function at a link-time address. */
struct exit_search module_exit_search(struct module *module, uint64_t address);

#endif
