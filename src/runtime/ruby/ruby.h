#ifndef RUNTIME_RUBY_RUBY_H
#define RUNTIME_RUBY_RUBY_H

#include "runtime/runtime.h"

extern const struct runtime ruby_runtime;

#endif
