/* The lines of a recording's summary that say what is missing from the frames of its languages. */
#pragma once

#include "daemon/profile/profile.h"

void language_advice_print(const struct profile *profile);
