/*
 * The stacks of greenlets, which gevent and eventlet are built on.
 *
 * The greenlets of a thread take turns on its stack, and each saves only its own part. What lies
 * beyond a greenlet's first frame was left there by others, so the walk must end at that frame.
 * During a switch the stack belongs to neither greenlet, so the walk ends there too.
 */
#pragma once

#include "daemon/binary/image.h"

/* If the loaded @image is greenlet's extension, notes those functions as its module's roots. */
void greenlet_roots_find(struct image *image);

/*
 * Whether a walk whose outermost frame is at @address in @image ended within a switch. The thread's
 * Python frames may then be those of either greenlet, or a mixture.
 */
bool greenlet_is_switching(const struct image *image, uint64_t address);
