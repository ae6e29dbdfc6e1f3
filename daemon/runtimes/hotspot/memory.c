#include "daemon/runtimes/hotspot/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/uio.h>

/* A block costs about as much to read as a word. It divides the page size. */
#define BLOCK_SIZE 1024
#define BLOCK_COUNT 127
#define TEXT_STEP 32

struct process_memory {
	struct jvm_memory memory;
	pid_t pid, tid;
	uint64_t addresses[BLOCK_COUNT]; /* 0 for none */
	uint8_t blocks[BLOCK_COUNT][BLOCK_SIZE];
};

static bool remote_read(struct process_memory *process, uint64_t address, void *bytes, size_t size)
{
	const struct iovec local = { bytes, size }, remote = { (void *)(uintptr_t)address, size };
	ssize_t got = process_vm_readv(process->pid, &local, 1, &remote, 1, 0);

	if (got < 0 && errno == ESRCH && process->pid != process->tid) {
		process->pid = process->tid;
		got = process_vm_readv(process->pid, &local, 1, &remote, 1, 0);
	}
	return got == (ssize_t)size;
}

static bool cached_read(struct jvm_memory *memory, uint64_t address, void *bytes, size_t size)
{
	struct process_memory *process = (struct process_memory *)memory;

	if (size > BLOCK_SIZE)
		return remote_read(process, address, bytes, size);
	while (size) {
		uint64_t offset = address % BLOCK_SIZE, start = address - offset;
		size_t index = start / BLOCK_SIZE % BLOCK_COUNT;
		size_t part = MIN(size, BLOCK_SIZE - offset);

		if (!start || (process->addresses[index] != start &&
			       !remote_read(process, start, process->blocks[index], BLOCK_SIZE)))
			return false;
		process->addresses[index] = start;
		bytes = mempcpy(bytes, process->blocks[index] + offset, part);
		address += part;
		size -= part;
	}
	return true;
}

/* A string may end just before memory that is not mapped, so no read crosses a page. */
bool jvm_text(struct jvm_memory *memory, uint64_t address, char *text, size_t size)
{
	for (size_t length = 0, part; length < size - 1; length += part) {
		part = MIN(TEXT_STEP - (address + length) % TEXT_STEP, size - 1 - length);
		if (!jvm_read(memory, address + length, text + length, part))
			return false;
		if (memchr(text + length, '\0', part))
			return true;
	}
	text[size - 1] = '\0';
	return true;
}

struct jvm_memory *jvm_memory_open(pid_t pid, pid_t tid)
{
	static struct process_memory process;

	process.memory.read = cached_read;
	process.pid = pid;
	process.tid = tid;
	jvm_memory_refresh(&process.memory);
	return &process.memory;
}

void jvm_memory_refresh(struct jvm_memory *memory)
{
	struct process_memory *process = (struct process_memory *)memory;

	memset(process->addresses, 0, sizeof(process->addresses));
	memory->failed = false;
}
