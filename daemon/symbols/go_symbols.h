/* Reads names, files, lines and inlined functions from Go's table, which survives stripping. */
#pragma once

#include "daemon/base/memory.h"
#include "unwind/tables/go/source.h"

/* Far more than the compiler's budget for inlining allows. */
#define GO_MAX_INLINE_DEPTH 64

struct go_frame {
	char *name, *file; /* owned; the file may be NULL */
	uint32_t line, start_line;
};

struct go_frames {
	struct go_frame *items;
	size_t count, capacity;
};

void go_frames_deinit(struct go_frames *frames);

/*
 * Finds the functions at @address, innermost first. There are none if @table is NULL or does not
 * cover the address. Without @lines, or if the table's inlining data is invalid, only the outermost
 * function is found, with no file.
 */
void go_frames_find(const struct go_table *table, uint64_t address, bool lines,
		    struct go_frames *frames);
