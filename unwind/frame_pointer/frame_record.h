/*
 * Rows for code that is in no file, such as a JIT's: it is taken to keep frame records.
 *
 * Of that code we have only the few bytes at the sampled address. They show whether the frame is
 * being built or taken down, when the frame pointer is still, or again, the caller's.
 */
#pragma once

#include "unwind/row.h"

/* @code may be empty, as it is for a frame that made a call. False if there is no such convention.
 */
bool frame_record_row(const struct arch *arch, const struct span *code, uint64_t pc,
		      struct row *row);

/* For FRAME_CHAIN_BACK. The ABI makes it right for every frame whose call returns to @pc. */
void back_chain_row_after_call(const struct arch *arch, const struct span *code, uint64_t pc,
			       struct row *row);
