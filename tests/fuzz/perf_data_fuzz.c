/* The samples in a perf.data file, on their whole way through the pipeline. */
#include "daemon/record/pipeline.h"
#include "daemon/sources/perf_data/replay.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_fd fd = fuzz_file(data, size);
	scoped(perf_file_close) struct perf_file file = { .input.fd = -1 };
	scoped(symfs_close) struct symfs symfs = { .root = -1 };
	scoped(window_deinit) struct window window = { 0 };
	scoped(pipeline_drop) struct pipeline *pipeline = NULL;
	struct perf_replay *replay;

	/* tests/fuzz/run uses an empty folder, so no path in the input leads to a file. */
	if (symfs_open(&symfs, ".") < 0 ||
	    perf_input_adopt(&file.input, fd, "input", (struct span){ 0 }) < 0)
		abort();
	if (perf_replay_open(&file, &symfs, &replay) < 0)
		return 0;

	struct pipeline_options options = { .threads = 1,
					    .replayed = &replay->mappings.processes.table };

	if (pipeline_open(&replay->source, &options, &pipeline) < 0)
		abort();
	window_init(&window);
	window.keeps_times = true;
	pipeline_add_window(pipeline, &window);
	pipeline_drain(pipeline);
	if (window_totals(&window).samples != replay->samples)
		abort();
	return 0;
}
