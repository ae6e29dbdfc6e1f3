/* Tells the user how to get names for generated code, if much of a profile lacks them. */
#pragma once

#include "daemon/profile/profile.h"

/* Prints one line of the summary, or nothing. */
void jit_advice_print(const struct profile *profile);
