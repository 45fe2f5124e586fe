/* A library whose constructor forks. The parent prints the child's wait status. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((constructor)) static void fork_early(void)
{
	int status;
	if (fork() > 0 && wait(&status) > 0)
		printf("child status %d\n", status);
}
