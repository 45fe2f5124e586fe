#include "capture/frames/programs.h"

#include <pthread.h>

#include "base/map.h"

DEFINE_MAP(program_map, uint32_t, struct frame_program);

struct frame_programs {
	pthread_mutex_t lock;
	struct program_map by_pid;
	void (*changed)(void *context, uint32_t pid, const struct frame_program *program);
	void *context;
};

struct frame_programs *frame_programs_create(void)
{
	struct frame_programs *programs = NEW(struct frame_programs);
	pthread_mutex_init(&programs->lock, NULL);
	return programs;
}

void frame_programs_destroy(struct frame_programs *programs)
{
	if (!programs)
		return;
	pthread_mutex_destroy(&programs->lock);
	program_map_deinit(&programs->by_pid);
	free(programs);
}

void frame_programs_listen(struct frame_programs *programs,
			   void (*changed)(void *context, uint32_t pid,
					   const struct frame_program *program),
			   void *context)
{
	programs->changed = changed;
	programs->context = context;
}

void frame_programs_set(struct frame_programs *programs, uint32_t pid,
			const struct frame_program *program)
{
	pthread_mutex_lock(&programs->lock);
	if (program)
		*program_map_insert(&programs->by_pid, pid, NULL) = *program;
	else
		program_map_remove(&programs->by_pid, pid);
	pthread_mutex_unlock(&programs->lock);
	if (programs->changed)
		programs->changed(programs->context, pid, program);
}

bool frame_programs_exist(struct frame_programs *programs)
{
	pthread_mutex_lock(&programs->lock);
	bool exist = program_map_count(&programs->by_pid);
	pthread_mutex_unlock(&programs->lock);
	return exist;
}

bool frame_programs_get(struct frame_programs *programs, uint32_t pid, struct frame_program *out)
{
	pthread_mutex_lock(&programs->lock);
	const struct frame_program *program = program_map_find(&programs->by_pid, pid);
	if (program && out)
		*out = *program;
	pthread_mutex_unlock(&programs->lock);
	return program;
}
