// A method whose class has a name of some hundred letters.
#include <map>
#include <string>
#include <vector>

#include "burn.h"

namespace store
{
template <class Key, class Value, class Order, class Index> struct Tree {
	NOINLINE void lower_bound()
	{
		FOR_MS(PHASE_MS) spin(200000);
		KEEP_FRAME();
	}
};
} // namespace store

int main()
{
	using Row = std::vector<std::string>;
	store::Tree<std::map<Row, Row>, std::vector<Row>, std::less<Row>, std::pair<Row, Row>>()
		.lower_bound();
}
