#include "daemon/capture/kernel_hazards.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/base/log.h"

#define VERSION_CODE(major, minor, patch) ((major)*1000000L + (minor)*1000L + (patch))

static long version_parse(const char *text)
{
	long code = 0;

	for (int part = 0; part < 3; part++) {
		char *end;

		code = code * 1000 + strtol(text, &end, 10);
		text = *end == '.' ? end + 1 : "";
	}
	return code;
}

bool kernel_can_deadlock_on_user_reads(const struct utsname *kernel)
{
	/* Debian's release always has patch level 0; its version string has the real one. */
	const char *debian = strstr(kernel->version, "Debian ");
	long version = version_parse(debian ? debian + strlen("Debian ") : kernel->release);

	return (version >= VERSION_CODE(5, 19, 0) && version < VERSION_CODE(6, 1, 36)) ||
	       (version >= VERSION_CODE(6, 2, 0) && version < VERSION_CODE(6, 3, 10));
}

void kernel_hazards_warn(void)
{
	struct utsname kernel;

	if (!uname(&kernel) && kernel_can_deadlock_on_user_reads(&kernel))
		log_warning(
			"Linux %s can deadlock when BPF reads a stack, if it has CONFIG_HARDENED_USERCOPY and lacks the fix; update to 6.1.36, 6.4 or later",
			kernel.release);
}
