#include "daemon/cli/output/output_checks.h"

#include <ctype.h>
#include <fcntl.h>
#include <string.h>

#include "daemon/base/error.h"
#include "daemon/base/text.h"
#include "daemon/cli/output/output_format.h"
#include "daemon/sources/registers/catalog.h"
#include "daemon/store/store_name.h"

#define MAX_SHORT_EXTENSION 5

static bool is_among(const char *word, const char *const *words)
{
	while (*words && strcasecmp(word, *words) != 0)
		words++;
	return *words;
}

/*
 * No list could hold every file type, so any short word counts as one. The exceptions are the words
 * that people add only to tell files apart.
 */
static bool is_file_type(const char *extension)
{
	static const char *const neutral[] = { "out",  "tmp",  "temp",	 "new",	  "old",  "bak",
					       "log",  "base", "before", "after", "orig", "cpu",
					       "part", "fifo", "pipe",	 NULL };
	static const char *const long_types[] = { "callgrind",	"cpuprofile", "parquet",
						  "speedscope", "sqlite",     "ndjson",
						  NULL };
	size_t letters = 0, length = strlen(extension);

	for (const char *at = extension; *at; at++) {
		if (!isalnum((unsigned char)*at))
			return false;
		letters += !!isalpha((unsigned char)*at);
	}
	/* "bz2" is a type, but "v2" and "run10" are not. */
	if (letters < length)
		return letters == 2 && length == 3;
	return is_among(extension, long_types) ||
	       (length && length <= MAX_SHORT_EXTENSION && !is_among(extension, neutral));
}

/* Returns the last extension with its dot, or the end of @name. A leading dot starts none. */
static char *extension_find(char *name)
{
	char *dot = strrchr(name, '.');

	return dot && dot != name ? dot : strchr(name, '\0');
}

bool output_name_is_foreign(const char *path)
{
	scoped_free char *name = allocated(strdup(basename(path)));
	char *extension = extension_find(name);
	const struct output_format *chosen = output_format_of_path(name, NULL);

	/* ".gz" alone stands for pprof, and must not hide the extension before it. */
	if (chosen && !strcmp(chosen->name, "pprof") && !strcasecmp(extension, ".gz")) {
		*extension = '\0';
		extension = extension_find(name);
	}
	if (!*extension)
		return false;

	const struct output_format *format = output_format_of_path(name, NULL);

	return format ? format != chosen : is_file_type(extension + 1);
}

int output_check_format(const char *path)
{
	scoped_free char *endings = NULL;

	if (!output_name_is_foreign(path))
		return 0;
	for (const struct output_format *format = output_formats; format->name; format++) {
		scoped_free char *ending =
			string_format("%s for %s", format->extensions[0], format->description);

		text_add_alternative(&endings, ending);
	}
	return error_set(EINVAL, "there is no format for %s; end it in %s", path, endings);
}

int output_check_stream(const struct output_file *output)
{
	const struct output_format *format = output_format_of_path(output->path, "pprof");

	if (isatty(output->stream) && format->is_binary)
		return error_set(EINVAL, "%s is not for a terminal; give -o a file or a pipe",
				 format->name);
	if (output->stream >= 0 && output_file_shares(output, STDERR_FILENO))
		return error_set(
			EINVAL,
			"stderr goes where the profile does, and would damage it; redirect stderr elsewhere");
	return 0;
}

/*
 * In the daemon's store, `report` reads only the files that the daemon wrote. In any other folder,
 * it reads every file whose name looks like a profile's.
 */
static bool folder_has_input(const char *path, const struct stat *file)
{
	scoped(dir_drop) DIR *folder = opendir(path);
	bool is_store = false, is_other_profile = false;
	struct store_span span;

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		bool is_stored = store_name_parse(entry->d_name, &span);

		is_store |= is_stored;
		if (!output_name_is_profile(entry->d_name) ||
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

/* --group-by turns a label into a frame such as "[rax: 0x2a]", which stays without the label. */
static bool frames_hold_register(const struct profile *profile)
{
	scoped(intern_deinit) struct intern checked = { 0 };

	for (size_t id = 0; id < intern_count(&profile->strings); id++) {
		const char *name = profile_string(profile, id);
		const char *end = *name == '[' ? strstr(name, ": 0x") : NULL;
		scoped_free char *key = end ? allocated(strndup(name + 1, end - name - 1)) : NULL;
		size_t known = intern_count(&checked);

		if (key && intern_add_string(&checked, key) == known && register_name_exists(key))
			return true;
	}
	return false;
}

void output_hide_registers(struct output_file *output, const struct profile *profile)
{
	output->is_private |= labels_hold_register(profile) || frames_hold_register(profile);
}
