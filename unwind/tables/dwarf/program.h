/* Runs call frame instructions (DWARF 5, 6.4.2, and the GNU and Arm extensions). */
#pragma once

#include "unwind/row.h"
#include "unwind/tables/dwarf/entry.h"

/* How deep DW_CFA_remember_state may nest. Compilers use one level. */
#define CFI_MAX_REMEMBERED_ROWS 16

/*
 * Computes the row of @fde at @address, and stores in @end where the next row starts or the FDE
 * ends. Returns UNWIND_OK or UNWIND_BAD_INFO.
 */
enum unwind_status fde_row_and_end(const struct fde *fde, uint64_t address, struct row *row,
				   uint64_t *end);

static inline enum unwind_status fde_row(const struct fde *fde, uint64_t address, struct row *row)
{
	uint64_t end;

	return fde_row_and_end(fde, address, row, &end);
}
