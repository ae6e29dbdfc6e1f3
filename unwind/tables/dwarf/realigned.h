/*
 * In a function that realigns its stack, gcc's CFI says that registers are saved at offsets from
 * the frame pointer. It leaves those rules in force after the epilogue has restored the frame
 * pointer, when they point into the caller's frame or at nothing.
 */
#pragma once

#include "unwind/code_location.h"
#include "unwind/row.h"

/* Drops those rules from @row, if the interrupted @site lies past that point of an epilogue. */
void realigned_epilogue_correct(const struct code_location *site, struct row *row);
