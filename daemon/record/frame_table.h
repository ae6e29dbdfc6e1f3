/* A table of distinct sites (struct frame) that holds a reference to the image of each. */
#pragma once

#include <assert.h>

#include "daemon/base/intern.h"
#include "daemon/binary/image.h"
#include "unwind/unwind.h"

static inline uint32_t frame_table_add(struct intern *sites, const struct frame *site)
{
	size_t known = intern_count(sites);
	uint32_t id = intern_add(sites, site, sizeof(*site));

	if (id == known && site->owner)
		image_ref(site->owner);
	return id;
}

/* All of them, by id. Their size is a multiple of 8, so the table keeps them as an array. */
static inline const struct frame *frame_table_array(const struct intern *sites)
{
	static_assert(sizeof(struct frame) % sizeof(uint64_t) == 0, "keys are not padded");
	return (const struct frame *)sites->words.items;
}

static inline void frame_table_release(struct intern *sites)
{
	for (size_t i = 0; i < intern_count(sites); i++)
		image_unref(frame_table_array(sites)[i].owner);
	intern_deinit(sites);
}
