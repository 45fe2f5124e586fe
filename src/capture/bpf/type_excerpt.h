/*
 * To place the fields that a program reads, libbpf searches all of the kernel's types once for each
 * struct, which is a third of the time of loading. An excerpt, made in one pass, spares it that.
 */
#ifndef CAPTURE_BPF_TYPE_EXCERPT_H
#define CAPTURE_BPF_TYPE_EXCERPT_H

#include "base/error.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"

struct btf;

/* Writes, as raw BTF, those of the kernel's structs and members whose names occur in `own`. */
struct error *type_excerpt_write(const struct btf *own, int fd);

#endif
