/* Kernel bugs that make the bpf method unsafe, and that no probe can find without risking them. */
#ifndef CAPTURE_BPF_KERNEL_BUGS_H
#define CAPTURE_BPF_KERNEL_BUGS_H

#include <stdbool.h>
#include <sys/utsname.h>

/* Whether an interrupt that reads user memory may deadlock this kernel. True where in doubt. */
bool kernel_may_deadlock_on_user_reads(const struct utsname *system);

#endif
