/* Recognises signal trampolines by their bytes; see struct signal_trampoline. */
#pragma once

#include "unwind/code_location.h"
#include "unwind/row.h"

/* If @location is in a trampoline, fills in the row that restores the interrupted registers. */
bool signal_frame_row(const struct code_location *location, const struct span *code,
		      struct row *row);

bool location_is_trampoline(const struct code_location *location);
