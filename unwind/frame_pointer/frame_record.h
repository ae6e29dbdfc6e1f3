/* Rows that follow the chain of frame records, for code that is in no file, such as a JIT's. */
#pragma once

#include "unwind/row.h"

/* Gives the row of a function whose record is in place. hidden_caller.h checks that it is. */
void frame_record_row(const struct arch *arch, struct row *row);

/*
 * Gives the row at @pc, if the sampled bytes of @code show that the frame is being built or taken
 * down. In both cases the frame pointer holds the caller's value.
 */
bool frame_edge_row(const struct arch *arch, const struct span *code, uint64_t pc, struct row *row);
