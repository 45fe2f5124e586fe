/* Binary search, over anything that has an index. */
#ifndef BASE_SEARCH_H
#define BASE_SEARCH_H

#include <stddef.h>

/*
 * How many of `count` items meet `condition`, an expression of `index`, when those that do come
 * first. Even in a damaged table, the item before the result meets it and the one at it does not.
 */
#define COUNT_LEADING(index, count, condition)                    \
	({                                                        \
		size_t low_ = 0, high_ = (count);                 \
		while (low_ < high_) {                            \
			size_t index = low_ + (high_ - low_) / 2; \
			if (condition)                            \
				low_ = (index) + 1;               \
			else                                      \
				high_ = (index);                  \
		}                                                 \
		low_;                                             \
	})

#endif
