/* no_return: spins under a function that never returns, whose caller only a table can tell. */
#include "common.h"
#include <unistd.h>

NOINLINE void work(void)
{
	spin(10000000);
}

NOINLINE void work_and_exit(void)
{
	work();
	_exit(0);
}

int main(void)
{
	work_and_exit();
	return 1;
}
