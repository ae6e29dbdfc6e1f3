/*
 * Completes the records that a sweep has made of waiting threads, with what BPF would have copied
 * from their memory. It runs BPF's own code for that, in the I/O helper: see bpf/portable.h.
 */
#pragma once

#include "bpf/abi.h"
#include "daemon/os/io_helper.h"
#include "unwind/cursor.h"

struct remote_process {
	pid_t pid;
	uid_t user;
	uint32_t max_stack;
	uint32_t has_recipe;
	struct recipe recipe;
};

/* The next record in the result of remote_capture() has this size, and this kind. */
struct remote_header {
	uint32_t size;
	uint32_t is_code; /* it is a struct code_record, which the sample records rely on */
};

/*
 * Appends to @result the completed copies of some of the first @records, which are all of @process
 * and end with a struct remote_thread. Returns how many, or 0 if the memory does not answer.
 */
size_t remote_capture(const struct remote_process *process, const struct span *records,
		      size_t count, struct bytes *result);
