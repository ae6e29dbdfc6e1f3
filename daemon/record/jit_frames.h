/* Turns the frames of generated code into those of a jitdump's functions, and names them. */
#pragma once

#include "daemon/binary/image.h"
#include "daemon/profile/profile.h"
#include "daemon/symbols/symbolize_options.h"
#include "unwind/frame.h"

/*
 * Changes the kind of each frame in the anonymous @image, which has a jitdump, to FRAME_JIT or
 * FRAME_JIT_PENDING. A frame whose code is not in the dump stays as it is. Workers call this.
 */
void jit_frames_identify(const struct image *image, uint64_t time, struct frame *frames,
			 size_t count);

/*
 * Changes each FRAME_JIT_PENDING to a FRAME_JIT, or else back to a native frame. The new frames
 * hold no references, and are valid until the next sample. If a jitdump lacks the records for some
 * of them, @profile gets a comment.
 */
void jit_frames_resolve(struct profile *profile, struct frame *frames, size_t count);

/* Whether @profile has that comment. */
bool profile_lacks_jit_records(const struct profile *profile);

/* Adds a location for each FRAME_JIT among @frames, and stores its id in @locations. */
void jit_locations_add(struct profile *profile, const struct frame *frames, size_t count,
		       const struct symbolize_options *options, uint32_t *locations);
