/* A loop of exactly two instructions a turn, and one more to set it up. */
#ifndef KNOWN_LOOP_H
#define KNOWN_LOOP_H

static inline __attribute__((always_inline)) void known_loop(long turns)
{
	long left;
#if defined(__x86_64__) || defined(__i386__)
	__asm__ volatile("mov %1, %0; 1: dec %0; jnz 1b"
			 : "=r"(left)
			 : "ri"(turns)
			 : "cc", "memory");
#else
	__asm__ volatile("mov %0, %1; 1: subs %0, %0, #1; bne 1b"
			 : "=r"(left)
			 : "rI"(turns)
			 : "cc", "memory");
#endif
}

#endif
