package main

/*
#include "common.h"
NOINLINE void work_in_c(void) { spin(3000000); }
*/
import "C"

func init() {
	callC = func() { C.work_in_c() }
}
