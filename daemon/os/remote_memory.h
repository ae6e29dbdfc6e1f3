/*
 * Reads the memory of another process, and keeps the blocks that small reads have fetched. A read
 * takes the process's mmap lock and may fault, so only the I/O helper may call it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct remote_memory;

/* The cache has room for @block_count blocks of 1 KB. A prime number spreads them best. */
struct remote_memory *remote_memory_new(size_t block_count);

/* Chooses the process, and empties the cache. Its thread @tid is asked if its leader has exited. */
void remote_memory_open(struct remote_memory *memory, pid_t pid, pid_t tid);
void remote_memory_forget(struct remote_memory *memory);

/* Returns whether all @size bytes could be read. */
bool remote_memory_read(struct remote_memory *memory, uint64_t address, void *bytes, size_t size);
