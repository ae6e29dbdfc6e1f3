/*
 * jit SECONDS anonymous|memfd: runs a loop that it has copied into fresh memory.
 * When the work is done it runs the shell command in $AT_EXIT, with the address as
 * $1 and its pid as $2, to write the map as late as a JVM does.
 */
#define _GNU_SOURCE
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../workload.h"

#define CODE_SIZE 4096

extern const char __start_template[], __stop_template[];

/* It refers to nothing outside itself, and so runs anywhere. */
__attribute__((used, section("template"))) static void count(void)
{
	for (volatile int i = 0; i < 1 << 21; i++)
		;
}

int main(int argc, char **argv)
{
	double seconds = argument(argv, 1);
	int fd = argc > 2 && !strcmp(argv[2], "memfd") ? memfd_create("code", 0) : -1;
	struct work work;

	if (fd >= 0 && ftruncate(fd, CODE_SIZE) < 0)
		err(1, "ftruncate");

	char *code = mmap(NULL, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
	char address[32], pid[32];

	if (code == MAP_FAILED)
		err(1, "mmap");
	memcpy(code, __start_template, (size_t)__stop_template - (size_t)__start_template);
	__builtin___clear_cache(code, code + CODE_SIZE);
	work_begin(&work);
	do
		((void (*)(void))code)();
	while (!work_lasted(&work, seconds));
	work_end(&work);

	snprintf(address, sizeof(address), "%zx", (size_t)code);
	snprintf(pid, sizeof(pid), "%d", getpid());
	execlp("sh", "sh", "-ec", getenv("AT_EXIT") ?: "", "sh", address, pid, NULL);
	err(1, "sh");
}
