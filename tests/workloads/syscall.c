/* syscall SECONDS: spends its time in the kernel, reading /dev/zero. */
#include <err.h>
#include <fcntl.h>
#include <unistd.h>

#include "workload.h"

static char buffer[8 << 20];

FRAME void read_zeros(int fd, double seconds)
{
	struct work work;

	work_begin(&work);
	do {
		for (int i = 0; i < 32; i++)
			if (read(fd, buffer, sizeof(buffer)) < 0)
				err(1, "/dev/zero");
	} while (!work_lasted(&work, seconds));
	work_end(&work);
}

int main(int argc, char **argv)
{
	read_zeros(open("/dev/zero", O_RDONLY), argument(argv, 1));
	return 0;
}
