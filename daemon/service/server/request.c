#include "daemon/service/server/request.h"

#include <microhttpd.h>
#include <stdarg.h>

#include "daemon/base/text.h"

struct reply reply_line(unsigned int code, const char *format, ...)
{
	char line[1024];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, sizeof(line), format, arguments);
	va_end(arguments);

	scoped_free char *printable = text_printable(line);

	return (struct reply){ code, "text/plain; charset=utf-8", string_format("%s\n", printable),
			       -1 };
}

static enum MHD_Result argument_add(void *list, enum MHD_ValueKind kind, const char *key,
				    const char *value)
{
	(void)kind;
	array_append((argument_list *)list, (struct argument){ key, value ?: "" });
	return MHD_YES;
}

argument_list request_arguments(const struct request *request)
{
	argument_list list = { 0 };

	MHD(get_connection_values)(request->connection, MHD_GET_ARGUMENT_KIND, argument_add, &list);
	return list;
}

const char *request_header(const struct request *request, const char *name)
{
	return MHD(lookup_connection_value)(request->connection, MHD_HEADER_KIND, name);
}

char *request_password(const struct request *request)
{
	char *password = NULL;

	free(MHD(basic_auth_get_username_password)(request->connection, &password));
	return password;
}
