/* Turns the sums of a window into a profile. */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/record/window.h"
#include "daemon/symbols/symbolize.h"

/* The window's samples must have come from @source, or from one with the same sample types. */
struct profile *window_profile(const struct window *window, struct source *source,
			       struct symbolize_options naming);
