/*
 * inferred_rows FILE < LOCATIONS
 *
 * A location is a hexadecimal address with its mode bits, and then "r" if it is a return address.
 * For each, prints row_text() of what the analysis of instructions finds there, or an empty line.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/base/memory.h"
#include "daemon/binary/image.h"
#include "tests/support/row_text.h"
#include "unwind/code/analysis.h"

int main(int argc, char **argv)
{
	static struct analysis analysis;

	if (argc != 2)
		errx(2, "usage: FILE < LOCATIONS");

	struct image *image = image_from_file(argv[1]);

	if (!image || !image_load(image) || !image->module.arch)
		errx(2, "%s is no ELF file that we can unwind", argv[1]);
	for (char line[32], *end; fgets(line, sizeof(line), stdin);) {
		uint64_t pc = strtoull(line, &end, 16);
		struct code_location location = { &image->module, pc, *end != 'r' };
		struct row row;
		scoped_free char *text =
			analysis_find_row(&analysis, &location, NULL, &row) == UNWIND_OK
				? row_text(image->module.arch, &row)
				: NULL;

		puts(text ?: "");
	}
	image_unref(image);
	return 0;
}
