/* agent_jit: runs two functions in turn at one address, naming each through libopagent. */
#include "common.h"
#include <opagent.h>
#include <string.h>
#include <sys/mman.h>

/* push %rbp; mov %rsp,%rbp; 1: dec %rdi; jnz 1b; pop %rbp; ret */
static const unsigned char countdown[] = { 0x55, 0x48, 0x89, 0xe5, 0x48, 0xff,
					   0xcf, 0x75, 0xfb, 0x5d, 0xc3 };

NOINLINE int run(op_agent_t agent, void *page, const char *name, unsigned int line, int millions)
{
	struct debug_line_info lines[] = { { (unsigned long)page, line, "script.toy" } };
	memcpy(page, countdown, sizeof(countdown));
	if (op_write_native_code(agent, name, (uintptr_t)page, page, sizeof(countdown)) ||
	    op_write_debug_line_info(agent, page, 1, lines))
		return 1;
	for (int i = 0; i < millions; i++)
		((void (*)(long))page)(1000000);
	return op_unload_native_code(agent, (uintptr_t)page);
}

int main(void)
{
	void *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	op_agent_t agent = op_open_agent();
	if (page == MAP_FAILED || !agent || op_major_version() != 1)
		return 1;
	if (op_write_native_code(NULL, "refused", 0, NULL, 0) != -1)
		return 2;
	return run(agent, page, "first", 10, 150) || run(agent, page, "second", 20, 450) ||
	       op_close_agent(agent);
}
