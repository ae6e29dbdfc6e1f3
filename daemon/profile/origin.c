#include "daemon/profile/origin.h"

#include <sys/utsname.h>

#include "daemon/base/text.h"

#define ORIGIN_HOST "host: "
#define ORIGIN_COMMAND "command: "
#define ORIGIN_KERNEL "kernel release: "
#define ORIGIN_VERSION "unspool version: "

/* Further arguments are left out once the command is this long. */
#define MAX_COMMAND_LENGTH 4096

static void comment_add(struct profile *profile, const char *prefix, const char *text)
{
	scoped_free char *printable = text_printable(text);
	scoped_free char *comment = string_format("%s%s", prefix, printable);

	profile_add_comment(profile, comment);
}

void profile_add_origin(struct profile *profile, char *const *command)
{
	scoped_free char *command_line = NULL;
	struct utsname system = { 0 };

	for (; *command; command++) {
		scoped_free char *word = text_shell_word(*command);

		text_append(&command_line, " ", "%.*s", MAX_COMMAND_LENGTH, word);
		if (strlen(command_line) >= MAX_COMMAND_LENGTH) {
			text_append(&command_line, " ", "...");
			break;
		}
	}
	uname(&system);
	comment_add(profile, ORIGIN_HOST, system.nodename);
	comment_add(profile, ORIGIN_COMMAND, command_line ?: "");
	comment_add(profile, ORIGIN_KERNEL, system.release);
	comment_add(profile, ORIGIN_VERSION, VERSION);
}

bool comment_is_origin(const char *comment)
{
	return text_starts_with(comment, ORIGIN_HOST) ||
	       text_starts_with(comment, ORIGIN_COMMAND) ||
	       text_starts_with(comment, ORIGIN_KERNEL) ||
	       text_starts_with(comment, ORIGIN_VERSION);
}

/* If any comment starts with @prefix, appends what the comments say to `*line`, after @title. */
static void field_append(char **line, const struct profile *profile, const char *prefix,
			 const char *title)
{
	const char *first = NULL;
	size_t count = 0;

	array_for_each(id, &profile->comments) {
		const char *value = text_after(profile_string(profile, *id), prefix);

		if (value && !count++)
			first = value;
	}
	if (!first)
		return;

	scoped_free char *printable = text_printable(first);

	text_append(line, "; ", "%s %s", title, printable);
	if (count > 1)
		text_append(line, " ", "and %zu more", count - 1);
}

char *profile_origin(const struct profile *profile)
{
	scoped_free char *machine = NULL, *command = NULL;

	field_append(&machine, profile, ORIGIN_HOST, "Host:");
	field_append(&machine, profile, ORIGIN_KERNEL, "kernel");
	field_append(&machine, profile, ORIGIN_VERSION, "unspool");
	field_append(&command, profile, ORIGIN_COMMAND, "Command:");
	return string_format("%s\n%s", machine ?: "", command ?: "");
}
