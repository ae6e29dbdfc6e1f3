/* DWARF expressions (DWARF 5, 2.5), as far as CFI may use them (6.4.2). */
#pragma once

#include "unwind/frame_state.h"
#include "unwind/status.h"

#define EXPRESSION_MAX_DEPTH 64
/* Expressions can branch backwards, so their length does not bound their work. */
#define EXPRESSION_MAX_STEPS 512

/* @cfa, unless NULL, is pushed first. Memory reads see the captured stack only. */
enum unwind_status expression_evaluate(const uint8_t *code, size_t size,
				       const struct frame_state *frame, const uint64_t *cfa,
				       uint64_t *result);
