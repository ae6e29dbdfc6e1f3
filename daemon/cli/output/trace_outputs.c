#include "daemon/cli/output/trace_outputs.h"

#include "daemon/base/log.h"
#include "daemon/formats/firefox.h"
#include "daemon/formats/perfetto.h"
#include "daemon/formats/trace/tasks.h"
#include "daemon/profile/waits.h"
#include "daemon/views/stack_names.h"

const char *const trace_label_keys[] = { "pid",	      "tid",	  "comm", "thread",
					 STATE_LABEL, IDLE_LABEL, NULL };

static int missing_times_log(const struct profile *profile, int result)
{
	/* Nobody expects a difference to have times. */
	if (result == 0 && profile->times.state != TIMES_KNOWN && intern_count(&profile->samples) &&
	    !trace_is_difference(profile))
		log_warning("%s, so all stand at the start of the timeline; the totals are right",
			    profile->times.state == TIMES_TOO_MANY
				    ? "there are too many samples to keep their times"
				    : "the samples have no times");
	return result;
}

int firefox_export(const struct profile *profile, const char *title, const char *path, FILE *file)
{
	scoped(named_stacks_deinit) struct named_stacks stacks = named_stacks_make(profile);
	bool is_gzipped = path && !strcasecmp(strrchr(path, '.') ?: "", ".gz");

	return missing_times_log(profile,
				 firefox_write(&stacks, title ?: "unspool", is_gzipped, file));
}

int perfetto_export(const struct profile *profile, const char *title, FILE *file)
{
	scoped(named_stacks_deinit) struct named_stacks stacks = named_stacks_make(profile);

	return missing_times_log(profile, perfetto_write(&stacks, title ?: "unspool", file));
}
