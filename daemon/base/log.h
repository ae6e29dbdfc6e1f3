/*
 * Prints messages for the user on stderr, one line each. Control characters in a message are
 * escaped, so a path or a process name may be passed as it is.
 */
#pragma once

#include "daemon/base/error.h"
#include "daemon/base/exit_status.h"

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

/* For -q: from now on, remarks and progress are not shown. */
void log_set_quiet(void);
bool log_is_quiet(void);

/* Prints a message that is neither a warning nor an error. */
#define log_remark(...) (log_is_quiet() ? (void)0 : log_message(0, __VA_ARGS__))

/* Sends all later messages to @print instead, without "unspool: " or a newline. */
void log_redirect(void (*print)(const char *line, bool has_errno));

/*
 * Shows @line until the next call or the next message. NULL clears the line. Call this only if
 * stderr is a terminal.
 */
void log_progress(const char *line);
