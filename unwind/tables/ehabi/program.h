/* Runs EHABI's frame unwinding instructions (EHABI32, 10.3) into a row. */
#pragma once

#include "unwind/row.h"
#include "unwind/tables/ehabi/table.h"

/*
 * The row holds wherever the function has its whole frame: at calls, but not in a prologue or an
 * epilogue. Returns UNWIND_OK, UNWIND_CANNOT_UNWIND, UNWIND_SPARE_OPCODE or UNWIND_BAD_INFO.
 */
enum unwind_status ehabi_row(const struct ehabi_entry *entry, struct row *row);
