/*
 * How errors travel.
 *
 * A function that can fail returns a negative errno. If it knows more than the errno says, it also
 * leaves a message with error_set(): the cause, and then the cure. Its callers pass the errno up
 * unchanged, because the message is found by it.
 * The caller that stops the error decides where the message goes: to the log, with log_failure(),
 * or to an HTTP client or a report, with error_message().
 *
 * Each thread keeps only its latest message.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>

#include "daemon/base/memory.h"

/*
 * Leaves a message, and yields @code as a negative errno; @code may have either sign, and 0 stands
 * for EIO. In the format, %m describes @code. To add context to the message of a function that has
 * failed, pass error_message() as an argument.
 */
#define error_set(code, ...)                                                                       \
	({                                                                                         \
		int code_ = (code);                                                                \
		int negative_ = code_ > 0 ? -code_ : code_ ?: -EIO;                                \
		error_store(negative_, __VA_ARGS__);                                               \
		negative_;                                                                         \
	})

/* Only error_set() calls this. It is a macro so that the static analyzer sees the result's sign. */
void error_store(int result, const char *format, ...) __attribute__((format(printf, 2, 3)));

/*
 * Drops the latest message. A function that may fail with or without a message calls this first, so
 * that its errno does not pick up the message of an earlier failure.
 */
void error_forget(void);

/* Tells whether the call that returned @result left a message. */
bool error_has_message(int result);

/*
 * Returns the message of the call that returned @result, or else the errno's description. The text
 * is valid until this thread next calls error_set().
 */
const char *error_message(int result) __attribute__((returns_nonnull));
