#include "daemon/process/event.h"

#include <string.h>

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

/* The first line of the file is "monotonic SECONDS NANOSECONDS". See time_namespaces(7). */
static uint64_t namespace_offset_read(void)
{
	scoped(file_drop) FILE *file = fopen("/proc/self/timens_offsets", "re");
	char line[80], *at;

	if (!file || !fgets(line, sizeof(line), file))
		return 0;

	uint64_t seconds = strtoll(line + strcspn(line, " "), &at, 10);

	return seconds * SECOND + strtoull(at, NULL, 10);
}

uint64_t event_clock_now(void)
{
	static uint64_t offset;
	static bool offset_known;

	if (!take_replacing(offset_known, true))
		offset = namespace_offset_read();
	return monotonic_now() - offset;
}
