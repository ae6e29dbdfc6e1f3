#include "daemon/cli/daemon_options.h"

#include <string.h>

#include "daemon/base/log.h"
#include "daemon/cli/arguments.h"

#define HELP_COLUMN 34

enum {
	OPTION_CHECK = 256,
	OPTION_CONFIG,
	OPTION_SETTING, /* plus twice its index, and one more for "--no-" */
};

static const char usage[] =
	"Usage: unspool daemon [OPTION]...\n"
	"\n"
	"Samples without end, keeps a profile of each interval, serves profiles over HTTP, and pushes\n"
	"them to Pyroscope. SIGHUP reloads the settings; SIGTERM writes the open interval and stops.\n"
	"\n"
	"      --config FILE               read settings there (" DEFAULT_CONFIG_PATH ")\n"
	"      --check                     check the settings, and exit\n"
	"\n"
	"Each option below is also a key in that file, as in `max-age = 30d` or `lines = yes`.\n"
	"Options override the file.\n";

static bool can_be_negated(const struct setting *setting)
{
	return !setting->value_name && !setting->letter;
}

static void usage_print(void)
{
	fputs(usage, stdout);
	for (const struct setting *setting = settings; setting->name; setting++) {
		if (setting->heading)
			printf("\n%s:\n", setting->heading);

		int width = setting->letter ? printf("  -%c, ", setting->letter) : printf("      ");

		width += printf("--%s%s %s", can_be_negated(setting) ? "[no-]" : "", setting->name,
				setting->value_name ?: "");
		printf("%*s%s", HELP_COLUMN - width, "", setting->help);
		printf(setting->initial ? " (%s)\n" : "\n",
		       setting->letter == 'a' ? "the default" : setting->initial);
	}
}

static int option_parse(void *context, int option)
{
	struct daemon_options *options = context;

	if (option == 'h') {
		usage_print();
		return 1;
	}
	if (option == OPTION_CHECK)
		options->check = true;
	if (option == OPTION_CONFIG)
		options->source.path = optarg;
	for (int i = 0; settings[i].name; i++) {
		bool negated = option == OPTION_SETTING + 2 * i + 1;

		if (negated || option == OPTION_SETTING + 2 * i || option == settings[i].letter)
			array_append(&options->source.flags,
				     (struct flag){ &settings[i], settings[i].value_name ? optarg
								  : negated		 ? "no"
											 : "yes" });
	}
	return 0;
}

int daemon_options_parse(struct daemon_options *options, int argc, char **argv)
{
	scoped_free ARRAY(struct option) known = { 0 };
	scoped_free ARRAY(char *) negations = { 0 };

	array_append(&known, (struct option){ "check", no_argument, NULL, OPTION_CHECK });
	array_append(&known, (struct option){ "config", required_argument, NULL, OPTION_CONFIG });
	array_append(&known, (struct option){ "help", no_argument, NULL, 'h' });
	for (int i = 0; settings[i].name; i++) {
		array_append(&known, (struct option){ settings[i].name,
						      settings[i].value_name ? required_argument
									     : no_argument,
						      NULL, OPTION_SETTING + 2 * i });
		if (!can_be_negated(&settings[i]))
			continue;

		char *negation = string_format("no-%s", settings[i].name);

		array_append(&negations, negation);
		array_append(&known, (struct option){ negation, no_argument, NULL,
						      OPTION_SETTING + 2 * i + 1 });
	}
	array_append(&known, (struct option){ 0 });

	int r = options_parse(argc, argv, "daemon", ":ahF:p:", known.items, option_parse, options);

	array_for_each(negation, &negations)
		free(*negation);
	if (r == 0 && optind < argc)
		return error_set(
			EINVAL,
			"the daemon runs no command, but \"%s\" is left over; give -p, --cgroup or -a, or use `unspool record`",
			argv[optind]);
	return r;
}

void daemon_options_deinit(struct daemon_options *options)
{
	free(options->source.flags.items);
}
