/*
 * Tables of options, for command lines and for the daemon's configuration file.
 *
 * An option is one row of its command's table. The parser, --help, the manual pages and the shells'
 * completion all read that row, so nothing else has to change when an option is added.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "daemon/base/memory.h"

/* One occurrence of an option. */
struct option_use {
	const struct option_spec *spec;
	const char *flag;  /* starts a message: "-F", "--frequency" or "FILE:LINE: frequency" */
	const char *value; /* NULL if the option takes none */
	bool is_negated;   /* it was typed as --no-NAME */
	void *field;	   /* where the result goes */
};

/* A row has a name, a heading or an include. A row with none of them ends the table. */
/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): the order is that of the rows. */
struct option_spec {
	/* Tables give these first members by position. */
	const char *name;
	char letter;		/* 0 if there is no short form */
	const char *value_name; /* NULL if there is no value, or if it has choices */
	const char *help;
	const char *default_text; /* for the help; only the daemon's settings also parse it */

	int (*parse)(const struct option_use *use);
	size_t offset;	      /* of the field; left at 0, it gives @parse the whole structure */
	const char *accepted; /* completes the message `FLAG cannot be "VALUE"; give ...` */
	uint64_t min, max;
	bool is_negatable; /* --no-NAME exists too */

	/*
	 * The shells complete a value whose name is FILE, DIR or PID[,PID], or which has choices.
	 * Those come from a list or from a function, and in both cases NULL ends them.
	 */
	const char *const *choices;
	const char *(*choice_name)(size_t index);

	const char *heading; /* starts a section of the help */
	/*
	 * Shared rows, whose offsets count from @offset. If the including row has a parser, that
	 * one handles them all instead, and gets the including row's field.
	 */
	const struct option_spec *include;
};

/* clang-format off */

/* Like offsetof(), but it does not compile unless the member has the given type. */
#define OFFSET_OF_TYPE(owner, member, type) \
	_Generic(((owner *)0)->member, type: offsetof(owner, member))

/*
 * These macros fill in a row's parser and field. The file that holds the table defines OPTIONS_TYPE
 * as the structure that has the members.
 */
#define OPTION_FIELD(parser, member, type) \
	.parse = (parser), .offset = OFFSET_OF_TYPE(OPTIONS_TYPE, member, type)
#define SETS_TRUE(member) OPTION_FIELD(option_set_true, member, bool)
#define SETS_FALSE(member) OPTION_FIELD(option_set_false, member, bool)
#define SETS_TEXT(member) OPTION_FIELD(option_set_text, member, const char *)
#define SETS_FILE(member) SETS_TEXT(member), .min = 1, .accepted = "the name of a file"
#define SETS_NUMBER(member, low, high) \
	OPTION_FIELD(option_set_number, member, uint64_t), .min = (low), .max = (high)
#define SETS_SIZE(member, low, high) \
	OPTION_FIELD(option_set_size, member, uint64_t), .min = (low), .max = (high)
#define SETS_DURATION(member, low, high) \
	OPTION_FIELD(option_set_duration, member, uint64_t), .min = (low), .max = (high)

/* The member is an enum whose constants are in the same order as the words. */
#define SETS_CHOICE(member, ...) \
	OPTION_FIELD(option_set_choice, member, unsigned int), \
	.choices = (const char *const[]){ __VA_ARGS__, NULL }

/* The member is an ARRAY(const char *), and the option may be repeated. */
#define APPENDS_TEXT(member) OPTION_FIELD(option_append_text, member.items, const char **)

/* The row stands for all the rows of a shared @table, which fill the member. */
#define INCLUDES(table, member, type) \
	.include = (table), .offset = OFFSET_OF_TYPE(OPTIONS_TYPE, member, type)

/* clang-format on */

int option_set_true(const struct option_use *use);
int option_set_false(const struct option_use *use);
int option_set_text(const struct option_use *use);
int option_set_number(const struct option_use *use);
int option_set_size(const struct option_use *use);
int option_set_duration(const struct option_use *use);
int option_set_choice(const struct option_use *use);
int option_append_text(const struct option_use *use);

/* Fails with the message `FLAG cannot be "VALUE"; give ACCEPTED`. */
int option_refuse(const struct option_use *use, const char *accepted);

/* For a command's own parsers: returns 0 if the value @is_valid, and else the usual refusal. */
int option_check(const struct option_use *use, bool is_valid);

/* Returns the index of the value among the option's choices, in any letter case, or refuses it. */
int option_choose(const struct option_use *use);

/* Returns NULL past the last choice, and for an option that has none. */
const char *option_choice(const struct option_spec *spec, size_t index);

/* A table with its includes expanded. It starts as zeros, and scoped_free frees it. */
struct option_list {
	struct option_spec *items;
	size_t count, capacity;
};

/* @table may be NULL. The list lacks --help and --version, which every command has. */
struct option_list option_list_make(const struct option_spec *table);
