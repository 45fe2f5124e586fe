/* Runs Python, with our arguments, from a function of its own. */
#include <Python.h>

static __attribute__((noinline)) int run_plugin(int count, char **arguments)
{
	return Py_BytesMain(count, arguments) ? 1 : 0;
}

int main(int count, char **arguments)
{
	return run_plugin(count, arguments) + 2 * !count;
}
