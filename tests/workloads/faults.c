/* faults COUNT: takes exactly COUNT page faults in one function. */
#include <err.h>
#include <stddef.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

FRAME void touch(volatile char *memory, size_t size, size_t page_size)
{
	for (size_t offset = 0; offset < size; offset += page_size)
		memory[offset] = 1;
}

int main(int argc, char **argv)
{
	size_t page_size = getpagesize();
	size_t size = (size_t)argument(argv, 1) * page_size;
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		err(1, "mmap");
	madvise(memory, size, MADV_NOHUGEPAGE);
	touch(memory, size, page_size);
	return 0;
}
