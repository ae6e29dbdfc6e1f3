/*
 * timed FILE COMMAND...: runs COMMAND and writes "CPU WALL" to FILE, in seconds. Unlike time(1) it
 * keeps microseconds: a profiler's cost is a small difference of two such times.
 */
#include <err.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double cpu_seconds(int who)
{
	struct rusage usage;

	getrusage(who, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

static double wall_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(2, "usage: timed FILE COMMAND...");

	/* The time that this process used before its exec belongs to the profiler. */
	double inherited = cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN);
	double start = wall_seconds();
	pid_t pid = fork();
	int status;

	if (pid == 0) {
		execvp(argv[2], argv + 2);
		err(127, "%s", argv[2]);
	}
	if (pid < 0 || waitpid(pid, &status, 0) < 0)
		err(1, "%s", argv[2]);

	double wall = wall_seconds() - start;
	double cpu = cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN) - inherited;
	FILE *file = fopen(argv[1], "w");

	if (!file || fprintf(file, "%f %f\n", cpu, wall) < 0 || fclose(file))
		err(1, "%s", argv[1]);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
