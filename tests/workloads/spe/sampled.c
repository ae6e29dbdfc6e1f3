/*
 * sampled STEP...: writes SPE records of itself into CPU 0's buffer; see fake_pmu.h.
 *
 *   first N, second N   that many records, with the address of that function
 *   collide, cut        a chunk with that mark; `cut` ends in mid-packet
 *   fork, thread        a child or a thread does the remaining steps, and we wait for it
 *   exec                goes on as a new program, which is loaded at another address
 *   wait                prints "ready", and reads a line
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "fake_pmu.h"

/* Not a divisor of the buffer's size, so that records wrap around at every byte. */
#define RECORD_SIZE 23

static struct fake_pmu *pmu;
static int pmu_fd;

static uint64_t now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static uint64_t counter(void)
{
	uint64_t value = now();

#ifdef __aarch64__
	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(value));
#endif
	return value;
}

static void ring_write(uint64_t area, uint64_t area_size, uint64_t position, const void *bytes,
		       size_t size)
{
	for (size_t i = 0; i < size; i++)
		((char *)pmu)[area + (position + i) % area_size] = ((const char *)bytes)[i];
}

static void report(uint32_t type, const void *body, size_t size)
{
	uint64_t words[8], *trailer = &words[1 + size / 8];
	struct perf_event_header header = { type, 0, size + 24 };

	memcpy(words, &header, sizeof(header));
	memcpy(words + 1, body, size);
	trailer[0] = (uint64_t)gettid() << 32 | getpid();
	trailer[1] = now();
	ring_write(pmu->page.data_offset, pmu->page.data_size, pmu->page.data_head, words,
		   header.size);
	__atomic_add_fetch(&pmu->page.data_head, header.size, __ATOMIC_RELEASE);
}

static void chunk_end(uint64_t flags)
{
	uint64_t head = pmu->page.aux_head;

	report(PERF_RECORD_AUX, (uint64_t[]){ head, pmu->written - head, flags }, 24);
	__atomic_store_n(&pmu->page.aux_head, pmu->written, __ATOMIC_RELEASE);
	if (flags & PERF_AUX_FLAG_TRUNCATED)
		pmu->enabled = 0;
}

/* Waits until the event is enabled and has room. Returns with the lock held. */
static void pmu_enter(void)
{
	char path[4096];

	if (!pmu) {
		snprintf(path, sizeof(path), "%s/cpu0", getenv(FAKE_FOLDER_VARIABLE));
		pmu_fd = open(path, O_RDWR | O_CLOEXEC);
		pmu = mmap(NULL, FAKE_FILE_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, pmu_fd, 0);
		if (pmu == MAP_FAILED)
			err(1, "%s", path);
	}
	for (;; usleep(1000)) {
		flock(pmu_fd, LOCK_EX);
		if (pmu->enabled &&
		    pmu->written + RECORD_SIZE - pmu->page.aux_tail >= pmu->page.aux_size)
			chunk_end(PERF_AUX_FLAG_TRUNCATED);
		if (pmu->enabled)
			break;
		flock(pmu_fd, LOCK_UN);
	}
	report(PERF_RECORD_ITRACE_START, (pid_t[]){ getpid(), gettid() }, 8);
	/* A real switch takes time, so unspool need not place a sample more exactly than this. */
	for (uint64_t start = now(); now() - start < 20000;)
		;
}

/* Writes the first @size bytes of the record of a load that missed the L1 cache. */
static void sample(int (*function)(void), size_t size, uint64_t flags)
{
	uint8_t bytes[RECORD_SIZE] = { 0xb0, [9] = 0x49, 0x00, 0x52, 0x0e, 0x00, 0x71 };
	uint64_t address = (uintptr_t)function | UINT64_C(1) << 63;

	pmu_enter();
	memcpy(bytes + 1, &address, 8);
	memcpy(bytes + 15, &(uint64_t){ counter() }, 8);
	ring_write(pmu->page.aux_offset, pmu->page.aux_size, pmu->written, bytes, size);
	pmu->written += size;
	if (flags)
		chunk_end(flags);
	for (uint64_t start = now(); now() - start < 20000;)
		;
	flock(pmu_fd, LOCK_UN);
}

int first(void)
{
	return 1;
}

int second(void)
{
	return 2;
}

static void *steps_run(void *argument)
{
	for (char **step = argument; *step; step++) {
		pthread_t thread;

		if (!strcmp(*step, "first") || !strcmp(*step, "second")) {
			for (long left = strtol(step[1], NULL, 10); left; left--)
				sample(**step == 'f' ? first : second, RECORD_SIZE, 0);
			step++;
		} else if (!strcmp(*step, "collide")) {
			sample(first, 0, PERF_AUX_FLAG_COLLISION);
		} else if (!strcmp(*step, "cut")) {
			sample(first, 5, PERF_AUX_FLAG_TRUNCATED | PERF_AUX_FLAG_PARTIAL);
		} else if (!strcmp(*step, "fork") && fork()) {
			wait(NULL);
			break;
		} else if (!strcmp(*step, "thread")) {
			pthread_create(&thread, NULL, steps_run, step + 1);
			pthread_join(thread, NULL);
			break;
		} else if (!strcmp(*step, "exec")) {
			execv("/proc/self/exe", step);
			err(1, "exec");
		} else if (!strcmp(*step, "wait")) {
			dprintf(STDOUT_FILENO, "ready\n");
			getchar();
		}
	}
	return NULL;
}

int main(int argc, char **argv)
{
	steps_run(argv + 1);
	return 0;
}
