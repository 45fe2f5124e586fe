// Each form of new keeps one block and deletes another. One that cannot be met still throws.
#include <cstdio>
#include <new>

constexpr std::size_t MIB = 1 << 20;

template <std::size_t Size> struct Plain {
	char bytes[Size];
};

struct alignas(256) Aligned {
	char bytes[3 * MIB];
};

void *volatile kept;

template <typename T> __attribute__((always_inline)) inline T *keep(T *block)
{
	kept = block;
	return static_cast<T *>(kept);
}

extern "C" __attribute__((noipa)) void by_new()
{
	delete keep(new Plain<MIB>);
	keep(new Plain<MIB>);
}

extern "C" __attribute__((noipa)) void by_array()
{
	delete[] keep(new char[2 * MIB]);
	keep(new char[2 * MIB]);
}

extern "C" __attribute__((noipa)) void by_aligned()
{
	delete keep(new Aligned);
	keep(new Aligned);
}

extern "C" __attribute__((noipa)) void by_nothrow()
{
	delete[] keep(new (std::nothrow) char[4 * MIB]);
	keep(new (std::nothrow) char[4 * MIB]);
}

int main(int count, char **)
{
	try {
		keep(new char[std::size_t(-1) / 4 + count]);
	} catch (const std::bad_alloc &) {
		std::puts("caught");
	}
	by_new();
	by_array();
	by_aligned();
	by_nothrow();
}
