#include "daemon/cli/quiet_option.h"

#include "daemon/base/log.h"

static int quiet_parse(const struct option_use *use)
{
	(void)use;
	log_set_quiet();
	return 0;
}

const struct option_spec quiet_option[] = {
	{ "quiet", 'q', NULL, "print only warnings and errors on stderr", .parse = quiet_parse },
	{ 0 },
};
