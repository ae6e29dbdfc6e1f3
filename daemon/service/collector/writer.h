/* What a writer does with a closed window: names it, and stores it or answers a scrape with it. */
#pragma once

#include "daemon/service/collector/collector.h"

/* Puts a new fork behind capture for CPU and memory, and limits its time. */
void writer_begin(bool is_for_scrape);

/* Returns a negative errno unless the profile is now in the folder that the settings name. */
int writer_store(const struct collector *collector, const struct open_window *interval);

/* Sends the scrape's client a memfd that holds the profile. */
int writer_answer(const struct collector *collector, const struct open_window *scrape);
