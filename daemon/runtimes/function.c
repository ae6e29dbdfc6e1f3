#include "daemon/runtimes/function.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdbool.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

static struct runtime_function *functions;
static size_t total_bytes;

/* The seed is random, so that no user can choose names that all fall into one bucket. */
static unsigned int key_hash(const char *key, size_t size)
{
	static uint64_t seed;

	if (!seed)
		arc4random_buf(&seed, sizeof(seed));
	return (unsigned int)XXH3_64bits_withSeed(key, size, seed);
}

struct runtime_function *runtime_function_get(const char *language, const char *name,
					      const char *file, uint32_t start_line)
{
	/* The key follows the structure. It holds the name, the file and the rest, as strings. */
	scoped_free char *rest = string_format("%s:%" PRIu32, language, start_line);
	size_t size = strlen(name) + strlen(file) + strlen(rest) + 3;
	struct runtime_function *function = allocated(calloc(1, sizeof(*function) + size)), *known;
	char *key = (char *)(function + 1), *file_copy = stpcpy(key, name) + 1;

	stpcpy(stpcpy(file_copy, file) + 1, rest);

	unsigned int hash = key_hash(key, size);

	HASH_FIND_BYHASHVALUE(hh, functions, key, size, hash, known);
	if (known) {
		free(function);
		runtime_function_ref(known);
		return known;
	}
	function->references = 1;
	function->language = language;
	function->name = key;
	function->file = file_copy;
	function->start_line = start_line;
	HASH_ADD_KEYPTR_BYHASHVALUE(hh, functions, key, size, hash, function);
	total_bytes += malloc_usable_size(function);
	return function;
}

void runtime_function_unref(struct runtime_function *function)
{
	if (--function->references)
		return;
	total_bytes -= malloc_usable_size(function);
	HASH_DEL(functions, function);
	free(function);
}

size_t runtime_functions_bytes(void)
{
	return total_bytes;
}
