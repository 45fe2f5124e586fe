/* agent_fork: forks while another thread is inside libopagent. Fails if a child cannot use it. */
#include <opagent.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void *keep_calling(void *agent)
{
	while (op_unload_native_code(agent, 0) == 0)
		continue;
	return NULL;
}

int main(void)
{
	op_agent_t agent = op_open_agent();
	pthread_t thread;
	if (!agent || pthread_create(&thread, NULL, keep_calling, agent))
		return 1;
	int status = 0;
	for (int i = 0; i < 10 && !status; i++) {
		usleep(1000);
		if (fork() == 0) {
			alarm(30);
			_exit(op_write_native_code(agent, "child", 4096, NULL, 1) != 0);
		}
		wait(&status);
	}
	return status != 0;
}
