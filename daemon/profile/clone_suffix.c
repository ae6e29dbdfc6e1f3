#include "daemon/profile/clone_suffix.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "unwind/cursor.h"

/* OpenMP's "._omp_fn.0" is not among them: it is a block that other threads run, and no copy. */
static bool is_clone_word(const char *word, size_t length)
{
	static const char *const words[] = {
		/* gcc */
		"cold",
		"constprop",
		"isra",
		"part",
		"clone",
		"lto_priv",
		"localalias",
		/* LLVM */
		"llvm",
		"specialized",
		"argelim",
		"argprom",
		"cfi",
		"__uniq",
		"__part",
	};

	if (length && strspn(word, "0123456789") == length)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strlen(words[i]) == length && !memcmp(words[i], word, length))
			return true;
	}
	return false;
}

size_t clone_origin_length(const char *symbol)
{
	size_t length = strlen(symbol);

	for (const char *dot; (dot = memrchr(symbol, '.', length)) && dot > symbol;) {
		if (!is_clone_word(dot + 1, symbol + length - dot - 1))
			break;
		length = dot - symbol;
	}
	return length;
}

size_t c_function_length(const char *symbol)
{
	size_t length = 0;

	while (isalnum((unsigned char)symbol[length]) || symbol[length] == '_' ||
	       symbol[length] == '$' || (unsigned char)symbol[length] >= 0x80)
		length++;
	return length == clone_origin_length(symbol) && !isdigit((unsigned char)*symbol) ? length
											 : 0;
}
