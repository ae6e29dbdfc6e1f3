/* The result of one of `doctor`'s checks, and what the checks share. */
#pragma once

#include "daemon/base/error.h"
#include "daemon/cli/record/record_options.h"

enum verdict {
	OK,
	ABSENT,
	WARNING,
	FAILED
};

struct finding {
	enum verdict verdict;
	char *text; /* for any verdict but OK, it gives the cause and then the cure */
};

#define FINDING(verdict, ...) ((struct finding){ verdict, string_format(__VA_ARGS__) })

/* Many checks call the code that `record` uses, whose message has the cause and the cure. */
static inline struct finding finding_of_error(enum verdict verdict, int error)
{
	return FINDING(verdict, "%s", error_message(error));
}

/* Returns the options that `record` has if none is given. */
static inline struct capture_options default_options(void)
{
	struct session_options options;

	session_options_init(&options);
	options.capture.frequency = DEFAULT_FREQUENCY;
	return options.capture;
}
