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

static char *command_describe(char *const *command)
{
	char *text;
	size_t size;
	FILE *out = allocated(open_memstream(&text, &size));

	for (char *const *argument = command; *argument; argument++) {
		scoped_free char *word = text_shell_word(*argument);

		if (argument != command)
			fputc(' ', out);
		fprintf(out, "%.*s", MAX_COMMAND_LENGTH, word);
		if (ftell(out) >= MAX_COMMAND_LENGTH) {
			fputs(" ...", out);
			break;
		}
	}
	fclose(out);
	return allocated(text);
}

void profile_add_origin(struct profile *profile, char *const *command)
{
	scoped_free char *command_line = command_describe(command);
	struct utsname system = { 0 };

	uname(&system);
	comment_add(profile, ORIGIN_HOST, system.nodename);
	comment_add(profile, ORIGIN_COMMAND, command_line);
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
