/* Raw SPE packets, and perf.data files that hold them. */
#include "daemon/process/symfs.h"
#include "daemon/sources/spe/dump.h"
#include "daemon/sources/spe/replay.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_fd fd = fuzz_file(data, size);
	scoped_free char *path = string_format("/proc/self/fd/%d", fd);
	scoped(spe_file_close) struct spe_file file;

	if (spe_file_open(&file, path) < 0)
		return 0;
	spe_dump(&file, SPE_DUMP_TEXT, true, fuzz_sink());
	spe_dump(&file, SPE_DUMP_JSONL, false, fuzz_sink());

	scoped(symfs_close) struct symfs symfs;
	scoped(spe_timeline_deinit) struct spe_timeline timeline;

	/* tests/fuzz/run starts us in an empty folder, so no path in the input leads anywhere. */
	symfs_open(&symfs, ".");
	spe_timeline_init(&timeline, &symfs);
	spe_replay(&file, &timeline);
	return 0;
}
