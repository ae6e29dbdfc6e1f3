#include "daemon/cli/annotate/code_options.h"

#include "daemon/base/error.h"

#define OPTIONS_TYPE struct code_options

static int map_parse(const struct option_use *use)
{
	struct code_options *options = use->field;

	return option_check(use, path_map_add(&options->map, use->value));
}

static int folder_parse(const struct option_use *use)
{
	struct code_options *options = use->field;
	scoped(dir_drop) DIR *folder = opendir(use->value);

	if (!folder)
		return error_set(errno, "cannot open --source-dir %s: %m; name a folder of sources",
				 use->value);
	array_append(&options->folders, allocated(strdup(use->value)));
	return 0;
}

const struct option_spec code_option_table[] = {
	{ "source-dir", 0, "DIR",
	  "look for each source file below DIR, by the end of its path; may be repeated",
	  .parse = folder_parse },
	{ "source-map", 0, "FROM=TO",
	  "look below TO for the sources and programs whose paths start with FROM; may be repeated",
	  .parse = map_parse, .accepted = "FROM=TO, such as /build/app=/home/me/app" },
	{ "newer-source", 0, NULL, "show a source file even if it is newer than the code that ran",
	  SETS_TRUE(accepts_newer) },
	{ "syntax", 0, NULL, "the syntax of x86's instructions", "att",
	  SETS_CHOICE(syntax, "att", "intel") },
	{ 0 },
};

void code_options_deinit(struct code_options *options)
{
	path_map_deinit(&options->map);
	array_for_each(folder, &options->folders)
		free(*folder);
	free(options->folders.items);
}
