/* Compares walks with a shadow stack, and counts the results by verdict and by address. */
#pragma once

#include "daemon/base/intern.h"
#include "tests/support/shadow.h"
#include "tests/support/target.h"

struct walk_result {
	enum unwind_status status;
	address_list frames;
};

/* All fields but `target` start as zeros. */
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
 * Gives the final verdict on walks that differed from the shadow stack.
 *
 * The CFI of longjmp() and of a throw's last instructions describes the frame that they are about
 * to land in. So the verdict on a differing stack is deferred until its thread next calls or
 * returns. The stack is accepted if the thread @jumped and the stack's callers are exactly the true
 * stack at @pc. Otherwise it is false.
 *
 * libunwind writes a handler's address over a return address, and makes more calls before it jumps.
 * So the verdict on a stack that differs in only one frame is deferred for as long as that frame
 * has callees. The stack is accepted only if the thread then jumps to that address in that frame.
 */
void verdicts_resolve(struct verdicts *verdicts, pid_t tid, const struct shadow *shadow,
		      uint64_t pc, bool jumped);

/* Prints the report and frees everything. Returns the number of false stacks. */
uint64_t verdicts_finish(struct verdicts *verdicts);
