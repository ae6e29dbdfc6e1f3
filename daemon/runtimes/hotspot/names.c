#include "daemon/runtimes/hotspot/names.h"

#include <unistr.h>

#include "daemon/base/memory.h"
#include "daemon/base/text.h"

#define CUT_MARK "..."
#define HIDDEN_CLASS_MARK "+0x"
#define LAMBDA_MARK "$$Lambda"
#define DIGITS "0123456789"

/* Reads one UTF-16 code unit. The cursor fails at the end of its bytes, and -1 means invalid. */
static int32_t unit_read(struct cursor *c)
{
	uint32_t unit = cursor_uint(c, 1);
	int following = (unit >= 0xc0) + (unit >= 0xe0);

	if (!unit || unit >= 0xf0 || (unit >= 0x80 && !following))
		return -1;
	if (following)
		unit &= 0x3f >> following;
	while (following--) {
		uint32_t byte = cursor_uint(c, 1);

		if ((byte & 0xc0) != 0x80)
			return -1;
		unit = unit << 6 | (byte & 0x3f);
	}
	return (int32_t)unit;
}

char *java_text_decode(struct span bytes, bool is_cut)
{
	scoped_free char *text = new_array(char, bytes.size + sizeof(CUT_MARK));
	struct cursor c = cursor_at(&bytes, 0);
	char *end = text;

	while (cursor_left(&c)) {
		size_t start = c.pos;
		int32_t unit = unit_read(&c);

		if (c.failed && is_cut)
			break;
		if (unit < 0)
			return NULL;

		struct cursor next = c;
		int32_t low = (unit & 0xfc00) == 0xd800 ? unit_read(&next) : -1;

		if (low >= 0xdc00 && low <= 0xdfff) {
			ucs4_t character = 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));

			end += u8_uctomb((uint8_t *)end, character, 4);
			c = next;
		} else {
			/* NUL and lone surrogates are not UTF-8, so writers escape their bytes. */
			end = mempcpy(end, bytes.data + start, c.pos - start);
		}
	}
	if (is_cut)
		memcpy(end, CUT_MARK, sizeof(CUT_MARK));
	return take(text);
}

/* Tells whether @name has none of the @forbidden characters, other than in the mark of a cut. */
static bool name_is_valid(const char *name, const char *forbidden)
{
	size_t length = strcspn(name, forbidden);

	return length && (!name[length] || !strcmp(name + length, CUT_MARK));
}

/* The JVM appends its address to a hidden class, and before 21 it also numbers each lambda. */
static void class_name_make_stable(char *name)
{
	char *suffix = strrchr(name, HIDDEN_CLASS_MARK[0]);
	const char *address = suffix ? text_after(suffix, HIDDEN_CLASS_MARK) : NULL;

	if (address && *address && !address[strspn(address, DIGITS "abcdef")])
		*suffix = '\0';

	char *number = strrchr(name, '$');
	size_t mark = strlen(LAMBDA_MARK);

	if (number && number[1] && !number[1 + strspn(number + 1, DIGITS)] &&
	    (size_t)(number - name) >= mark && text_starts_with(number - mark, LAMBDA_MARK))
		*number = '\0';
}

/* JVMS 4.2 says which characters a name may have. */
char *java_function_name(const char *class_name, const char *method_name)
{
	if (!name_is_valid(class_name, ".;[") ||
	    !(name_is_valid(method_name, ".;[/<>") || !strcmp(method_name, "<init>") ||
	      !strcmp(method_name, "<clinit>")))
		return NULL;

	scoped_free char *dotted = string_format("%s", class_name);

	class_name_make_stable(dotted);
	for (char *slash = dotted; (slash = strchr(slash, '/'));)
		*slash = '.';
	return string_format("%s.%s", dotted, method_name);
}

char *java_source_path(const char *class_name, const char *source_file)
{
	const char *last_slash = strrchr(class_name, '/');
	/* Some other languages' compilers give a path, or nothing. */
	bool is_bare = *source_file && !strchr(source_file, '/');
	int folder_length = is_bare && last_slash ? (int)(last_slash + 1 - class_name) : 0;

	return string_format("%.*s%s", folder_length, class_name, source_file);
}
