#include "daemon/record/marker.h"

#include "daemon/base/memory.h"

char *marker_name(const struct frame *marker)
{
	if (marker->kind == FRAME_TRUNCATED)
		return string_format("[truncated: %s]", unwind_status_name(marker->address));
	return string_format("[no user stack]");
}
