/*
 * A profile's stacks as reports show them: root first, with a frame for each inlined call, and with
 * the final text of each name. Views, and formats that hold names but no addresses, are written
 * from these.
 *
 * Choosing the names needs the demangler, which is above this layer. So named_stacks_make() is in
 * views/stack_names.h, and a writer in formats/ gets the stacks from its caller.
 */
#pragma once

#include "daemon/profile/profile.h"

enum {
	FRAME_KERNEL = 1,
	FRAME_INLINED = 2,
	FRAME_TRUNCATED = 4,
	FRAME_INTERPRETER = 8, /* a native frame of an interpreter; see language.h */
	FRAME_STATE = 16       /* only the flame graph adds such a leaf */
};

struct named_frame {
	/* An id in `names`. A name stands for one function of the source, and is never empty. */
	uint32_t name;
	string_id file, module;
	uint32_t line; /* 0 if unknown */
	uint32_t flags;
	uint32_t language; /* an enum language */
};

struct named_stacks {
	const struct profile *profile;
	struct intern names, frames;
	/* The frames of location N, outermost first, are by_location[starts[N]..starts[N + 1]). */
	ARRAY(uint32_t) by_location;
	size_t *starts;
	ARRAY(uint32_t) stack; /* the result of named_stacks_expand() */
};

void named_stacks_deinit(struct named_stacks *stacks);

/*
 * Gives each location frames of its own, so that stacks which differ only in their addresses stay
 * apart. A frame's id is then its index in `by_location`.
 */
void named_stacks_split(struct named_stacks *stacks);

/* Puts the ids of the frames of sample @id in `stacks->stack`, root first. */
void named_stacks_expand(struct named_stacks *stacks, uint32_t id);

static inline const struct named_frame *named_stacks_frame(const struct named_stacks *stacks,
							   uint32_t id)
{
	return intern_key(&stacks->frames, id);
}

static inline const char *named_stacks_name(const struct named_stacks *stacks, uint32_t name)
{
	return intern_key(&stacks->names, name);
}
