/*
 * Checks the chain of frame pointers that the kernel has followed for `perf record -g`.
 *
 * The kernel follows the register whether or not the code keeps a frame pointer in it. Where it
 * does not, the chain skips that function's caller, or goes on with words that are no return
 * addresses. The unwind tables tell which functions keep one, so a skipped caller gets a marker,
 * and the chain ends at the first word that cannot be a return address.
 */
#pragma once

#include "daemon/process/view.h"

struct chain_frames {
	struct frame *items;
	size_t count, capacity;
};

/* Starts as zeros, apart from `cache`. */
struct chain_checker {
	struct rule_cache *cache; /* borrowed */
	ARRAY(struct chain_link) links;
};

void chain_checker_deinit(struct chain_checker *checker);

/* Returns the frame of a sampled @address. */
struct frame sampled_frame_find(struct process_view *view, uint64_t address);

/*
 * Appends the frames of @chain, which holds the user pc and then the supposed return addresses.
 * The markers among them are fewer than its words, and one more. @is_full says that the kernel
 * stopped at its limit.
 */
void call_chain_check(struct chain_checker *checker, struct process_view *view, struct cursor chain,
		      bool is_full, struct chain_frames *frames);
