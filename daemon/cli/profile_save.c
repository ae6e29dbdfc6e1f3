#include "daemon/cli/profile_save.h"

#include "daemon/base/log.h"
#include "daemon/export/pprof_write.h"

static int profile_write(const void *profile, int fd)
{
	return pprof_write(profile, fd);
}

int profile_save(const struct output_file *output, const char *path, const struct profile *profile)
{
	int r = output_file_write(output, profile_write, profile);

	if (r == 0)
		return 0;

	scoped_free char *rescued = output_file_rescue(".pb.gz", profile_write, profile);

	if (rescued)
		return log_error(r, "cannot write %s: %m; the profile is in %s instead", path,
				 rescued);
	return log_error(r, "cannot write %s: %m; free some space, or choose another file with -o",
			 path);
}
