// A plugin for heap_host.c, which uses jemalloc's own functions or else operators of its own.
#include <cstdio>
#include <cstdlib>

constexpr std::size_t MIB = 1 << 20;

#ifdef JEMALLOC
extern "C" {
void *mallocx(std::size_t size, int flags);
std::size_t sallocx(const void *block, int flags);
void dallocx(void *block, int flags);

void by_plugin()
{
	void *block = mallocx(4 * MIB, 0);
	std::printf("%zu\n", sallocx(block, 0) / MIB);
	dallocx(block, 0);
}
}
#else
static int calls;
static char *volatile kept;

__attribute__((noipa)) void *operator new(std::size_t size)
{
	calls++;
	return static_cast<char *>(std::malloc(size + 16)) + 16;
}

__attribute__((noipa)) void operator delete(void *block) noexcept
{
	calls++;
	std::free(static_cast<char *>(block) - 16);
}

extern "C" void by_plugin()
{
	kept = new char[MIB - 16];
	delete[] kept;
	kept = new char[3 * MIB - 16];
	std::printf("%d calls\n", calls);
}
#endif
