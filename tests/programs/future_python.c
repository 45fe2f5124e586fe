/* Passes for a CPython that is not released yet. Link it with -rdynamic. */
#include <time.h>

const unsigned long Py_Version = 0x036300f0;
const char *Py_GetVersion(void);
void PyEval_EvalFrameEx(void);

const char *Py_GetVersion(void)
{
	return "3.99.0";
}

__attribute__((noinline)) void PyEval_EvalFrameEx(void)
{
	while (clock() < CLOCKS_PER_SEC / 5)
		for (volatile int i = 0; i < 100000; i++)
			continue;
}

int main(void)
{
	PyEval_EvalFrameEx();
}
