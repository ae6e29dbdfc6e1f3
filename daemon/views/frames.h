/* A profile's stacks as every report shows them: root first, with a frame for each inlined call. */
#pragma once

#include "daemon/profile/profile.h"

enum {
	FRAME_KERNEL = 1,
	FRAME_INLINED = 2,
	FRAME_TRUNCATED = 4
};

struct named_frame {
	uint32_t
		name; /* in `names`: one function of the source, see function_rows.h; never empty */
	string_id file, module;
	uint32_t line; /* 0 if unknown */
	uint32_t flags;
};

struct frame_table {
	const struct profile *profile;
	struct intern names, frames;
	ARRAY(uint32_t) by_location; /* the frames of each location in turn, outermost first */
	size_t *starts;		     /* of each location in there, and the end of the last */
	ARRAY(uint32_t) stack;
};

struct frame_table frame_table_make(const struct profile *profile);
void frame_table_deinit(struct frame_table *table);

/* Puts the frames of sample @id in `table->stack`. */
void frame_table_expand(struct frame_table *table, uint32_t id);

static inline const struct named_frame *frame_table_get(const struct frame_table *table,
							uint32_t id)
{
	return intern_key(&table->frames, id);
}

static inline const char *frame_table_name(const struct frame_table *table, uint32_t name)
{
	return intern_key(&table->names, name);
}
