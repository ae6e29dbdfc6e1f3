/* Turns the frames of interpreted languages into locations. Their names came with the samples. */
#pragma once

#include "daemon/binary/image.h"
#include "daemon/profile/profile.h"
#include "unwind/frame.h"

/* Adds the location of a frame of the kind FRAME_INTERPRETED, and returns its id. */
uint32_t interpreted_location_add(struct profile *profile, const struct frame *frame);

/* If @image holds an interpreter, adds a comment that says so, or why its frames are missing. */
void interpreter_comment_add(struct profile *profile, const struct image *image);

/* Whether @comment is one that says why the frames of an interpreter are missing. */
bool comment_is_unread_interpreter(const char *comment);
