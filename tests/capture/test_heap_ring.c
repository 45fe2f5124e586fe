#include <signal.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "capture/heap/ring.h"
#include "tests/unit.h"

/* Reads a ring whose only record has been unfinished for three seconds. */
static void check_overdue(pid_t writer, enum heap_ring_state expected, uint32_t damaged)
{
	AUTO(mem_free) char *memory = mem_alloc(sizeof(struct heap_area) + 64, 1);
	struct heap_ring ring = { (struct heap_area *)(((uintptr_t)memory + 63) & -(uintptr_t)64) };
	ring.area->positions = HEAP_RECORD_ALIGN;
	*(struct heap_record *)ring.area->ring =
		(struct heap_record){ .length = HEAP_RECORD_ALIGN, .pid = (uint32_t)writer };
	ring.stalled_ns = clock_now_ns() - 3 * NS_PER_S;
	assert_int_equal(heap_ring_peek(&ring, false), expected);
	assert_int_equal(ring.damaged, damaged);
	heap_ring_deinit(&ring);
}

static void a_traced_writer_is_awaited_until_it_dies(void **state)
{
	pid_t child = fork();
	if (!child) {
		ptrace(PTRACE_TRACEME, 0, NULL, NULL);
		_exit(raise(SIGSTOP));
	}
	assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
	check_overdue(child, HEAP_RING_STALLED, 0);
	kill(child, SIGKILL);
	assert_int_equal(waitpid(child, NULL, 0), child);
	check_overdue(child, HEAP_RING_EMPTY, 0);
}

static void a_record_that_a_living_writer_never_finishes_is_damage(void **state)
{
	check_overdue(getpid(), HEAP_RING_EMPTY, 1);
}

RUN_TESTS(cmocka_unit_test(a_traced_writer_is_awaited_until_it_dies),
	  cmocka_unit_test(a_record_that_a_living_writer_never_finishes_is_damage))
