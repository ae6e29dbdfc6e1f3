/*
 * Reads the memory of a JVM. The bytes are untrusted, and the JVM changes them meanwhile.
 *
 * A read can block for ever, so all code that takes a struct jvm_memory runs in the I/O helper. It
 * keeps no state between calls, and its results are plain data without pointers.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct jvm_memory {
	/* Returns whether all @size bytes could be read. Small reads near each other are cheap. */
	bool (*read)(struct jvm_memory *memory, uint64_t address, void *bytes, size_t size);
	/* After one read has failed, all reads fail until the caller clears this. */
	bool failed;
};

static inline bool jvm_read(struct jvm_memory *memory, uint64_t address, void *bytes, size_t size)
{
	memory->failed = memory->failed || !memory->read(memory, address, bytes, size);
	return !memory->failed;
}

/* Reads a number of @width <= 8 bytes. Yields 0 on failure. */
static inline uint64_t jvm_uint(struct jvm_memory *memory, uint64_t address, size_t width)
{
	uint64_t value = 0;

	return jvm_read(memory, address, &value, width) ? value : 0;
}

static inline uint64_t jvm_pointer(struct jvm_memory *memory, uint64_t address)
{
	return jvm_uint(memory, address, sizeof(uint64_t));
}

/* Reads a C string, and cuts it to fit into @size bytes. Returns false on failure. */
bool jvm_text(struct jvm_memory *memory, uint64_t address, char *text, size_t size);

/*
 * Starts to read the process of @pid, through its thread @tid if the main thread has exited. The
 * result is valid until the next call.
 */
struct jvm_memory *jvm_memory_open(pid_t pid, pid_t tid);

/* Makes the reads that follow see the memory as it is now. @memory is from jvm_memory_open(). */
void jvm_memory_refresh(struct jvm_memory *memory);
