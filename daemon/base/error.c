#include "daemon/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static _Thread_local int last_result;
/* A message may name two paths. A longer one is cut. */
static _Thread_local char last_message[8192];

void error_store(int result, const char *format, ...)
{
	/* An argument may be the last message itself. */
	char message[sizeof(last_message)];
	va_list arguments;

	errno = -result;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	snprintf(last_message, sizeof(last_message), "%s", message);
	last_result = result;
}

void error_forget(void)
{
	last_result = 0;
}

bool error_has_message(int result)
{
	return result < 0 && result == last_result;
}

const char *error_message(int result)
{
	return error_has_message(result) ? last_message : strerror(-result);
}
