/*
 * Preloaded into the daemon, so that a test can step its clocks and hold up its writes without
 * touching the machine. The test changes the file that $UNSPOOL_STEERING names.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND 1000000000

static const volatile struct steering {
	/* Nanoseconds to add to CLOCK_REALTIME, CLOCK_BOOTTIME and CLOCK_MONOTONIC. */
	int64_t date, uptime, monotonic;
	/* A writer's fsync() waits while this is the type of its file: S_IFREG or S_IFDIR. */
	int64_t held_sync;
} * steering;
static int (*next_clock_gettime)(clockid_t clock, struct timespec *now);

/* Mapped at the start, since the server can no longer open the file once it has dropped root. */
__attribute__((constructor)) static void steering_map(void)
{
	int fd = open(getenv("UNSPOOL_STEERING") ?: "", O_RDONLY | O_CLOEXEC);

	steering = mmap(NULL, sizeof(*steering), PROT_READ, MAP_SHARED, fd, 0);
	if (steering == MAP_FAILED)
		abort();
	close(fd);
	next_clock_gettime = dlsym(RTLD_NEXT, "clock_gettime");
}

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
	if (!next_clock_gettime)
		steering_map();

	int result = next_clock_gettime(clock_id, tp);
	int64_t offset = clock_id == CLOCK_REALTIME    ? steering->date
			 : clock_id == CLOCK_BOOTTIME  ? steering->uptime
			 : clock_id == CLOCK_MONOTONIC ? steering->monotonic
						       : 0;

	if (result == 0) {
		int64_t time = tp->tv_sec * SECOND + tp->tv_nsec + offset;

		*tp = (struct timespec){ time / SECOND, time % SECOND };
	}
	return result;
}

int fsync(int fd)
{
	char name[16] = "";
	struct stat status = { 0 };

	prctl(PR_GET_NAME, name);
	fstat(fd, &status);
	while (steering->held_sync == (status.st_mode & S_IFMT) && !strcmp(name, "unspool-writer"))
		usleep(1000);
	return (int)syscall(SYS_fsync, fd);
}
