/*
 * locked: the main thread sleeps, and any read of its stack waits for ever. It prints "ready" then,
 * or "unsupported" if the kernel has no userfaultfd.
 */
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../workload.h"

#define TAKEN_SIZE (64 << 10)

static void *take_stack(void *inside)
{
	uintptr_t start = ((uintptr_t)inside - TAKEN_SIZE / 2) & -(uintptr_t)getpagesize();
	struct uffdio_api api = { .api = UFFD_API };
	struct uffdio_register range = { { start, TAKEN_SIZE / 2 }, UFFDIO_REGISTER_MODE_MISSING };
	int faults = (int)syscall(SYS_userfaultfd, 0);

	/* The input is closed once the main thread is asleep. */
	while (getchar() != EOF)
		;
	range.range.len += getpagesize();
	if (faults < 0 || ioctl(faults, UFFDIO_API, &api) < 0 ||
	    ioctl(faults, UFFDIO_REGISTER, &range) < 0)
		dprintf(STDOUT_FILENO, "unsupported\n");
	else if (madvise((void *)start, range.range.len, MADV_DONTNEED) == 0)
		dprintf(STDOUT_FILENO, "ready\n");
	pause();
	return NULL;
}

int main(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, take_stack, __builtin_frame_address(0));
	pause();
	return 0;
}
