#include "daemon/runtimes/hotspot/memory.h"

#include <string.h>
#include <sys/param.h>

#include "daemon/os/remote_memory.h"

#define BLOCK_COUNT 127
#define TEXT_STEP 32

struct process_memory {
	struct jvm_memory memory;
	struct remote_memory *remote;
};

static bool process_read(struct jvm_memory *memory, uint64_t address, void *bytes, size_t size)
{
	return remote_memory_read(((struct process_memory *)memory)->remote, address, bytes, size);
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

	process.memory = (struct jvm_memory){ .read = process_read };
	process.remote = process.remote ?: remote_memory_new(BLOCK_COUNT);
	remote_memory_open(process.remote, pid, tid);
	return &process.memory;
}

void jvm_memory_refresh(struct jvm_memory *memory)
{
	remote_memory_forget(((struct process_memory *)memory)->remote);
	memory->failed = false;
}
