/*
 * Functions that share a name, and single functions that the compiler copies. It is compiled twice,
 * once with -DOTHER_UNIT. -DFEWER leaves some calls out, and -DMOVED shifts the lines.
 */
#include "burn.h"

#define BURN() FOR_MS(PHASE_MS) spin(200000)

/* Each unit has an inlined copy of the first, and a copy of its own of the second. */
inline __attribute__((always_inline)) void inlined_in_both()
{
	BURN();
}

static NOINLINE void copied_into_both()
{
	BURN();
}

void other_unit();
#ifdef MOVED
#line 1000
#endif

#ifdef OTHER_UNIT
static NOINLINE void helper()
{
	BURN();
}

void other_unit()
{
	helper();
	inlined_in_both();
	copied_into_both();
	KEEP_FRAME();
}
#else
static NOINLINE void helper()
{
	BURN();
}

NOINLINE void parse(int)
{
	BURN();
}

NOINLINE void parse(const char *)
{
	BURN();
}

NOINLINE __attribute__((cold)) void rarely()
{
	KEEP_FRAME();
}

/* gcc moves the second half to a symbol of its own. */
NOINLINE void split_in_two(bool unlikely)
{
	BURN();
	if (unlikely) {
		rarely();
		BURN();
	}
}

int main()
{
	other_unit();
	helper();
	parse(1);
#ifndef FEWER
	parse("a");
#endif
	inlined_in_both();
	copied_into_both();
	split_in_two(true);
}
#endif
