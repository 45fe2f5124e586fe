/*
 * A thread waits 400 ms on each thing that is no lock, and is named after it. Most of them wait
 * for the value 2, as a contended mutex does.
 */
#include <atomic>
#include <latch>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/syscall.h>
#include <thread>
#include <unistd.h>
#include <vector>

static std::latch latch(2);
static pthread_barrier_t barrier;
static sem_t semaphore;
static std::atomic<int> counter = 2;
static struct {
	long served = 42;
	pthread_cond_t ready = PTHREAD_COND_INITIALIZER;
	pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	bool done = false;
} queue;

int main()
{
	pthread_barrier_init(&barrier, nullptr, 2);
	sem_init(&semaphore, 0, 0);
	std::vector<std::jthread> threads;
	auto start = [&](const char *name, auto wait) {
		threads.emplace_back([=] {
			pthread_setname_np(pthread_self(), name);
			wait();
		});
	};
	start("latch", [] { latch.wait(); });
	start("semaphore", [] { sem_wait(&semaphore); });
	start("barrier", [] {
		pthread_barrier_wait(&barrier);
		pthread_barrier_wait(&barrier);
	});
	start("counter", [] {
		while (counter == 2)
			syscall(SYS_futex, &counter, FUTEX_WAIT_PRIVATE, 2, nullptr);
	});
	start("condvar", [] {
		pthread_mutex_lock(&queue.lock);
		while (!queue.done)
			pthread_cond_wait(&queue.ready, &queue.lock);
		pthread_mutex_unlock(&queue.lock);
	});

	pthread_barrier_wait(&barrier);
	usleep(400000);
	latch.count_down(2);
	sem_post(&semaphore);
	pthread_barrier_wait(&barrier);
	counter++;
	syscall(SYS_futex, &counter, FUTEX_WAKE_PRIVATE, 1);
	pthread_mutex_lock(&queue.lock);
	queue.done = true;
	queue.served += pthread_mutex_unlock(&queue.lock);
	pthread_cond_signal(&queue.ready);
}
