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
	with_addresses.has_addresses = true;
	*format = &with_addresses;
	return 0;
}

/* The pane has a remark on each doubtful file, but its author should know before passing it on. */
static void doubts_log(const struct annotator *annotator)
{
	const struct source_file *example = NULL, *missing = NULL;
	size_t found = 0, doubtful = 0;

	array_for_each(each, &annotator->sources) {
		const struct source_file *source = *each;

		found += source->found_path != NULL;
		if (!source->remark)
			continue;
		if (source->is_refused || source->found_path) {
			example = example ?: source;
			doubtful++;
		} else {
			missing = missing ?: source;
		}
	}
	if (doubtful > 1)
		log_warning("%s; and %zu more source files were refused or are in doubt",
			    example->remark, doubtful - 1);
	else if (example || (missing && !found))
		log_warning("%s", (example ?: missing)->remark);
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

	doubts_log(&annotator);
	return markup;
}
