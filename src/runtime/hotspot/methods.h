/* Java methods: their names, files and lines. */
#ifndef RUNTIME_HOTSPOT_METHODS_H
#define RUNTIME_HOTSPOT_METHODS_H

#include "runtime/hotspot/vm.h"

#define BCI_UNKNOWN UINT32_MAX
#define UNKNOWN_METHOD "[unknown Java method]"

/* NULL if no Method is at the address. Valid until the next call. */
const struct java_method *hotspot_find_method(struct hotspot *vm, uint64_t address);
void hotspot_forget_methods(struct hotspot *vm);

/* The id of the frame that executes a bytecode. Without a method, it says that it is unknown. */
uint32_t hotspot_intern_frame(struct hotspot *vm, const struct java_method *method, uint32_t bci,
			      uint32_t caller);
/* The id of a frame that stands for something else. */
uint32_t hotspot_intern_label(struct hotspot *vm, const char *label);

/* Appends a Klass's name as Java writes it. False if there is none. */
bool hotspot_append_class_name(const struct hotspot *vm, uint64_t class, struct buffer *out);

/* A number in the encoding of HotSpot's debug information, UNSIGNED5. */
uint32_t hotspot_decode_number(const struct hotspot *vm, struct cursor *c);

#endif
