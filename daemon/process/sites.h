/* A table of distinct sites (struct frame) that holds a reference to the image of each. */
#pragma once

#include "daemon/base/intern.h"
#include "daemon/process/image.h"
#include "unwind/unwind.h"

static inline uint32_t sites_add(struct intern *sites, const struct frame *site)
{
	size_t known = intern_count(sites);
	uint32_t id = intern_add(sites, site, sizeof(*site));

	if (id == known && site->owner)
		image_ref(site->owner);
	return id;
}

static inline void sites_release(struct intern *sites)
{
	for (size_t i = 0; i < intern_count(sites); i++)
		image_unref(((const struct frame *)intern_key(sites, i))->owner);
	intern_deinit(sites);
}
