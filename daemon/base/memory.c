#include "daemon/base/memory.h"

#include <stdarg.h>

#include "daemon/base/exit_status.h"

void *allocated(void *pointer)
{
	if (!pointer) {
		fputs("unspool: out of memory; record for less time, or at a lower rate\n", stderr);
		_exit(EXIT_OWN_FAILURE);
	}
	return pointer;
}

char *string_format(const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return allocated(length < 0 ? NULL : text);
}

void *items_reserve(void *items, size_t *capacity, size_t wanted, size_t item_size)
{
	if (items && wanted <= *capacity)
		return items;
	*capacity = wanted + wanted / 2 + 8;
	return allocated(reallocarray(items, *capacity, item_size));
}
