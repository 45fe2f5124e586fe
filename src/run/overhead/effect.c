#include "run/overhead/effect.h"

#include <math.h>

struct effect effect_of(const struct moments *differences)
{
	if (differences->count < 2)
		return (struct effect){ NAN, NAN };
	double critical = student_critical(1 - EFFECT_CONFIDENCE, (double)(differences->count - 1));
	return (struct effect){ differences->mean, critical * moments_error(differences) };
}

struct effect effect_times(struct effect effect, double factor)
{
	return (struct effect){ effect.mean * factor, effect.margin * factor };
}

struct effect effect_less(struct effect whole, struct effect part)
{
	if (isnan(part.mean))
		return whole;
	return (struct effect){ whole.mean - part.mean, hypot(whole.margin, part.margin) };
}
