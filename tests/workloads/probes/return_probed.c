/*
 * return_probed SECONDS [sleep]: sets return probes on two of its own functions, as another tool
 * would, and works below them. With "sleep", it then prints "ready" and stays there.
 */
#include <err.h>
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../workload.h"

extern const char __ehdr_start[];

static void *seen_return_address;

FRAME void inner(double seconds, int sleeps)
{
	seen_return_address = __builtin_return_address(0);
	spin(seconds);
	if (sleeps) {
		dprintf(STDOUT_FILENO, "ready\n");
		pause();
	}
	no_tail_call();
}

FRAME void middle(double seconds, int sleeps)
{
	inner(seconds, sleeps);
	no_tail_call();
}

FRAME void outer(double seconds, int sleeps)
{
	middle(seconds, sleeps);
	no_tail_call();
}

/* The linker puts code at the same offset in the file as in memory. */
static void return_probe_set(void (*function)(double, int))
{
	FILE *file = fopen("/sys/bus/event_source/devices/uprobe/type", "r");
	char type[16] = "";

	if (!file || !fgets(type, sizeof(type), file))
		err(1, "this kernel has no uprobes");
	fclose(file);

	struct perf_event_attr attribute = {
		.size = sizeof(attribute),
		.type = strtoul(type, NULL, 10),
		.config = 1,
		.uprobe_path = (uintptr_t) "/proc/self/exe",
		.probe_offset = (const char *)function - __ehdr_start,
	};

#ifdef __powerpc64__
	/* A local call skips the two instructions that set the TOC pointer, of which addis is
	 * first. */
	attribute.probe_offset += *(const uint32_t *)function >> 16 == 0x3c4c ? 8 : 0;
#endif
	if (syscall(SYS_perf_event_open, &attribute, 0, -1, -1, 0) < 0)
		err(1, "cannot set a return probe");
}

int main(int argc, char **argv)
{
	return_probe_set(outer);
	return_probe_set(inner);
	outer(argument(argv, 1), argc > 2);
	if (labs((const char *)seen_return_address - (const char *)middle) < 256)
		errx(1, "the kernel has not replaced the return address");
	return 0;
}
