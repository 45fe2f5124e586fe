#!/bin/sh
# list-syscalls.sh COMPILER...: prints SYSCALL(name) for each system call that its headers know.
set -e
macros=$(echo '#include <sys/syscall.h>' | "$@" -E -dM -x c -)
echo "$macros" | sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/SYSCALL(\1)/p' | sort
