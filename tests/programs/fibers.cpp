/* Works in a fiber of Boost.Context, and then does little but switch to and from one. */
#include <boost/context/fiber.hpp>

#include "burn.h"

using boost::context::fiber;

extern "C" {
BURNER(work)
}

int main()
{
	bool done = false;
	fiber other{ [&](fiber &&back) {
		work();
		while (!done)
			back = std::move(back).resume();
		return std::move(back);
	} };
	other = std::move(other).resume();
	FOR_MS(3 * PHASE_MS)
	for (int i = 0; i < 10000; i++)
		other = std::move(other).resume();
	done = true;
	other = std::move(other).resume();
	linger();
}
