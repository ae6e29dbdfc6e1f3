/*
 * libgcc's exception unwinder for 32-bit Arm (libunwind.S) pushes its caller's registers, and then
 * unwinds that copy in place, including the return address. It has no unwind tables, so it is
 * recognised by its bytes.
 */
#pragma once

#include "unwind/code_location.h"
#include "unwind/row.h"

/* Fills in @row if @location is where such a function resumes after its call. */
bool arm_libgcc_row(const struct code_location *location, const struct span *code, struct row *row);
