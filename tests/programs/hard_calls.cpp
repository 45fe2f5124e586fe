// Functions that are hard to time. Each sleeps for 2 ms, and rest() follows every round.
#include <setjmp.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include <string>
#include <thread>

#define SEPARATE __attribute__((noipa))
#define NO_TAIL_CALL __asm__ volatile("" ::: "memory")

static const int ROUNDS = 12;
static jmp_buf landing;

static inline __attribute__((always_inline)) void inlined_nap()
{
	usleep(2000);
	NO_TAIL_CALL;
}

SEPARATE void nap()
{
	inlined_nap();
}

SEPARATE void recursive(int depth)
{
	if (depth)
		recursive(depth - 1);
	inlined_nap();
}

SEPARATE void tail_calling()
{
	nap();
}

SEPARATE void tail_calling_libc()
{
	usleep(2000);
}

// It may leave by a jump into libc, and never does.
SEPARATE int rarely_leaving(int round)
{
	if (round < 0)
		return usleep(1);
	return round;
}

// Without symbols, nothing but the unwind tables says where the target of its jump ends.
static SEPARATE int nameless(int round)
{
	return round + 1;
}

extern "C" SEPARATE int leaving_for_nameless(int round)
{
	return nameless(round);
}

SEPARATE void throwing(int round)
{
	inlined_nap();
	if (round % 2)
		throw round;
}

SEPARATE void jumping(int round)
{
	inlined_nap();
	if (round % 2)
		longjmp(landing, 1);
}

SEPARATE void exiting(int round)
{
	inlined_nap();
	if (round == ROUNDS - 1)
		exit(0);
}

SEPARATE void overloaded(int)
{
	inlined_nap();
}

SEPARATE void overloaded(double)
{
	inlined_nap();
}

SEPARATE int tiny(int number)
{
	return number + 1;
}

SEPARATE void rest()
{
	usleep(3000);
	NO_TAIL_CALL;
}

static void run_round(const std::string &mode, int round)
{
	if (mode == "recursive") {
		recursive(2);
	} else if (mode == "tail_calling") {
		tail_calling();
		nap();
	} else if (mode == "tail_calling_libc") {
		tail_calling_libc();
	} else if (mode == "throwing") {
		try {
			throwing(round);
		} catch (int) {
		}
	} else if (mode == "jumping") {
		if (!setjmp(landing))
			jumping(round);
	} else if (mode == "exiting") {
		exiting(round);
	} else if (mode == "threads") {
		std::thread(nap).join();
	} else if (mode == "overloaded") {
		overloaded(round);
		overloaded(0.5);
	}
	rest();
}

int main(int argc, char **argv)
{
	std::string mode = argv[1];
	if (write(STDOUT_FILENO, "started\n", 8) < 0)
		return 1;
	if (argc > 2 && getchar() == EOF)
		return 1;
	if (mode == "tiny")
		for (int i = 0; i < 20000000;)
			i = tiny(i);
	if (mode == "burst") {
		for (int round = 0; round < ROUNDS; round++)
			leaving_for_nameless(rarely_leaving(round));
		return 0;
	}
	if (mode == "fork" && fork() > 0)
		return wait(nullptr) < 0;
	for (int round = 0; round < ROUNDS; round++)
		run_round(mode == "fork" ? "recursive" : mode, round);
	return 0;
}
