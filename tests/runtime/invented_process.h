/* A process whose memory is one array, for the readers of runtimes. */
#ifndef TESTS_RUNTIME_INVENTED_PROCESS_H
#define TESTS_RUNTIME_INVENTED_PROCESS_H

#include "runtime/runtime.h"

#define INVENTED_BASE UINT64_C(0x10000000)
#define INVENTED_SIZE 0x6000

struct invented_process {
	uint8_t memory[INVENTED_SIZE];
	size_t used;
	bool has_ended;
	struct binary binary;
	struct runtime_functions functions;
	struct runtime_process process;
};

static inline uint8_t *invented_at(struct invented_process *p, uint64_t address)
{
	return p->memory + (address - INVENTED_BASE);
}

static inline size_t invented_read(void *context, uint32_t pid, uint64_t address, size_t size,
				   void *out)
{
	struct invented_process *p = context;
	if (p->has_ended || address - INVENTED_BASE >= INVENTED_SIZE)
		return 0;
	size = MIN(size, (size_t)(INVENTED_BASE + INVENTED_SIZE - address));
	memcpy(out, invented_at(p, address), size);
	return size;
}

static inline void invented_process_init(struct invented_process *p, enum arch arch)
{
	memset(p, 0, sizeof(*p));
	p->binary = (struct binary){ .arch = arch, .word_size = 8 };
	p->process = (struct runtime_process){ .binary = &p->binary,
					       .read_memory = invented_read,
					       .context = p,
					       .functions = &p->functions };
}

static inline void invented_process_deinit(struct invented_process *p)
{
	runtime_functions_deinit(&p->functions);
	free(p->process.problem);
}

static inline uint64_t invented_alloc(struct invented_process *p, size_t size)
{
	size_t start = p->used;
	p->used += (size + 7) / 8 * 8;
	if (p->used > INVENTED_SIZE)
		abort();
	return INVENTED_BASE + start;
}

static inline uint64_t invented_copy(struct invented_process *p, const void *bytes, size_t size)
{
	uint64_t address = invented_alloc(p, size);
	memcpy(invented_at(p, address), bytes, size);
	return address;
}

static inline uint64_t invented_string(struct invented_process *p, const char *text)
{
	return invented_copy(p, text, strlen(text) + 1);
}

static inline void invented_put(struct invented_process *p, uint64_t address, uint64_t word)
{
	memcpy(invented_at(p, address), &word, sizeof(word));
}

/* A new variable with this value. */
static inline uint64_t invented_word(struct invented_process *p, uint64_t value)
{
	return invented_copy(p, &value, sizeof(value));
}

/* For fuzzing: each three bytes are a place among those in use, and what to put there. */
static inline void invented_damage(struct invented_process *p, const uint8_t *data, size_t size)
{
	for (size_t i = 0; i + 3 <= size; i += 3)
		p->memory[(size_t)(data[i] << 8 | data[i + 1]) % p->used] = data[i + 2];
}

#endif
