/* The processor architectures that hotwait reads, on whichever host, and their registers. */
#ifndef BASE_ARCH_H
#define BASE_ARCH_H

#include <stdbool.h>
#include <stdint.h>

/* Stored in recordings: never renumber. */
enum arch { ARCH_UNKNOWN, ARCH_X86_64, ARCH_X86, ARCH_ARM64, ARCH_ARM, ARCH_COUNT };

#if defined(__x86_64__)
#define ARCH_HOST ARCH_X86_64
#elif defined(__i386__)
#define ARCH_HOST ARCH_X86
#elif defined(__aarch64__)
#define ARCH_HOST ARCH_ARM64
#elif defined(__arm__)
#define ARCH_HOST ARCH_ARM
#else
#define ARCH_HOST ARCH_UNKNOWN
#endif

#define REGISTER_COUNT 32
#define REGISTER_NONE 0xff

/* Registers are given by their DWARF numbers. */
struct arch_info {
	const char *name; /* as `uname -m` prints it */
	uint8_t word_size;
	uint8_t stack_pointer;
	uint8_t frame_pointer;
	uint8_t link_register; /* or REGISTER_NONE */
	uint8_t syscall_argument; /* holds the first argument when a system call is entered */
	enum arch compat; /* what its 32-bit processes run */
};

const struct arch_info *arch_info(enum arch arch);
enum arch arch_from_elf_machine(unsigned int machine);
enum arch arch_from_name(const char *name);

/* A thread's user registers. On ARM, bit 0 of `pc` is set in Thumb state. */
struct registers {
	enum arch arch; /* ARCH_UNKNOWN: there are none */
	uint32_t known; /* a bit for each of `values` */
	uint64_t pc;
	uint64_t values[REGISTER_COUNT];
};

static inline bool registers_has(const struct registers *registers, unsigned int number)
{
	return number < REGISTER_COUNT && (registers->known >> number & 1);
}

static inline void registers_set(struct registers *registers, unsigned int number, uint64_t value)
{
	registers->values[number] = value;
	registers->known |= 1U << number;
}

#endif
