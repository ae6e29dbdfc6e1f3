#include "daemon/symbols/demangle.h"

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "daemon/base/memory.h"
#include "daemon/symbols/mangling.h"

/*
 * This limits a name with its parameters. It is high, because a very long name may have short
 * parameters.
 */
#define MAX_SIGNATURE_LENGTH (256 << 10)
/* The recursion limit would refuse every name of over 1,024 bytes. */
#define CXX_OPTIONS (DMGL_ANSI | DMGL_NO_RECURSE_LIMIT)

struct output {
	ARRAY(char) text; /* first, for scoped_free */
	size_t limit;
	bool is_cut;
	jmp_buf full;
};

typedef int demangler(const char *name, int options, demangle_callbackref append, void *context);

/*
 * Back references let a short symbol expand to terabytes, so this jumps out of the demangler as
 * soon as the output is full.
 */
static void output_append(const char *text, size_t length, void *context)
{
	struct output *output = context;
	size_t room = output->limit - output->text.count, taken = length < room ? length : room;

	memcpy(array_extend(&output->text, taken), text, taken);
	if (length > room) {
		output->is_cut = true;
		longjmp(output->full, 1);
	}
}

static bool output_fill(struct output *output, demangler *run, const char *name, int options)
{
	output->text.count = 0;
	if (setjmp(output->full))
		return true;
	return run(name, options, output_append, output) && output->text.count;
}

/* Fills @output from a name that libiberty cannot read as it stands. */
static bool output_fill_simplified(struct output *output, const char *name, int options)
{
	scoped_free char *simple = mangling_simplify(name, options & DMGL_PARAMS);

	return simple && output_fill(output, cplus_demangle_v3_callback, simple, options);
}

static bool output_fill_cxx(struct output *output, const char *name, int options)
{
	return output_fill(output, cplus_demangle_v3_callback, name, options) ||
	       output_fill_simplified(output, name, options);
}

char *demangle(const char *name)
{
	const char *suffix = strchrnul(name, '@');
	scoped_free char *symbol = allocated(strndup(name, suffix - name));
	scoped_free struct output output = { .limit = MAX_DEMANGLED_LENGTH };

	/* Rust is tried first, because its legacy names are also valid C++. */
	if (!output_fill(&output, rust_demangle_callback, symbol, DMGL_NO_OPTS) &&
	    !output_fill_cxx(&output, symbol, CXX_OPTIONS))
		return NULL;
	return string_format("%.*s%s%s", (int)output.text.count, output.text.items,
			     output.is_cut ? "..." : "", suffix);
}

char *demangle_parameters(const char *name)
{
	scoped_free char *symbol = allocated(strndup(name, strcspn(name, ".@")));
	scoped_free struct output output = { .limit = MAX_SIGNATURE_LENGTH };

	if (!output_fill_cxx(&output, symbol, CXX_OPTIONS | DMGL_PARAMS | DMGL_RET_DROP) ||
	    output.is_cut)
		return NULL;

	/* The parameters are in the last pair of parentheses, and only qualifiers follow them. */
	const char *text = output.text.items, *end = text + output.text.count;
	const char *at = memrchr(text, ')', output.text.count);

	for (int depth = 0; at && at > text; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth)
			return end - at > MAX_DEMANGLED_LENGTH ? NULL
							       : allocated(strndup(at, end - at));
	}
	return NULL;
}
