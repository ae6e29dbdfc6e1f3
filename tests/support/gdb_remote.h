/*
 * A client for the part of GDB's remote serial protocol that qemu-user supports. Any failure ends
 * the program with status 2.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

struct gdb_remote {
	int fd;
	bool owes_ack;
	char reply[8192]; /* the last one's text */
};

/* Waits for @server to listen at @path. */
void gdb_connect(struct gdb_remote *remote, const char *path, pid_t server);

/* Sends one command and returns the reply. */
const char *gdb_ask(struct gdb_remote *remote, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

/* The little-endian number at byte @offset of a reply in hexadecimal. */
uint64_t gdb_number(const char *reply, size_t offset, size_t size);
