/*
 * libgcc's exception unwinder for 32-bit Arm (libunwind.S) pushes its caller's registers, and then
 * unwinds that very copy, return address and all. It has no tables, so it is known by its bytes.
 */
#pragma once

#include "unwind/code_location.h"
#include "unwind/row.h"

/* If @site is where such a function resumes after its call, fills in @row. */
bool ehabi_exception_row(const struct code_location *site, const struct span *code,
			 struct row *row);
