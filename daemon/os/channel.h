/*
 * The messages between unspool and its children, over a stream socket. A message is a kind, some
 * bytes and perhaps a descriptor. Both ends are the same program, so structures go as they are;
 * unspool still checks all that a child without privileges sends.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/base/memory.h"
#include "unwind/cursor.h"

/* The child's end of the socket. */
#define CHANNEL_FD 3
#define MAX_MESSAGE_SIZE (256 << 20)
#define NO_DEADLINE UINT64_MAX

enum message_kind {
	MESSAGE_ANSWER,
	/* To the reader: see daemon/symbols/dwarf_worker.h. */
	MESSAGE_LINES,	    /* a file; source_lines.h describes the question and the answer */
	MESSAGE_DEMANGLE,   /* strings; the answer has one for each, empty if it is not mangled */
	MESSAGE_UNXZ,	    /* an xz stream; the answer is its contents, or empty */
	MESSAGE_PARAMETERS, /* like MESSAGE_DEMANGLE, but the answers are the parameter lists */
	/* From the reader, while it works on lines. The answer has the descriptor, if any. */
	MESSAGE_OPEN_SHARED,  /* the file that dwz moved common DWARF to */
	MESSAGE_OPEN_SPLIT,   /* the path of a .dwo file */
	MESSAGE_OPEN_PACKAGE, /* the .dwp file */
	MESSAGE_SERVICE,      /* see daemon/service/collector/server_process.h */
	MESSAGE_IO_REQUEST,   /* see daemon/os/io_helper.h */
};

struct bytes {
	uint8_t *items;
	size_t count, capacity;
};

static inline void bytes_append(struct bytes *bytes, const void *data, size_t size)
{
	if (size)
		memcpy(array_extend(bytes, size), data, size);
}

static inline struct span bytes_span(const struct bytes *bytes)
{
	return (struct span){ bytes->items, bytes->count, 0 };
}

/*
 * Runs this program afresh as `unspool COMMAND`, with the other end of *@socket as CHANNEL_FD. If
 * @isolated, it gets neither our environment nor our standard streams. Returns 0 or an errno.
 */
int channel_spawn(char *command, bool isolated, pid_t *pid, int *socket);

/* Both fail, with errno ETIMEDOUT, when CLOCK_MONOTONIC passes @deadline. @fd may be -1. */
bool channel_send(int socket, enum message_kind kind, struct span body, int fd, uint64_t deadline);

/*
 * Replaces @body, and puts a zero byte after its end. The caller owns *@fd, which is -1 if none
 * came; if @fd is NULL, none is accepted.
 */
bool channel_receive(int socket, enum message_kind *kind, struct bytes *body, int *fd,
		     uint64_t deadline);
