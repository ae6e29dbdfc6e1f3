#include "daemon/profile/uncertainty.h"

#include "daemon/base/log.h"

void profile_add_uncertainty(struct profile *profile, const char *text, const char *cure)
{
	scoped_free char *comment = string_format(UNCERTAINTY_PREFIX "%s", text);

	profile_add_comment(profile, comment);
	log_warning("%s; %s", text, cure);
}
