/* Appends to the file argv[1] which of its standard descriptors are open, such as "02". */
#include <fcntl.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	char open_ones[4] = "";
	for (int fd = 0, count = 0; fd < 3; fd++)
		if (fcntl(fd, F_GETFD) >= 0)
			open_ones[count++] = (char)('0' + fd);
	FILE *log = fopen(argv[1], "a");
	return !log || fprintf(log, "[%s]\n", open_ones) < 0 || fclose(log);
}
