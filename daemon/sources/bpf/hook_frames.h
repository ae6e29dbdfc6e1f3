/* Edits the kernel frames of a sample that was taken at a hook. The frames are told by name. */
#pragma once

#include "daemon/sources/bpf/kernel_code.h"
#include "daemon/sources/sample.h"

/*
 * Drops the frames of the hook itself from the leaf. For a wait, it also drops those of the
 * scheduler, so that the leaf is the function that asked to wait.
 */
void hook_frames_trim(struct kernel_code *kernel, struct sample *sample, bool is_wait);

/* If the sample was taken in an interrupt, drops all that was interrupted, and returns true. */
bool hook_frames_keep_interrupt(struct kernel_code *kernel, struct sample *sample);
