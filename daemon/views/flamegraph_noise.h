/* Embeds the models of profile/noise.h in a flame graph, for assets/noise.js. */
#pragma once

#include <stdio.h>

#include "daemon/profile/profile.h"

/*
 * Writes the JSON member "noiseModels", with a comma before it. It has a model for each sample
 * type, or null where nothing can be said about noise.
 */
void flamegraph_noise_write(const struct profile *profile, FILE *file);
