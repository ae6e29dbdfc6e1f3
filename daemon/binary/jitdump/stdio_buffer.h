/*
 * Reads the bytes that a process has written to a file through glibc's stdio, but not yet flushed.
 *
 * node and CPython give their jitdumps a buffer of 2 MiB, and flush it only when it is full or at
 * exit. The newest code, which is usually the hottest, is therefore missing from the file of a
 * process that still runs, and is lost if a signal ends the process.
 */
#pragma once

#include "daemon/os/io_helper.h"

/* The most bytes that one read returns. */
#define STDIO_MAX_READ (4 << 20)

struct stdio_stream {
	struct io_client process;
	uint64_t device, inode; /* of the file */
	uint64_t list;		/* the address of glibc's _IO_list_all; 0 if there is none */
	uint64_t address;	/* of the FILE that was found last; starts as 0 */
};

enum stdio_result {
	STDIO_NO_STREAM, /* the process has no stream for the file, or has ended */
	STDIO_BUSY,	 /* the stream is in use, or holds more than STDIO_MAX_READ */
	STDIO_READ,
};

/*
 * Appends the contents of the stream's buffer to @bytes, without the first @skipped of them. They
 * continue the file only if that has the same size before and after the call. With STDIO_BUSY, a
 * first part of them may have been appended.
 */
enum stdio_result stdio_buffer_read(struct stdio_stream *stream, uint64_t skipped,
				    struct bytes *bytes);
