/* growth MEGABYTES: each function maps or touches that much memory, in its own way. */
#include <err.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../workload.h"

#define HUGE_PAGE_SIZE (2 << 20)

static size_t size;

static inline __attribute__((always_inline)) char *map(size_t length, int rights)
{
	char *memory = mmap(NULL, length, rights, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "cannot map");
	return memory;
}

static inline __attribute__((always_inline)) void touch(volatile char *memory)
{
	for (size_t at = 0; at < size; at += 1024)
		memory[at] = 1;
}

FRAME void small_pages(void)
{
	char *memory = map(size, PROT_READ | PROT_WRITE);

	madvise(memory, size, MADV_NOHUGEPAGE);
	touch(memory);
}

FRAME void huge_pages(void)
{
	char *memory = map(size + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE);

	memory += -(uintptr_t)memory % HUGE_PAGE_SIZE;
	madvise(memory, size, MADV_HUGEPAGE);
	touch(memory);
}

/* Pages that are only read are all the kernel's one page of zeros. */
FRAME void only_read(void)
{
	volatile char *memory = map(size, PROT_READ);

	madvise((void *)memory, size, MADV_NOHUGEPAGE);
	for (size_t at = 0; at < size; at += 1024)
		(void)memory[at];
}

FRAME void remapped(void)
{
	if (mremap(map(size / 4, PROT_READ), size / 4, size, MREMAP_MAYMOVE) == MAP_FAILED)
		err(1, "cannot remap");
}

FRAME void heap(void)
{
	if (sbrk((intptr_t)size) == (void *)-1)
		err(1, "cannot grow the heap");
}

/* Neither of these calls adds memory. */
FRAME void nothing(void)
{
	map(size, PROT_NONE);
	if (mmap(NULL, size, PROT_READ, MAP_PRIVATE, -1, 0) != MAP_FAILED)
		errx(1, "a mapping without a file was made");
}

int main(int argc, char **argv)
{
	size = (size_t)argument(argv, 1) << 20;
	small_pages();
	huge_pages();
	only_read();
	remapped();
	heap();
	nothing();
	return 0;
}
