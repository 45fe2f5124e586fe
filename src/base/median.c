/* Apart from the rest of the statistics, since libhotwait uses it and does without libm. */
#include <math.h>

#include "base/memory.h"
#include "base/statistics.h"

static int compare_doubles(const void *a, const void *b)
{
	return COMPARE(*(const double *)a, *(const double *)b);
}

double median_of(double *values, size_t count)
{
	if (!count)
		return NAN;
	qsort(values, count, sizeof(*values), compare_doubles);
	return (values[(count - 1) / 2] + values[count / 2]) / 2;
}
