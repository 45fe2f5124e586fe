/* What comes before loading any BPF program. */
#ifndef CAPTURE_BPF_LOADING_H
#define CAPTURE_BPF_LOADING_H

#include "base/error.h"

/* Sets libbpf up, or says why this user cannot load programs. Any thread, any number of times. */
struct error *loading_prepare(void);

#endif
