/*
 * What the parts of the writer for the Firefox Profiler share. The format is defined by
 * src/types/profile.ts in that project. A table is an object with one array for each column.
 */
#pragma once

#include <inttypes.h>

#include "daemon/formats/trace/trace.h"
#include "daemon/profile/language.h"

/*
 * These are indices in `meta.categories`. The category of a language or of a state is its number
 * plus the constant here.
 */
enum {
	CATEGORY_OTHER,
	CATEGORY_NATIVE,
	CATEGORY_KERNEL,
	CATEGORY_INTERPRETER,
	CATEGORY_OF_LANGUAGES = CATEGORY_INTERPRETER,
	CATEGORY_OF_STATES = CATEGORY_OF_LANGUAGES + LANGUAGE_COUNT,
	CATEGORY_IDLE = CATEGORY_OF_STATES + TRACE_IDLE,
};

struct firefox_writer {
	FILE *file;
	struct trace trace;
	size_t type;
	uint32_t idle_node; /* the stack of a thread between its samples */
	/* The names of functions come first, so that they keep their ids. */
	struct intern strings;
};

/* Writes `"name":[...],`. The @statement writes the item in row @i. */
#define COLUMN_WRITE(file, name, i, count, statement)                                              \
	do {                                                                                       \
		fputs_unlocked("\"" name "\":[", file);                                            \
		for (size_t i = 0; i < (count); i++) {                                             \
			if (i)                                                                     \
				putc_unlocked(',', file);                                          \
			statement;                                                                 \
		}                                                                                  \
		fputs_unlocked("],", file);                                                        \
	} while (0)

static inline void number_write(FILE *file, int64_t number)
{
	fprintf(file, "%" PRId64, number);
}

static inline void index_write(FILE *file, uint32_t index, const char *none)
{
	if (index == TRACE_NONE)
		fputs_unlocked(none, file);
	else
		number_write(file, index);
}

/* Writes the members `libs` and `shared`. No string can be added afterwards. */
void firefox_tables_write(struct firefox_writer *writer);
/* Writes the member `threads`, and a comma. */
void firefox_threads_write(struct firefox_writer *writer);
