/* The code that a JVM has generated: which piece holds an address, and which methods run there. */
#ifndef RUNTIME_HOTSPOT_CODE_CACHE_H
#define RUNTIME_HOTSPOT_CODE_CACHE_H

#include "runtime/hotspot/vm.h"

/* False until the JVM has set its code cache up. */
bool hotspot_read_heaps(struct hotspot *vm);
const struct code_heap *hotspot_find_heap(const struct hotspot *vm, uint64_t pc);

/* NULL if none holds `pc`. Valid until the epoch ends. */
struct blob *hotspot_find_blob(struct hotspot *vm, uint64_t pc);
void hotspot_forget_blobs(struct hotspot *vm);

/* Whether the compiler describes a call that returns to `pc`. It omits those of leaf routines. */
bool hotspot_describes_call(const struct blob *blob, uint64_t pc);
/* The id of the Java frame at a pc in compiled code. */
uint32_t hotspot_compiled_frame(struct hotspot *vm, struct blob *blob, uint64_t pc, bool is_return);

#endif
