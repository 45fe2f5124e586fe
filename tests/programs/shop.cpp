// A template, a lambda, and a call through the standard library.
#include <functional>

#include "burn.h"

namespace shop
{
template <class T> struct Cart {
	NOINLINE void each(const std::function<void(T)> &visit) const
	{
		visit(T());
		KEEP_FRAME();
	}
};

NOINLINE void checkout(int, const char *)
{
	Cart<long>().each([](long) { FOR_MS(PHASE_MS) spin(200000); });
	KEEP_FRAME();
}
} // namespace shop

int main()
{
	shop::checkout(0, "");
	KEEP_FRAME();
}
