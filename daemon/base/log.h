/*
 * Messages to the user: one line each, on stderr. Control characters in them are escaped, so a
 * path or a process name may be passed as it is.
 */
#pragma once

#include "daemon/base/error.h"

/* As env and timeout use them. */
enum {
	EXIT_OWN_FAILURE = 125,
	EXIT_CANNOT_RUN = 126,
	EXIT_NOT_FOUND = 127,
};

/* Prints "unspool: ...". In @format, %m describes @error, an errno of either sign. */
void log_message(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* If @result is an error, logs its message (see error.h). Returns @result. */
static inline int log_failure(int result)
{
	if (result < 0)
		log_message(result, "%s", error_message(result));
	return result;
}

#define log_warning(...) log_message(errno, "warning: " __VA_ARGS__)

/* From now on, messages go to @print instead, without "unspool: " or a newline. */
void log_redirect(void (*print)(const char *line, bool has_errno));

/* Shows @line until the next call, or the next message. NULL clears it. For terminals only. */
void log_progress(const char *line);
