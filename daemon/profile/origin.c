#include "daemon/profile/origin.h"

#include <sys/utsname.h>

#include "daemon/base/text.h"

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
