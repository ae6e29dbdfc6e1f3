#include "daemon/cli/annotate/source_pane.h"

#include "daemon/base/log.h"
#include "daemon/cli/annotate/annotator_setup.h"
#include "daemon/views/annotation/pane.h"
#include "daemon/views/stack_names.h"

/* The page shows this many copies of each function. */
#define MAX_BLOCKS 4

int source_pane_prepare(const struct output_format **format)
{
	static struct output_format with_addresses;

	if (*format != output_format_named("html"))
		return error_set(
			EINVAL,
			"--source is for a flame graph; add -o FILE.html, or use `unspool annotate FUNCTION`");
	with_addresses = **format;
	with_addresses.is_lossless = true;
	*format = &with_addresses;
	return 0;
}

/* The pane says why each file is missing, but its author should know before passing it on. */
static void refusals_log(const struct annotator *annotator)
{
	const struct source_file *example = NULL;
	size_t found = 0, refused = 0;

	array_for_each(source, &annotator->sources) {
		found += (*source)->found_path != NULL;
		refused += (*source)->is_refused;
		if ((*source)->remark && (!example || (*source)->is_refused > example->is_refused))
			example = *source;
	}
	if (!example)
		return;
	if (refused > 1)
		log_warning("%s; and %zu more source files were refused", example->remark,
			    refused - 1);
	else if (refused || !found)
		log_warning("%s", example->remark);
}

char *source_pane_make(struct profile **profile, const struct code_options *options,
		       struct debug_dirs *debug_dirs)
{
	profile_add_local_lines(profile, options, debug_dirs);

	scoped(named_stacks_deinit) struct named_stacks stacks = named_stacks_make(*profile);
	const struct source_request request = { options, .is_for_page = true };
	scoped(annotator_deinit) struct annotator annotator =
		annotator_make(&stacks, &request, debug_dirs, MAX_BLOCKS);
	char *markup = pane_make(&annotator);

	refusals_log(&annotator);
	return markup;
}
