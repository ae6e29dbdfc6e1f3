/*
 * Explores the paths from one address, following branches and stepping over calls.
 *
 * Paths that cross fewer calls come first, since any call might never return. The work and the
 * memory are bounded, whatever the code.
 */
#pragma once

#include "unwind/code/path.h"
#include "unwind/row.h"

#define SEARCH_MAX_INSTRUCTIONS 8192
#define SEARCH_MAX_PENDING 64

struct search {
	const struct arch *arch;
	struct span code;

	/* The path, and the instruction that it is about to run. */
	struct path path;
	struct instruction instruction;

	/* Private. */
	bool has_instruction; /* `instruction` has been decoded, but not yet run */
	size_t steps;
	size_t first_pending, pending_count;
	struct path pending[SEARCH_MAX_PENDING];
	uint32_t visited[2 * SEARCH_MAX_INSTRUCTIONS];
};

#define ANALYSIS_KEPT_ROWS 64

/* The working memory of the analysis, which is too large for a stack. Starts as zeros. */
struct analysis {
	struct search search, callee_search;
	/* The last results of x86_realigned_row(). */
	struct kept_row {
		uint64_t pc;
		uint32_t module_id;
		struct row row;
	} kept_rows[ANALYSIS_KEPT_ROWS];
	size_t kept_count;
};

void search_start(struct search *search, const struct arch *arch, const struct span *code,
		  const struct path *path);

/* Moves to the next instruction of some path. Returns false at the end or at the limit. */
bool search_next(struct search *search);

/* Gives up the current path. */
static inline void search_abandon(struct search *search)
{
	search->instruction.flow = FLOW_STOP;
	search->instruction.conditional = false;
}
