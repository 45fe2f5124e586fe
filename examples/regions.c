/*
 * Names the phases of a program. Run it under either of:
 *
 *     hotwait stat ./regions
 *     hotwait record ./regions && hotwait report --region sort
 */
#include <hotwait.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT 200000
#define ROUNDS 3

static int compare(const void *a, const void *b)
{
	long left = *(const long *)a, right = *(const long *)b;
	return (left > right) - (left < right);
}

int main(void)
{
	long *numbers = malloc(COUNT * sizeof(*numbers));
	if (!numbers)
		return 1;

	for (int round = 0; round < ROUNDS; round++) {
		hotwait_region_begin("round");

		hotwait_region_begin("fill");
		for (int i = 0; i < COUNT; i++)
			numbers[i] = random();
		hotwait_region_end("fill");

		hotwait_region_begin("sort");
		qsort(numbers, COUNT, sizeof(*numbers), compare);
		hotwait_region_end("sort");

		hotwait_region_end("round");
	}
	printf("the last median is %ld\n", numbers[COUNT / 2]);
	free(numbers);
	return 0;
}
