/* no_return: spins under a function that never returns. */
#include "common.h"
#include <unistd.h>

NOINLINE void work(void)
{
	spin(10000000);
}

NOINLINE void work_and_exit(void)
{
#ifdef BEHIND_A_COMPUTED_JUMP /* so that only a table can tell the caller */
	void *volatile next = &&begin;
	if (!next)
		next = &&end;
	goto *next;
end:
	_exit(1);
begin:
#endif
	work();
	_exit(0);
}

int main(void)
{
	work_and_exit();
	return 1;
}
