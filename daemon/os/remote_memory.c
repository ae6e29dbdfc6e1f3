#include "daemon/os/remote_memory.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "daemon/base/memory.h"

/* A block costs about as much to read as a word. It divides the page size. */
#define BLOCK_SIZE 1024

struct cached_block {
	uint64_t address; /* 0 for none */
	uint8_t *bytes;
};

struct remote_memory {
	pid_t pid, tid;
	size_t block_count;
	struct cached_block *index;
	/* Blocks are handed out in order, so the largest use decides the resident memory. */
	uint8_t *blocks;
	size_t blocks_used;
};

struct remote_memory *remote_memory_new(size_t block_count)
{
	struct remote_memory *memory = new_object(struct remote_memory);

	memory->block_count = block_count;
	memory->index = new_array(struct cached_block, block_count);
	memory->blocks = new_array(uint8_t, block_count * BLOCK_SIZE);
	return memory;
}

void remote_memory_open(struct remote_memory *memory, pid_t pid, pid_t tid)
{
	memory->pid = pid;
	memory->tid = tid;
	remote_memory_forget(memory);
}

void remote_memory_forget(struct remote_memory *memory)
{
	memset(memory->index, 0, memory->block_count * sizeof(*memory->index));
	memory->blocks_used = 0;
}

static bool direct_read(struct remote_memory *memory, uint64_t address, void *bytes, size_t size)
{
	const struct iovec local = { bytes, size }, remote = { (void *)(uintptr_t)address, size };
	ssize_t got = process_vm_readv(memory->pid, &local, 1, &remote, 1, 0);

	if (got < 0 && errno == ESRCH && memory->pid != memory->tid) {
		memory->pid = memory->tid;
		got = process_vm_readv(memory->pid, &local, 1, &remote, 1, 0);
	}
	return got == (ssize_t)size;
}

bool remote_memory_read(struct remote_memory *memory, uint64_t address, void *bytes, size_t size)
{
	if (size > BLOCK_SIZE)
		return direct_read(memory, address, bytes, size);
	while (size) {
		uint64_t offset = address % BLOCK_SIZE, start = address - offset;
		size_t part = MIN(size, BLOCK_SIZE - offset);
		struct cached_block *block =
			&memory->index[start / BLOCK_SIZE % memory->block_count];

		if (!block->bytes)
			block->bytes = memory->blocks + memory->blocks_used++ * BLOCK_SIZE;
		if (!start || (block->address != start &&
			       !direct_read(memory, start, block->bytes, BLOCK_SIZE)))
			return false;
		block->address = start;
		bytes = mempcpy(bytes, block->bytes + offset, part);
		address += part;
		size -= part;
	}
	return true;
}
