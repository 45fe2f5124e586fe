/* System calls that leave errno alone. Each returns the negated error if it fails. */
#ifndef CAPTURE_HEAP_SHIM_SYSTEM_H
#define CAPTURE_HEAP_SHIM_SYSTEM_H

#include <stddef.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

/* The smallest that there is. */
#define PAGE_BYTES ((uintptr_t)4096)

static inline long system_enter(long number, long a, long b, long c, long d, long e, long f)
{
#if defined(__x86_64__)
	register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
			 : "rcx", "r11", "memory");
	return number;
#elif defined(__aarch64__)
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = a, x1 __asm__("x1") = b;
	register long x2 __asm__("x2") = c, x3 __asm__("x3") = d, x4 __asm__("x4") = e;
	register long x5 __asm__("x5") = f;
	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
#else
	register long r7 __asm__("r7") = number, r0 __asm__("r0") = a, r1 __asm__("r1") = b;
	register long r2 __asm__("r2") = c, r3 __asm__("r3") = d, r4 __asm__("r4") = e;
	register long r5 __asm__("r5") = f;
	__asm__ volatile("svc 0"
			 : "+r"(r0)
			 : "r"(r7), "r"(r1), "r"(r2), "r"(r3), "r"(r4), "r"(r5)
			 : "memory");
	return r0;
#endif
}

/* In sandbox.c. It fails with ENOSYS once the shim has quit. */
__attribute__((visibility("hidden"))) long system_call6(long number, long a, long b, long c, long d,
							long e, long f);

#define SYSTEM_CALL_(number, a, b, c, d, e, f, ...) \
	system_call6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define SYSTEM_CALL(...) SYSTEM_CALL_(__VA_ARGS__, 0, 0, 0, 0, 0, 0)

/* NULL if it fails. */
static inline void *system_map(size_t size, int flags, long fd)
{
#ifdef SYS_mmap2
	long address = SYSTEM_CALL(SYS_mmap2, 0, size, PROT_READ | PROT_WRITE, flags, fd);
#else
	long address = SYSTEM_CALL(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, flags, fd);
#endif
	return address < 0 && address > -4096 ? NULL : (void *)address;
}

/* The kernel's timespec for the system calls without "time64" in their names. */
struct system_time {
	long seconds, nanoseconds;
};

#endif
