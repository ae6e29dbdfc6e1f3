#include "daemon/cli/annotate/annotator_setup.h"

#include "daemon/os/paths.h"
#include "daemon/symbols/symbolize.h"

void profile_add_local_lines(struct profile **profile, const struct code_options *options,
			     struct debug_dirs *debug_dirs)
{
	/* The loader has asked debuginfod already. */
	scoped(symbolizer_drop) struct symbolizer *symbolizer =
		symbolizer_new(&(struct symbolize_options){ .lines = true,
							    .offline = true,
							    .path_map = &options->map,
							    .debug_dirs = debug_dirs });

	open_file_limit_raise();
	symbolize_profile(symbolizer, profile);
}

struct annotator annotator_make(const struct named_stacks *stacks,
				const struct source_request *request, struct debug_dirs *debug_dirs,
				size_t max_blocks)
{
	return (struct annotator){
		.stacks = stacks,
		.options = { .lines = true,
			     .path_map = &request->options->map,
			     .debug_dirs = debug_dirs },
		.uses_intel_syntax = request->options->syntax == SYNTAX_INTEL,
		.max_blocks = max_blocks,
		.source_read = source_read,
		.source_context = request,
	};
}
