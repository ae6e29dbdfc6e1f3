#include "daemon/symbols/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "daemon/base/memory.h"

struct output {
	char text[MAX_DEMANGLED_LENGTH + sizeof("...")];
	size_t length;
	jmp_buf full;
};

/* Back references let a short name stand for terabytes, so we leave as soon as we have enough. */
static void output_append(const char *text, size_t length, void *context)
{
	struct output *output = context;
	size_t room = MAX_DEMANGLED_LENGTH - output->length;

	memcpy(output->text + output->length, text, length < room ? length : room);
	if (length > room) {
		memcpy(output->text + MAX_DEMANGLED_LENGTH, "...", 3);
		output->length = MAX_DEMANGLED_LENGTH + 3;
		longjmp(output->full, 1);
	}
	output->length += length;
}

static bool output_fill(struct output *output, const char *name)
{
	output->length = 0;
	if (setjmp(output->full))
		return true;
	/* Rust first: its legacy names are valid C++ too. */
	if (rust_demangle_callback(name, DMGL_NO_OPTS, output_append, output))
		return true;
	output->length = 0;
	/* The recursion limit would refuse every name of over 1,024 bytes. */
	return cplus_demangle_v3_callback(name, DMGL_ANSI | DMGL_NO_RECURSE_LIMIT, output_append,
					  output);
}

char *demangle(const char *name)
{
	const char *suffix = strchrnul(name, '@');
	scoped_free char *symbol = allocated(strndup(name, suffix - name));
	struct output output;

	if (!output_fill(&output, symbol) || !output.length)
		return NULL;
	return string_format("%.*s%s", (int)output.length, output.text, suffix);
}
