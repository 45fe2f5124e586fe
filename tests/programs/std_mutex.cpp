// std_mutex: one thread waits for a std::mutex while the other sleeps with it.
#include "common.h"
#include <atomic>
#include <mutex>
#include <thread>

namespace shop
{
std::mutex till;
}
static std::atomic<bool> queueing;

extern "C" NOINLINE void pay(double *waited)
{
	queueing = true;
	double start = now();
	std::lock_guard<std::mutex> guard(shop::till);
	*waited = now() - start;
}

extern "C" NOINLINE void count_coins()
{
	while (!queueing)
		std::this_thread::sleep_for(std::chrono::milliseconds(1));
	std::this_thread::sleep_for(std::chrono::milliseconds(200));
	KEEP_FRAME();
}

int main()
{
	double waited = 0;
	shop::till.lock();
	std::thread customer(pay, &waited);
	count_coins();
	shop::till.unlock();
	customer.join();
	printf("waited_s %.6f\n", waited);
}
