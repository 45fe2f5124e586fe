/* The kernel's helper functions, as libbpf declares them. */
#ifndef CAPTURE_BPF_KERNEL_HELPERS_H
#define CAPTURE_BPF_KERNEL_HELPERS_H

#include <stddef.h>

#include "capture/bpf/protocol.h"

/* For libbpf's headers. */
typedef uint8_t __u8;
typedef uint16_t __u16, __be16;
typedef uint32_t __u32, __be32, __wsum;
typedef uint64_t __u64;
typedef int32_t __s32;
typedef int64_t __s64;

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The kernel lends its tracing helpers only to programs that say this. */
char program_license[] SEC("license") = "Dual MIT/GPL";

#endif
