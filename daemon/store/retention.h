/* Deletes the profiles that max-age and max-size leave no room for. Ages come from the journal. */
#pragma once

#include "daemon/service/config.h"
#include "daemon/service/status.h"
#include "daemon/store/journal.h"

/*
 * Deletes only our own files, and never the newest. If @announces, it logs what it has deleted. It
 * always warns when max-size takes profiles that max-age would have kept.
 */
void retention_apply(int folder, const struct journal *journal, const struct store_config *limits,
		     bool announces, struct status *status);
