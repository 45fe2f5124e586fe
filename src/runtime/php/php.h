#ifndef RUNTIME_PHP_PHP_H
#define RUNTIME_PHP_PHP_H

#include "runtime/runtime.h"

extern const struct runtime php_runtime;

#endif
