/* Rows for code that is in no file, such as a JIT's, where it keeps frame records. */
#pragma once

#include "unwind/row.h"

/* The row of a function whose record is in place. See hidden_caller.h for how that is known. */
void frame_record_row(const struct arch *arch, struct row *row);

/*
 * The row at @pc, if the few bytes of @code that were sampled there show that the frame is being
 * built or taken down. The frame pointer is then still, or again, the caller's.
 */
bool frame_edge_row(const struct arch *arch, const struct span *code, uint64_t pc, struct row *row);
