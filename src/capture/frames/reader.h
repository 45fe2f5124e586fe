/* Runs frame programs from outside, on a thread that is not running. One thread at a time. */
#ifndef CAPTURE_FRAMES_READER_H
#define CAPTURE_FRAMES_READER_H

#include "capture/frames/programs.h"
#include "capture/raw.h"

struct frame_reader;

/* `programs` must outlive it. */
struct frame_reader *frame_reader_create(struct frame_programs *programs);
void frame_reader_destroy(struct frame_reader *reader);

/* Sets the stack's reading, if the process has a program. It is valid until the next call. */
void frame_reader_read(struct frame_reader *reader, uint32_t pid, uint32_t tid,
		       struct raw_stack *stack);

/* Runs a started machine to its end. `load` gives 0 for what it cannot read. */
void frame_machine_run(struct frame_machine *machine, const struct frame_program *program,
		       uint64_t (*load)(void *context, uint64_t address, size_t size),
		       void *context);

#endif
