/*
 * A function of the source has many entries in a profile: for its clones, for its inlined calls,
 * for each file that its lines are in, and for each build of each program. Each entry, together
 * with its mapping, is called a copy. A report shows all copies of a function as one row.
 *
 * This file holds the list of copies. find_copies.h fills it, and function_rows.h groups it.
 */
#pragma once

#include "daemon/profile/difference.h"

/* At most this many of a path's last parts are used to tell it from another. */
#define MAX_PATH_PARTS 32

/* An id in `function_copies.texts`. 0 is the empty text, and means unknown. */
typedef uint32_t text_id;

/* What a copy's `file` is. Only files of one kind can show that two copies are two functions. */
enum file_kind {
	FILE_UNKNOWN,
	FILE_SOURCE, /* the file that defines the function */
	FILE_UNIT,   /* the file that was compiled, from the symbol table */
	FILE_NONE,   /* the symbol is global, so no other in its program has the name */
	/* Link-time optimisation keeps static functions apart with a number in the symbol. */
	FILE_GCC_NUMBER,
	FILE_LLVM_NUMBER,
	FILE_KIND_COUNT,
};

struct function_copy {
	uint32_t id;		    /* the index in `function_copies.list` */
	uint32_t function, mapping; /* ids in the profile */
	text_id name;		    /* without a clone's suffix */
	text_id symbol;		    /* only if it is mangled; also without the suffix */
	text_id parameters;	    /* known only if another function may have the same name */
	text_id program;	    /* the same for all builds of a program or library */
	uint32_t build;
	enum file_kind file_kind;
	text_id file;
	string_id defined_in;		/* as in struct profile_function */
	uint32_t first_line, last_line; /* in `file`; the last is the last that was sampled */
	/* The sides of a difference on which the copy has samples, and on which its program has. */
	uint8_t sides, program_sides;
	bool is_clone, is_out_of_line, has_cxx_symbol;
	bool has_line_before_start; /* that line is in another file than the function itself */
	bool is_placeholder;	    /* a name such as [unknown], which is one row wherever it is */
	bool has_unique_symbol;	    /* its language allows only one such function in a program */
	bool has_known_build;	    /* `build` cannot stand for several builds at one path */
};

struct function_copies {
	const struct profile *profile;
	struct intern keys; /* the function and the mapping of each copy */
	struct intern texts;
	ARRAY(struct function_copy) list;
};

void function_copies_deinit(struct function_copies *copies);

/* Returns the copy of @function in @mapping, which is added if it is new. */
struct function_copy *function_copies_add(struct function_copies *copies, uint32_t function,
					  uint32_t mapping);

/* Looks up the id of a copy. A function without a name has none. */
bool function_copy_id(const struct function_copies *copies, uint32_t function, uint32_t mapping,
		      uint32_t *id);

/* These add the first @length bytes of @text, or all of it. */
text_id function_copies_add_text(struct function_copies *copies, const char *text, size_t length);
text_id function_copies_add_string(struct function_copies *copies, const char *text);

/* Adds a text that has the last @parts parts of @path. */
text_id function_copies_path_end(struct function_copies *copies, text_id path, unsigned int parts);

/* The returned pointer is valid until the next text is added. */
static inline const char *function_copies_text(const struct function_copies *copies, text_id id)
{
	return intern_key(&copies->texts, id);
}

/*
 * Returns the profile's string @id, or "" if it is longer than @limit. No compiler makes such
 * strings, and parsing one again for each of many copies would let a crafted profile take hours.
 */
static inline const char *short_string(const struct profile *profile, string_id id, size_t limit)
{
	return intern_size(&profile->strings, id) > limit + 1 ? "" : profile_string(profile, id);
}
