/* A stack that lacks its outer frames has a marker at its root, such as "[truncated: no-rule]". */
#pragma once

#include "daemon/profile/profile.h"

/*
 * A filter that removes markers leaves this comment, so that no report counts those stacks as
 * whole. Saved profiles hold the text, so it must not change.
 */
#define HIDDEN_TRUNCATION_COMMENT "Some stacks are truncated, but their markers are hidden"

bool name_marks_truncation(const char *name);
bool location_marks_truncation(const struct profile *profile, uint32_t id);
bool comment_hides_truncation(const char *comment);
bool profile_hides_truncation(const struct profile *profile);
