/* What a writer does with a closed window: names it, and stores it or answers a scrape with it. */
#pragma once

#include "daemon/service/collector/state.h"

/*
 * Gives a new fork a lower claim than capture on the CPU and on memory, and limits its time. The
 * kernel ends a scrape's writer first when memory runs out.
 */
void writer_begin(bool is_for_scrape);

/* Returns a negative errno unless the profile is now in the folder that the settings name. */
int writer_store(const struct collector *collector, const struct open_window *interval);

/* Sends the scrape's client a memfd that holds the profile. */
int writer_answer(const struct collector *collector, const struct open_window *scrape);
