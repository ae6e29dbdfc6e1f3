/* The part of the summary of `record --wall` that says where the target waited, and for whom. */
#pragma once

#include "daemon/profile/profile.h"

void longest_waits_print(const struct profile *whole);
