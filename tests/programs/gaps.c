/* gaps [MS [STACK_BYTES]]: polls the clock and reports the interruptions longer than 1.5 us.
 * The median gap is the cost of one sample to the target, whatever the CPU's speed. */
#include "common.h"

static int compare(const void *a, const void *b)
{
	return (*(float *)a > *(float *)b) - (*(float *)a < *(float *)b);
}

NOINLINE void poll_clock(double seconds)
{
	static float gap[1 << 18];
	double start = now(), last = start, stolen = 0;
	int n = 0;

	while (last - start < seconds) {
		double t = now();
		if (t - last > 1.5e-6 && n < 1 << 18)
			stolen += gap[n++] = t - last;
		last = t;
	}
	qsort(gap, n, sizeof *gap, compare);
	printf("gaps %d median_us %.2f stolen_pct %.2f\n", n, gap[n / 2] * 1e6,
	       100 * stolen / seconds);
}

int main(int argc, char **argv)
{
	volatile char used_stack[arg(argc, argv, 2,
				     70000)]; /* by default, a 64 KiB stack copy is a full one */
	for (unsigned i = 0; i < sizeof used_stack; i += 512)
		used_stack[i] = 0;
	poll_clock(arg(argc, argv, 1, 300) * 1e-3);
	KEEP_FRAME();
	return 0;
}
