/* Compares walks with a shadow stack, and keeps count by verdict and by place. */
#pragma once

#include "daemon/base/intern.h"
#include "tests/support/shadow.h"
#include "tests/support/target.h"

struct walk_result {
	enum unwind_status status;
	address_list frames;
};

/* Starts as zeros, but for `target`. */
struct verdicts {
	struct target *target;
	uint64_t instructions, complete, ahead;
	struct intern keys; /* an id here is an index of `findings` */
	ARRAY(struct finding) findings;
	ARRAY(struct suspect) suspects;
};

/* Judges the two walks that were made from @pc. */
void verdicts_add(struct verdicts *verdicts, pid_t tid, const struct shadow *shadow, uint64_t pc,
		  const struct walk_result *fast, const struct walk_result *general);

/*
 * The CFI of longjmp and of a throw's last instructions describes the frame that they are about to
 * land in. So a stack that differs from the truth is held until its thread next calls or returns.
 * It is cleared if @jumped, and its callers are exactly the true stack at @pc; else it is false.
 *
 * libunwind writes a handler's address over a return address, and makes more calls before it jumps.
 * So a stack that differs in one frame alone is held for as long as that frame has callees. It is
 * cleared only if the thread then jumps to that address in that frame.
 */
void verdicts_settle(struct verdicts *verdicts, pid_t tid, const struct shadow *shadow, uint64_t pc,
		     bool jumped);

/* Prints the report and frees everything. Returns the number of false stacks. */
uint64_t verdicts_finish(struct verdicts *verdicts);
