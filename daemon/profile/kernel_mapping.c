#include "daemon/profile/kernel_mapping.h"

#include <string.h>

#include "unwind/cursor.h"

/* What profilers and /proc/PID/maps call memory of user space that is no file. */
static const char *const user_prefixes[] = {
	"[anon", "[heap]",    "[stack",	   "[vdso",    "[vvar",	   "[vsyscall]",
	"[jit]", "[vectors]", "[sigpage]", "[uprobes", "[unknown", "[aio]",
};

bool is_kernel_mapping(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(user_prefixes); i++) {
		if (!strncmp(path, user_prefixes[i], strlen(user_prefixes[i])))
			return false;
	}
	return *path == '[';
}
