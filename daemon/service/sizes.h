/* Roughly the memory that sums take, for the limits on them. A profile's encoding is smaller. */
#pragma once

#include "daemon/profile/profile.h"
#include "daemon/profile/tally.h"

static inline size_t intern_bytes(const struct intern *table, size_t bytes_beside_each)
{
	return table->words.count * sizeof(uint64_t) + intern_count(table) * bytes_beside_each;
}

static inline size_t tally_bytes(const struct tally *tally)
{
	return intern_bytes(&tally->stacks, 48) + intern_bytes(&tally->sites, 32) +
	       intern_bytes(&tally->labels, 32);
}

static inline size_t profile_bytes(const struct profile *profile)
{
	return intern_bytes(&profile->samples, 64) + intern_bytes(&profile->locations, 32) +
	       intern_bytes(&profile->functions, 32) + intern_bytes(&profile->mappings, 32) +
	       intern_bytes(&profile->strings, 32) + intern_bytes(&profile->label_sets, 32);
}
