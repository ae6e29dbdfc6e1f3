/* Lets a bounded cursor read a growing buffer, such as a message from the DWARF worker. */
#pragma once

#include "daemon/base/bytes.h"
#include "unwind/cursor.h"

static inline struct span bytes_span(const struct bytes *bytes)
{
	return (struct span){ bytes->items, bytes->count, 0 };
}
