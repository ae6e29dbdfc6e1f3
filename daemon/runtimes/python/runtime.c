/* The runtime of CPython. bpf/runtimes/python.h is its other half. */
#include "daemon/runtimes/runtime.h"

#include <string.h>

#include "daemon/base/text.h"
#include "daemon/runtimes/python/greenlet.h"
#include "daemon/runtimes/python/join.h"
#include "daemon/runtimes/python/string_text.h"
#include "daemon/runtimes/python/types.h"

/* The first version that can write a JIT map. */
#define FIRST_PERF_VERSION "3.12"

static bool is_own_file(const char *name)
{
	return text_starts_with(name, "python") || text_starts_with(name, "libpython") ||
	       text_starts_with(name, "platform-python");
}

static struct interpreter *recognise(const struct image *image)
{
	struct python_interpreter python;

	if (!python_recognise(image, &python))
		return NULL;

	struct python_file *file = new_object(struct python_file);

	file->python = python;
	file->interpreter = (struct interpreter){
		.runtime = &python_runtime,
		.version = file->python.version,
		.root = python.runtime,
		.obstacle = python.obstacle,
		.cure = strverscmp(python.version, FIRST_PERF_VERSION) >= 0
				? "start it with `-X perf` to see its functions"
				: "use a 64-bit release build of Python 3.9 to 3.14 to see its functions",
	};
	return &file->interpreter;
}

static void attach(const struct interpreter *interpreter, struct recipe *recipe)
{
	recipe->python = ((const struct python_file *)interpreter)->python.layout;
}

/* Returns NULL if the text is not valid. One that was cut ends with dots. */
static char *text_read(struct cursor *c, const struct python_text *text)
{
	const uint8_t *bytes = cursor_take(c, text->size);
	scoped_free char *decoded =
		bytes ? python_string_decode((struct span){ bytes, text->size, 0 }, text->width)
		      : NULL;

	return decoded && text->is_cut ? string_format("%s...", decoded) : take(decoded);
}

static struct runtime_code *describe(const struct span *bytes)
{
	struct cursor c = cursor_at(bytes, 0);
	const struct python_code_record *record = (const void *)cursor_take(&c, sizeof(*record));

	if (!record)
		return NULL;

	scoped_free char *name = text_read(&c, &record->name);
	scoped_free char *file = text_read(&c, &record->file);
	const struct span table = { cursor_take(&c, record->lines.size), record->lines.size, 0 };
	scoped_free struct python_lines lines = { 0 };

	if (!name || !file || c.failed)
		return NULL;
	python_lines_decode(record->minor, table, record->first_line, record->lines.is_cut, &lines);

	size_t size = lines.count * sizeof(*lines.items);
	struct python_code *code = allocated(calloc(1, sizeof(*code) + size));

	code->code.function =
		runtime_function_get(python_runtime.name, *name ? name : "<unnamed>", file,
				     record->first_line > 0 ? record->first_line : 0);
	code->lines = (struct python_lines){ code->ranges, lines.count, lines.count };
	if (size)
		memcpy(code->ranges, lines.items, size);
	return &code->code;
}

const struct runtime python_runtime = {
	.tag = SECTION_PYTHON,
	.name = "python",
	.is_own_file = is_own_file,
	.recognise = recognise,
	.find_roots = greenlet_roots_find,
	.attach = attach,
	.describe = describe,
	.join = python_join,
};
