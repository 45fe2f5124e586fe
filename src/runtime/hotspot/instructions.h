/* What HotSpot's prologues and epilogues have done to the stack, on x86-64 and arm64. */
#ifndef RUNTIME_HOTSPOT_INSTRUCTIONS_H
#define RUNTIME_HOTSPOT_INSTRUCTIONS_H

#include "unwind/unwind.h"

/* As much of a frame as is on the stack. */
struct frame_shape {
	uint32_t size; /* from the stack pointer to the caller's */
	/* It ends with the caller's frame pointer and the return address. Else the first is still
	 * in its register, and the second where the call put it. */
	bool has_record;
};

/* Of a function that has no frame. */
struct frame_shape hotspot_no_frame(enum arch arch);

/* `code` runs from a compiled method's entry to the pc. */
struct frame_shape hotspot_prologue_shape(enum arch arch, const struct unwind_bytes *code,
					  uint32_t frame_size);
/* For a pc after the prologue. `code` should reach HOTSPOT_CODE_REACH bytes to each side of it. */
#define HOTSPOT_CODE_REACH 32
struct frame_shape hotspot_body_shape(enum arch arch, const struct unwind_bytes *code, uint64_t pc,
				      uint32_t frame_size);

/* Where one of the interpreter's method entries has set the frame pointer; its end if nowhere. */
uint64_t hotspot_entry_framed(enum arch arch, const struct unwind_bytes *entry);
/* Whether the interpreter has given up its frame, and is about to return. */
bool hotspot_is_returning(enum arch arch, const struct unwind_bytes *interpreter, uint64_t pc);

#endif
