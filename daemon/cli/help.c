#include "daemon/cli/help.h"

#include "daemon/base/json.h"

#define HELP_WIDTH 100
#define COMMAND_SUMMARY_COLUMN 12
#define OPTION_HELP_COLUMN 34

/* Prints @text from column @indent on, and breaks lines between words. @column is the cursor's. */
static void wrapped_print(const char *text, int column, int indent)
{
	while (*text) {
		int length = (int)strcspn(text, " ");

		if (column > indent && column + 1 + length > HELP_WIDTH) {
			putchar('\n');
			column = 0;
		}

		int spaces = column > indent ? 1 : indent - column;

		column += printf("%*s%.*s", spaces, "", length, text);
		text += length + strspn(text + length, " ");
	}
	putchar('\n');
}

static void paragraph_print(const char *text)
{
	if (text) {
		putchar('\n');
		wrapped_print(text, 0, 0);
	}
}

static void option_print(const struct option_spec *spec)
{
	int column = spec->letter ? printf("  -%c, ", spec->letter) : printf("      ");

	column += printf("--%s%s", spec->is_negatable ? "[no-]" : "", spec->name);
	if (spec->value_name)
		column += printf(" %s", spec->value_name);
	for (size_t i = 0; option_choice(spec, i); i++)
		column += printf("%c%s", i ? '|' : ' ', option_choice(spec, i));
	if (column + 2 > OPTION_HELP_COLUMN) {
		putchar('\n');
		column = 0;
	}

	scoped_free char *help = spec->default_text
					 ? string_format("%s (%s)", spec->help, spec->default_text)
					 : string_format("%s", spec->help);

	wrapped_print(help, column, OPTION_HELP_COLUMN);
}

void help_print(const struct command *command)
{
	scoped_free struct option_list options = option_list_make(command->options);
	scoped_free char *usage = string_format("%s", command->usage);

	for (char *rest = usage, *line; (line = strsep(&rest, "\n"));)
		printf("%-7s%s\n", line == usage ? "Usage:" : "", line);
	paragraph_print(command->description);

	if (command->subcommands)
		puts("\nCommands:");
	for (const struct command *const *each = command->subcommands; each && *each; each++) {
		if ((*each)->summary)
			wrapped_print((*each)->summary, printf("  %s", command_word(*each)),
				      COMMAND_SUMMARY_COLUMN);
	}
	array_for_each(spec, &options) {
		if (spec->heading)
			printf("\n%s:\n", spec->heading);
		else
			option_print(spec);
	}
	paragraph_print(command->epilogue);
}

/* Prints a member of an object and the comma after it, unless @text is NULL or empty. */
static void member_print(const char *key, const char *text)
{
	if (!text || !*text)
		return;
	printf("\"%s\": ", key);
	json_string_write(stdout, text);
	fputs(", ", stdout);
}

static void option_print_json(const struct option_spec *spec)
{
	putchar('{');
	member_print("heading", spec->heading);
	member_print("name", spec->name);
	member_print("letter", (char[]){ spec->letter, '\0' });
	member_print("value_name", spec->value_name);
	member_print("help", spec->help);
	member_print("default", spec->default_text);
	printf("\"is_negatable\": %s, \"choices\": [", spec->is_negatable ? "true" : "false");
	for (size_t i = 0; option_choice(spec, i); i++) {
		fputs(i ? ", " : "", stdout);
		json_string_write(stdout, option_choice(spec, i));
	}
	fputs("]}", stdout);
}

void help_print_json(const struct command *command)
{
	static const char *const operands[] = {
		[OPERANDS_FILES] = "files",
		[OPERANDS_COMMAND] = "command",
	};
	scoped_free struct option_list options = option_list_make(command->options);
	size_t printed = 0;

	putchar('{');
	member_print("name", command->name);
	member_print("summary", command->summary);
	member_print("usage", command->usage);
	member_print("description", command->description);
	member_print("epilogue", command->epilogue);
	member_print("operands", operands[command->operands]);
	fputs("\"options\": [", stdout);
	array_for_each(spec, &options) {
		fputs(spec > options.items ? ",\n" : "\n", stdout);
		option_print_json(spec);
	}
	fputs("], \"subcommands\": [", stdout);
	for (const struct command *const *each = command->subcommands; each && *each; each++) {
		if ((*each)->summary) {
			fputs(printed++ ? ",\n" : "\n", stdout);
			help_print_json(*each);
		}
	}
	puts("]}");
}
