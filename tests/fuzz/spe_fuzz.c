/* Raw SPE packets, and perf.data files that hold them. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/spe_exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_fd fd = fuzz_file(data, size);

	/* tests/fuzz/run uses an empty folder, so no path in the input leads to a file. */
	spe_exercise(fd, ".", fuzz_sink());
	return 0;
}
