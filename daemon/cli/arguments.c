#include "daemon/cli/arguments.h"

#include <string.h>

#include "daemon/base/log.h"

int options_parse(int argc, char **argv, const char *command, const char *short_options,
		  const struct option *long_options, int (*parse)(void *context, int option),
		  void *context)
{
	for (;;) {
		int next = optind;

		/* getopt may step over operands. */
		while (next < argc - 1 && (argv[next][0] != '-' || !argv[next][1]))
			next++;

		const char *word = argv[next];
		int option = getopt_long(argc, argv, short_options, long_options, NULL);

		if (option < 0)
			return 0;
		if (option == ':')
			return error_set(EINVAL, "%s needs a value; see `unspool %s --help`", word,
					 command);
		if (option == '?')
			return error_set(EINVAL, "unknown option %s; see `unspool %s --help`", word,
					 command);

		int r = parse(context, option);

		if (r)
			return r;
	}
}

int option_expect(bool valid, const char *flag, const char *wanted)
{
	return valid ? 0 : error_set(EINVAL, "%s cannot be \"%s\"; give %s", flag, optarg, wanted);
}

int choice_find(const char *text, const char *const *names)
{
	for (int i = 0; names[i]; i++) {
		if (!strcasecmp(text, names[i]))
			return i;
	}
	return -1;
}
