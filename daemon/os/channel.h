/*
 * Messages between unspool and its child processes, over a stream socket.
 *
 * A message has a kind, a body of bytes, and at most one descriptor. Both ends run the same
 * program, so structures are sent as they are in memory. The receiver must still validate whatever
 * an unprivileged child sends.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "daemon/base/bytes.h"

/* A child finds its end of the socket at this descriptor. */
#define CHANNEL_FD 3
#define MAX_MESSAGE_SIZE (256 << 20)
#define NO_DEADLINE UINT64_MAX

enum message_kind {
	MESSAGE_ANSWER,
	/* Requests to the DWARF worker: see daemon/symbols/dwarf_worker.h. */
	MESSAGE_LINES,	    /* a file; source_lines.h describes the request and the answer */
	MESSAGE_DEMANGLE,   /* strings; the answer has one for each, empty if it is not mangled */
	MESSAGE_UNXZ,	    /* an xz stream; the answer is its contents, or empty */
	MESSAGE_PARAMETERS, /* like MESSAGE_DEMANGLE, but the answers are the parameter lists */
	MESSAGE_CHECKSUMS,  /* a file; source_checksums.h describes the answer */
	MESSAGE_CODE,	    /* machine code; disassembly.h describes the request and the answer */
	/* Requests from the DWARF worker for a file. The answer carries its descriptor, if any. */
	MESSAGE_OPEN_SHARED,  /* the file that dwz moved common DWARF to */
	MESSAGE_OPEN_SPLIT,   /* the path of a .dwo file */
	MESSAGE_OPEN_PACKAGE, /* the .dwp file */
	MESSAGE_SERVICE,      /* between the daemon's processes: see daemon/service/protocol.h */
	MESSAGE_IO_REQUEST,   /* see daemon/os/io_helper.h */
};

/*
 * Executes this program again as `unspool COMMAND`, with the other end of `*socket` as CHANNEL_FD.
 * An @isolated child gets neither the environment nor the standard streams. Returns 0 or a negative
 * errno.
 */
int channel_spawn(char *command, bool isolated, pid_t *pid, int *socket);

/*
 * Sends a message, with the descriptor @fd unless that is negative. Returns 0, -ETIMEDOUT once
 * CLOCK_MONOTONIC passes @deadline, -EPIPE if the other end is gone, or -EMSGSIZE.
 */
int channel_send(int socket, enum message_kind kind, const void *body, size_t size, int fd,
		 uint64_t deadline);

/*
 * Receives a message into @body, and puts a zero byte after its end. The caller owns `*fd`, which
 * is -1 if the message had no descriptor. If @fd is NULL, no descriptor is accepted. @kind may be
 * NULL too. Fails as channel_send() does.
 */
int channel_receive(int socket, enum message_kind *kind, struct bytes *body, int *fd,
		    uint64_t deadline);

/* These do the same for a MESSAGE_SERVICE that has no body. */
int channel_send_fd(int socket, int fd, uint64_t deadline);
int channel_receive_fd(int socket, int *fd, uint64_t deadline);
