#include "daemon/cli/output/output_checks.h"

#include <fcntl.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/cli/output/output_format.h"
#include "daemon/sources/registers/catalog.h"
#include "daemon/store/store_name.h"

int output_check_format(const char *path)
{
	if (!format_is_foreign(path))
		return 0;
	return error_set(
		EINVAL,
		"there is no format for %s; end it in .html for a flame graph, .pb.gz for pprof, .folded for folded text or .txt for the top table",
		path);
}

/* In a daemon's store only its own files are read; in another folder, all that look like profiles.
 */
static bool folder_has_input(const char *path, const struct stat *file)
{
	scoped(dir_drop) DIR *folder = opendir(path);
	bool is_store = false, is_other_profile = false;
	struct store_span span;

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		enum format format = format_of_path(entry->d_name, FORMAT_TOP);
		bool is_stored = store_name_parse(entry->d_name, &span);

		is_store |= is_stored;
		if (entry->d_name[0] == '.' ||
		    (format != FORMAT_PPROF && format != FORMAT_FOLDED) ||
		    !path_is_file(dirfd(folder), entry->d_name, file))
			continue;
		if (is_stored)
			return true;
		is_other_profile = true;
	}
	return is_other_profile && !is_store;
}

int output_check_input(const struct output_file *output, const char *path)
{
	bool is_stdin = !strcmp(path, "-");
	struct stat file;

	if (!output_file_stat(output, &file) || !S_ISREG(file.st_mode))
		return 0;
	if (is_stdin ? path_is_file(STDIN_FILENO, "", &file) : path_is_file(AT_FDCWD, path, &file))
		return error_set(
			EINVAL,
			"the output would replace the input %s; choose another file with %s",
			is_stdin ? "on stdin" : path, output->flag);
	if (!is_stdin && folder_has_input(path, &file))
		return error_set(
			EINVAL,
			"the output would replace one of the inputs in %s; choose a file in another folder with %s",
			path, output->flag);
	return 0;
}

static bool labels_hold_register(const struct profile *profile)
{
	scoped_free bool *is_checked = new_array(bool, intern_count(&profile->strings));

	for (size_t set = 0; set < intern_count(&profile->label_sets); set++) {
		size_t count;
		const struct profile_label *labels = profile_labels(profile, set, &count);

		for (const struct profile_label *label = labels; count--; label++) {
			if (!strncmp(profile_string(profile, label->text), "0x", 2) &&
			    !take_replacing(is_checked[label->key], true) &&
			    register_name_exists(profile_string(profile, label->key)))
				return true;
		}
	}
	return false;
}

/* --group-by turns a label into a frame such as "[rax: 0x2a]", which outlives the label. */
static bool frames_hold_register(const struct profile *profile)
{
	scoped(intern_deinit) struct intern checked = { 0 };

	for (size_t id = 0; id < intern_count(&profile->strings); id++) {
		const char *name = profile_string(profile, id);
		const char *end = *name == '[' ? strstr(name, ": 0x") : NULL;
		scoped_free char *key = end ? allocated(strndup(name + 1, end - name - 1)) : NULL;
		size_t known = intern_count(&checked);

		if (key && intern_add(&checked, key, strlen(key) + 1) == known &&
		    register_name_exists(key))
			return true;
	}
	return false;
}

void output_hide_registers(struct output_file *output, const struct profile *profile)
{
	output->is_private |= labels_hold_register(profile) || frames_hold_register(profile);
}
