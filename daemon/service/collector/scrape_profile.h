/*
 * Makes the daemon's profiles. That of a scrape is named and encoded within the time that its
 * client waits.
 */
#pragma once

#include "daemon/service/collector/state.h"

/* Names the frames of @window, and adds the comments that say where the profile comes from. */
struct profile *daemon_profile_make(struct pipeline *pipeline, const struct window *window,
				    struct symbolize_options naming);

/*
 * Returns a memfd that holds the profile, or a negative errno. When time runs short, the profile
 * first goes without lines and downloads, and then the frames of the remaining files stay unnamed.
 * Only a writer may call this, because it may fork.
 */
int scrape_profile_make(struct pipeline *pipeline, const struct open_window *scrape,
			struct symbolize_options naming);
