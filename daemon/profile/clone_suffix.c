#include "daemon/profile/clone_suffix.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "daemon/base/memory.h"
#include "daemon/base/text.h"

/*
 * The target_clones attribute names each copy after its processor or feature: ".arch_haswell",
 * ".sse4_2", ".cpu_power9", or "._Msve" on arm64. The ".resolver" function is not a copy; it only
 * picks one.
 */
static bool is_target_word(const char *word)
{
	static const char *const prefixes[] = { "arch_", "avx512",    "avx10",
						"sse4",	 "cpu_power", "_M" };

	for (size_t i = 0; i < ARRAY_SIZE(prefixes); i++) {
		if (text_starts_with(word, prefixes[i]))
			return true;
	}
	return false;
}

/* OpenMP's "._omp_fn.0" is not a clone's suffix. It names a block that other threads run. */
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
		/* target_clones, beside the families in is_target_word() */
		"default",
		"mmx",
		"sse",
		"sse2",
		"sse3",
		"ssse3",
		"avx",
		"avx2",
		"avxvnni",
		"popcnt",
		"bmi",
		"bmi2",
		"fma",
		"fma4",
		"xop",
		"aes",
		"pclmul",
		"gfni",
		"vpclmulqdq",
	};

	if (length && strspn(word, "0123456789") == length)
		return true;
	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (strlen(words[i]) == length && !memcmp(words[i], word, length))
			return true;
	}
	return is_target_word(word);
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
