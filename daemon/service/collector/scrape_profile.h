/* Names and encodes a scrape's window, within the time that its client waits. */
#pragma once

#include "daemon/service/collector/open_window.h"

/*
 * Returns a memfd that holds the profile, or a negative errno. When time runs short, it first goes
 * without lines and downloads, and then leaves the remaining files' frames unnamed. For a writer
 * only: it may fork.
 */
int scrape_profile_make(struct pipeline *pipeline, const struct open_window *scrape,
			struct symbolize_options naming);
