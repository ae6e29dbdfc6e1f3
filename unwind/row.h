/*
 * A row says how to find the caller's registers from one address (DWARF 5, 6.4.1). Every source of
 * unwind information produces this one format, so there is one stepper and one cache.
 *
 * Expressions point into the module's bytes: a row lives no longer than its module.
 */
#pragma once

#include "unwind/arch/arch.h"
#include "unwind/status.h"

enum rule_kind {
	RULE_SAME, /* unchanged; the stack pointer becomes the CFA */
	RULE_UNDEFINED,
	RULE_AT_CFA,	  /* saved at CFA + offset */
	RULE_IS_CFA,	  /* CFA + offset */
	RULE_AT_REGISTER, /* saved at slot + offset */
	RULE_IS_REGISTER, /* slot + offset */
	RULE_AT_EXPRESSION,
	RULE_IS_EXPRESSION,
	/* Saved at offset from an earlier stack pointer, for which the expression gave the CFA. */
	RULE_AT_EARLIER_SP,
};

struct rule {
	uint8_t kind;
	uint8_t slot;
	uint16_t expression_size;
	int32_t offset;
	const uint8_t *expression;
};

/* Functions of Go's runtime that move to another stack; see go_switch_step(). */
enum go_switch {
	GO_SWITCH_NONE,
	GO_SWITCH_TO_SYSTEM,
	GO_SWITCH_TO_GROW,
	GO_SWITCH_TO_SCHEDULER,
	GO_SWITCH_TO_GOROUTINE,
};

struct row {
	struct rule cfa;
	struct rule rules[SLOT_COUNT];
	uint8_t return_slot; /* its value in the caller is the caller's pc */
	bool interrupts;     /* the caller made no call: its pc is the next instruction to run */
	bool planted;	     /* entered by a return that no call matches, so its own pc is exact */
	bool inferred;	     /* no table vouches for it, so the return address must be checked */
	bool cfa_is_lower_bound; /* the caller's stack pointer may lie higher */
	uint8_t go_switch;
	/* If not 0, one of these slots must have been saved, and point into the frame. */
	uint64_t required_frame_pointers;
	/* If not 0, that is required only of a frame in which one of these has that role. */
	uint64_t rival_frame_pointers;
};

/* What rules are evaluated against. */
struct frame_state {
	const struct arch *arch;
	const struct stack *stack;
	const struct registers *registers;
	uint64_t bias; /* run-time less link-time addresses */
};

enum unwind_status row_cfa(const struct row *row, const struct frame_state *frame, uint64_t *cfa);

/*
 * Computes the caller's registers. One that cannot be recovered is left unknown; only the loss of
 * the CFA, the stack pointer or the return address fails the step.
 */
enum unwind_status row_step(const struct row *row, const struct frame_state *frame,
			    struct registers *caller);
