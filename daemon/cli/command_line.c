#include "daemon/cli/command_line.h"

#include <getopt.h>

#include "daemon/base/error.h"
#include "daemon/base/text.h"
#include "daemon/cli/help.h"

/* For a long option, getopt_long() returns this plus twice the row, and 1 more for --no-NAME. */
#define FIRST_LONG_CODE 256

/* A command's options in the form that getopt_long() takes. */
struct getopt_tables {
	ARRAY(char) letters;
	ARRAY(struct option) names;
};

static void getopt_tables_deinit(struct getopt_tables *tables)
{
	array_for_each(option, &tables->names)
		free((char *)option->name);
	free(tables->names.items);
	free(tables->letters.items);
}

static void getopt_tables_add(struct getopt_tables *tables, const struct option_spec *spec,
			      int code)
{
	bool has_value = spec->value_name || option_choice(spec, 0);

	if (spec->letter) {
		array_append(&tables->letters, spec->letter);
		if (has_value)
			array_append(&tables->letters, ':');
	}
	for (int negated = 0; negated <= spec->is_negatable; negated++) {
		struct option option = {
			.name = string_format("%s%s", negated ? "no-" : "", spec->name),
			.has_arg = has_value ? required_argument : no_argument,
			.val = code + negated,
		};

		array_append(&tables->names, option);
	}
}

static void getopt_tables_fill(struct getopt_tables *tables, const struct option_list *list,
			       enum operands operands)
{
	/* '+' ends the options at the first operand. ':' leaves the messages to the caller. */
	if (operands == OPERANDS_COMMAND)
		array_append(&tables->letters, '+');
	array_append(&tables->letters, ':');

	array_for_each(spec, list) {
		int row = (int)(spec - list->items);

		if (spec->name)
			getopt_tables_add(tables, spec, FIRST_LONG_CODE + 2 * row);
	}
	getopt_tables_add(tables, &(struct option_spec){ .name = "help", .letter = 'h' }, 'h');
	getopt_tables_add(tables, &(struct option_spec){ .name = "version", .letter = 'V' }, 'V');
	array_append(&tables->letters, '\0');
	array_append(&tables->names, (struct option){ 0 });
}

/* getopt_long() fails in the same way for an unknown option and for an ambiguous abbreviation. */
static int word_refuse(const struct getopt_tables *tables, const char *word,
		       const struct command *command)
{
	scoped_free char *meanings = NULL;
	size_t length = strcspn(word, "="), count = 0;

	array_for_each(option, &tables->names) {
		scoped_free char *flag = string_format("--%s", option->name ?: "");

		if (length > 2 && !strncmp(flag, word, length)) {
			text_add_alternative(&meanings, flag);
			count++;
		}
	}
	if (count > 1)
		return error_set(EINVAL, "%s is ambiguous; give %s", word, meanings);
	return error_set(EINVAL, "unknown option %s; see `%s --help`", word, command->name);
}

static int option_apply(const struct option_list *list, int code, void *options)
{
	bool is_long = code >= FIRST_LONG_CODE;
	size_t row = is_long ? (code - FIRST_LONG_CODE) / 2 : 0;

	while (!is_long && list->items[row].letter != code)
		row++;

	const struct option_spec *spec = &list->items[row];
	scoped_free char *flag =
		is_long ? string_format("--%s", spec->name) : string_format("-%c", code);
	struct option_use use = {
		.spec = spec,
		.flag = flag,
		.value = optarg,
		.is_negated = is_long && (code - FIRST_LONG_CODE) % 2,
		.field = (char *)options + spec->offset,
	};

	return spec->parse(&use);
}

int command_parse(const struct command *command, int argc, char **argv, void *options)
{
	scoped_free struct option_list list = option_list_make(command->options);
	scoped(getopt_tables_deinit) struct getopt_tables tables = { 0 };
	int r = 0;

	getopt_tables_fill(&tables, &list, command->operands);
	while (r >= 0) {
		int next = optind;

		/* Messages quote the word that getopt_long() reads next. It skips operands. */
		while (next < argc - 1 && (argv[next][0] != '-' || !argv[next][1]))
			next++;

		const char *word = argv[next];
		int code = getopt_long(argc, argv, tables.letters.items, tables.names.items, NULL);

		switch (code) {
		case -1:
			return optind;
		case ':':
			return error_set(EINVAL, "%s needs a value; see `%s --help`", word,
					 command->name);
		case '?':
			return word_refuse(&tables, word, command);
		case 'h':
			help_print(command);
			exit(0);
		case 'V':
			puts("unspool " VERSION);
			exit(0);
		default:
			r = option_apply(&list, code, options);
		}
	}
	return r;
}

/* @word is NULL if none was given. */
static int subcommand_refuse(const struct command *command, const char *word)
{
	scoped_free char *words = NULL;

	for (const struct command *const *each = command->subcommands; *each; each++) {
		if ((*each)->summary)
			text_add_alternative(&words, command_word(*each));
	}
	if (!word)
		return error_set(EINVAL, "`%s` needs a command; give %s, or see `%s --help`",
				 command->name, words, command->name);

	scoped_free char *typed = string_format("%s %s", command->name, word);

	return error_set(EINVAL, "there is no command \"%s\"; give %s, or see `%s --help`",
			 typed + strlen("unspool "), words, command->name);
}

int command_run(const struct command *command, int argc, char **argv)
{
	if (command->run)
		return command->run(argc, argv);
	if (argc < 2)
		return subcommand_refuse(command, NULL);

	const char *word = argv[1];

	for (const struct command *const *each = command->subcommands; *each; each++) {
		if (!strcmp(word, command_word(*each)))
			return command_run(*each, argc - 1, argv + 1);
	}
	if (!strcmp(word, "--help") || !strcmp(word, "-h") || !strcmp(word, "help"))
		help_print(command);
	else if (!strcmp(word, "--version") || !strcmp(word, "-V"))
		puts("unspool " VERSION);
	else
		return subcommand_refuse(command, word);
	return 0;
}

char **command_whole_argv(const struct command *command, char **argv)
{
	/* command_run() has stepped over one argument for each word after "unspool". */
	for (const char *space = command->name; (space = strchr(space, ' ')); space++)
		argv--;
	return argv;
}
