/*
 * A function of the source has many entries in a profile: for its clones, for its inlined copies,
 * for each file that its lines are in, and for each build of each program. This reduces every entry
 * to what it says about the function that it is a copy of. function_rows.h then groups the copies.
 */
#pragma once

#include "daemon/profile/profile.h"

/* How many of a path's last parts may be needed to tell it from another. */
#define MAX_PATH_PARTS 32

/* An id in `function_copies.texts`. 0 is the empty text, and means unknown. */
typedef uint32_t text_id;

enum {
	SIDE_CURRENT = 1,
	SIDE_BASE = 2, /* of a difference */
};

/* What `file` is. Only files of one kind can show that two copies are different functions. */
enum file_kind {
	FILE_UNKNOWN,
	FILE_SOURCE, /* the file that defines the function */
	FILE_UNIT,   /* the file that was compiled, from the symbol table */
	FILE_NONE,   /* the symbol is global, so no other in its program has the name */
	/* The number by which link-time optimisation keeps static functions apart. */
	FILE_GCC_NUMBER,
	FILE_LLVM_NUMBER,
	FILE_KIND_COUNT,
};

struct function_copy {
	uint32_t id;	    /* in `function_copies.keys` */
	text_id name;	    /* without a clone's suffix */
	text_id symbol;	    /* if it is a mangled one; also without the suffix */
	text_id parameters; /* known only if another function may have the same name */
	text_id program;    /* the same for all builds and versions of a program or library */
	uint32_t build;
	enum file_kind file_kind;
	text_id file;
	uint32_t first_line, last_line; /* in `file`; the last is the last that was sampled */
	uint8_t sides, program_sides;	/* where the copy has samples, and where its program has */
	bool is_clone, is_out_of_line, has_cxx_symbol;
	bool is_placeholder;	/* a name such as [unknown], which is one row wherever it is */
	bool has_unique_symbol; /* its language allows only one such function in a program */
	bool has_known_build;	/* `build` cannot stand for several builds at one path */
};

struct function_copies {
	struct intern keys; /* a function and a mapping */
	struct intern texts;
	ARRAY(struct function_copy) list; /* by id */
};

/*
 * Finds the named functions of all locations. May start the reader, to demangle. @row may be NULL;
 * a function whose name it starts with gets its parameters even if it has no overload.
 */
struct function_copies function_copies_find(const struct profile *profile, const char *row);
void function_copies_deinit(struct function_copies *copies);

/* False if the function has no name. */
bool function_copy_id(const struct function_copies *copies, uint32_t function, uint32_t mapping,
		      uint32_t *id);

/* The last @parts parts of @path. */
text_id function_copies_path_end(struct function_copies *copies, text_id path, unsigned int parts);

static inline const char *function_copies_text(const struct function_copies *copies, text_id id)
{
	return intern_key(&copies->texts, id);
}
