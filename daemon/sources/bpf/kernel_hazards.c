#include "daemon/sources/bpf/kernel_hazards.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/base/memory.h"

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

/* The kernel obeys the last of these parameters. What follows "--" is for init. */
static bool hardened_usercopy_is_off(void)
{
	static const char parameter[] = "hardened_usercopy=";
	scoped(file_drop) FILE *file = fopen("/proc/cmdline", "re");
	char line[4096], *rest = line;
	bool is_off = false;

	if (!file || !fgets(line, sizeof(line), file))
		return false;
	for (char *word; (word = strsep(&rest, " \n")) && strcmp(word, "--") != 0;) {
		if (!strncmp(word, parameter, strlen(parameter)))
			is_off = !strcmp(word + strlen(parameter), "off");
	}
	return is_off;
}

int kernel_hazards_check(void)
{
	struct utsname kernel;

	if (uname(&kernel) < 0 || !kernel_can_deadlock_on_user_reads(&kernel) ||
	    hardened_usercopy_is_off())
		return 0;
	return error_set(
		EOPNOTSUPP,
		"Linux %s can deadlock when BPF reads a stack, so unspool does not run on it; update to 6.1.36, 6.3.10 or later, or boot with hardened_usercopy=off",
		kernel.release);
}
