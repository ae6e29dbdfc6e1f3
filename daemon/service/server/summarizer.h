/* A thread of the server that keeps the store's summaries up to date. See store/summary_names.h. */
#pragma once

#include "daemon/service/status.h"

void summarizer_start(const struct status *status);

/* Call this when a profile may have been stored. */
void summarizer_wake(void);

/* Deletes a summary that cannot be read, so that it is made again. Any thread may call this. */
void summarizer_discard(const char *name);
