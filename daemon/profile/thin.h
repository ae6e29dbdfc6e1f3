/*
 * Bounds the number of records in a profile, by sampling its rare stacks again.
 *
 * The records are sorted by their labels, and then by their stacks from the root. A run of light
 * records is replaced by one of them, which is drawn in proportion to its value and gets the values
 * of the whole run. So the total of each set of labels stays exact, every stack is one that was
 * really seen, and any other sum is unbiased. The stacks under one caller lie next to each other,
 * so its total can be wrong only by the two runs at its ends.
 */
#pragma once

#include "daemon/profile/profile.h"

/*
 * If `*profile` has more than @wanted records, replaces it by one with about that many, which has
 * no times and has a notice. The same profile always gives the same result.
 */
void profile_thin_out(struct profile **profile, size_t wanted);

/*
 * Estimates the variance that thinning out has added to the counts, summed over all stacks. It
 * takes every record for one draw, which errs on the side of more noise. It is 0 for any other
 * profile.
 */
double profile_thinning_variance(const struct profile *profile);
