/* What the command lines of all subcommands share. */
#pragma once

#include <getopt.h>
#include <stdbool.h>

/*
 * Passes each option to @parse until that returns other than 0, and returns that. @short_options
 * must have getopt's leading ':'. @command, such as "record", is for messages.
 */
int options_parse(int argc, char **argv, const char *command, const char *short_options,
		  const struct option *long_options, int (*parse)(void *context, int option),
		  void *context);

/* 0 if the option's value is @valid. If not, logs what is @wanted. */
int option_expect(bool valid, const char *flag, const char *wanted);

/* The index of @text among @names, which end with NULL, in any letter case; -1 if it is none. */
int choice_find(const char *text, const char *const *names);
