/*
 * Writes the text form of LLVM's sample profile, which clang reads with -fprofile-sample-use.
 * LLVM describes it in include/llvm/ProfileData/SampleProfReader.h.
 */
#pragma once

#include "daemon/profile/profile.h"

/* Fails if no sample has a source line, and for a difference. */
int llvm_sample_write(const struct profile *profile, FILE *file);
