#include "daemon/base/log.h"

#include <stdarg.h>
#include <stdbool.h>
#include <sys/ioctl.h>

#include "daemon/base/memory.h"
#include "daemon/base/text.h"

static bool progress_shown, is_quiet;
static void (*redirected)(const char *line, bool has_errno);

void log_set_quiet(void)
{
	is_quiet = true;
}

bool log_is_quiet(void)
{
	return is_quiet;
}

void log_redirect(void (*print)(const char *line, bool has_errno))
{
	redirected = print;
}

void log_progress(const char *line)
{
	struct winsize window = { 0 };

	if (is_quiet || (!line && !progress_shown))
		return;
	/*
	 * The line is cut to the terminal's width, since the next call could not erase a wrapped
	 * one.
	 */
	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	fprintf(stderr, "\r%.*s\033[K", window.ws_col ? window.ws_col - 1 : 79, line ?: "");
	progress_shown = line;
}

void log_message(int error, const char *format, ...)
{
	char text[8192];
	va_list arguments;

	errno = abs(error);
	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	scoped_free char *printable = text_printable(text);

	log_progress(NULL);
	if (redirected)
		redirected(printable, error);
	else
		fprintf(stderr, "unspool: %s\n", printable);
}
