/*
 * Imitates a JIT, for single-stepping: it copies some functions to anonymous memory and runs them
 * there. Only some of them keep a frame record. Build it with frame pointers.
 */
#include <string.h>
#include <sys/mman.h>

/* The copies refer to nothing outside their section, except through their arguments. */
#define COPIED __attribute__((noinline, used, section("copied"))) static

typedef long function(const void *next, long value);

extern const char __start_copied[], __stop_copied[];

/* Each function calls the one that @next points to, and gives it the rest of the list. */
#define CALL_NEXT(value) (*(function *const *)next)((function *const *)next + 1, value)

/* This is longer than the code that comes with a sample, so that those bytes show no return. */
#define LONG_BODY() __asm__ volatile(".rept 80; nop; .endr")

COPIED long leaf(const void *next, long value)
{
#pragma GCC unroll 1
	for (long i = 0; i < value; i++)
		LONG_BODY();
	return value + !next;
}

COPIED long with_record(const void *next, long value)
{
	LONG_BODY();
	value = CALL_NEXT(value);
	LONG_BODY();
	return value + 1;
}

/* Like a dispatch stub of a JVM, it only jumps on. */
COPIED long stub(const void *next, long value)
{
	LONG_BODY();
	return CALL_NEXT(value);
}

/* Fills its frame with stale return addresses. */
COPIED long with_stale_words(const void *next, long value)
{
	void *volatile words[8];

	for (int i = 0; i < 8; i++)
		words[i] = __builtin_return_address(0);
	LONG_BODY();
	return CALL_NEXT(value) + !words[0];
}

/* clang has no attribute for this, so there the function has a record after all. */
#ifndef __clang__
__attribute__((optimize("omit-frame-pointer")))
#endif
COPIED long
without_record(const void *next, long value)
{
	LONG_BODY();
	value = CALL_NEXT(value);
	LONG_BODY();
	return value + 1;
}

__attribute__((noinline)) static long in_file(const void *next, long value)
{
	return CALL_NEXT(value) + 1;
}

int main(void)
{
	size_t size = __stop_copied - __start_copied;
	char *code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(code, __start_copied, size);
	__builtin___clear_cache(code, code + size);

#define COPY(name) ((function *)(code + ((const char *)(name)-__start_copied)))
	function *const chains[][6] = {
		{ COPY(leaf) },
		{ COPY(with_record), COPY(stub), COPY(with_stale_words), COPY(leaf) },
		{ COPY(with_record), COPY(with_stale_words), COPY(stub), COPY(leaf) },
		{ COPY(with_record), COPY(without_record), COPY(with_record), COPY(leaf) },
		{ COPY(without_record), in_file, COPY(with_stale_words), COPY(without_record),
		  in_file, COPY(leaf) },
	};

	for (size_t i = 0; i < sizeof(chains) / sizeof(*chains); i++)
		in_file(chains[i], 2);
	return 0;
}
