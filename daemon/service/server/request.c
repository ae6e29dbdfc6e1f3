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

struct visitor {
	void (*visit)(void *context, const char *key, const char *value);
	void *context;
};

static enum MHD_Result argument_visit(void *context, enum MHD_ValueKind kind, const char *key,
				      const char *value)
{
	const struct visitor *visitor = context;

	(void)kind;
	visitor->visit(visitor->context, key, value ?: "");
	return MHD_YES;
}

void request_for_each_argument(const struct request *request,
			       void (*visit)(void *context, const char *key, const char *value),
			       void *context)
{
	MHD(get_connection_values)
	(request->connection, MHD_GET_ARGUMENT_KIND, argument_visit,
	 &(struct visitor){ visit, context });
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
