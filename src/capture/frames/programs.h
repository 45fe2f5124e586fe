/* Which frame program each process has. One thread sets them, and any may look. */
#ifndef CAPTURE_FRAMES_PROGRAMS_H
#define CAPTURE_FRAMES_PROGRAMS_H

#include "capture/frames/program.h"

struct frame_programs;

struct frame_programs *frame_programs_create(void);
void frame_programs_destroy(struct frame_programs *programs);

/* For the capture method: `changed` is called within each frame_programs_set(). */
void frame_programs_listen(struct frame_programs *programs,
			   void (*changed)(void *context, uint32_t pid,
					   const struct frame_program *program),
			   void *context);

/* Copies `program`. With NULL, the process has none from now on. */
void frame_programs_set(struct frame_programs *programs, uint32_t pid,
			const struct frame_program *program);
bool frame_programs_exist(struct frame_programs *programs);
/* Whether the process has one. `out` may be NULL. */
bool frame_programs_get(struct frame_programs *programs, uint32_t pid, struct frame_program *out);

#endif
