/*
 * An annotation is the time of one function, by source line and by instruction. An annotator makes
 * those of several functions at once, because one pass over a file's DWARF serves them all:
 *
 *     annotator_add()... -> annotator_count() -> annotator_disassemble() -> listing_make()...
 *
 * Nothing in this folder reads a source file. Its user does, through `source_read`.
 */
#pragma once

#include "daemon/profile/named_stacks.h"
#include "daemon/symbols/disassembly.h"
#include "daemon/views/annotation/code_file.h"

#define NO_PARENT UINT32_MAX

struct cost {
	int64_t self, total;
};

/* The frames that a row counts, as indexes in the stacks' `by_location`. */
struct frame_list {
	uint32_t *items;
	size_t count, capacity;
};

/* One source file of one build. */
struct source_file {
	char *path; /* as the profile or the DWARF has it */
	struct code_file *code;
	uint32_t last_sampled_line;

	/* `source_read` fills in the rest. */
	bool is_sought;
	bool is_refused;  /* a file exists, but is not shown */
	char *found_path; /* NULL if there is no text */
	struct bytes text;
	ARRAY(const char *) lines;
	char *remark; /* why there is no text, or why it may not be the one that ran; or NULL */
};

enum counter_kind {
	COUNTS_FUNCTION,
	COUNTS_LINE,
	COUNTS_ADDRESS
};

struct counter_key {
	uint32_t annotation, kind;
	union {
		/* A line of inlined code has the line that calls it as its `parent`. */
		struct {
			uint32_t parent, name, source, line;
		};
		struct {
			uint64_t address, mapping;
		};
	};
};

struct counter {
	struct counter_key key;
	struct cost cost;
	struct frame_list frames;
	size_t last_sample; /* its id plus one, so that recursion counts once */
	uint32_t location;  /* one at which the counter was met */
	uint32_t depth; /* of a line: 0 in the function itself, 1 in what it inlines, and so on */
	bool is_leaf;	/* a sample has the address as its innermost one */
};

struct annotated_instruction {
	struct code_item item;
	struct cost cost;
	struct frame_list frames;     /* empty unless it has samples */
	uint32_t place, target_place; /* indexes in the `locations` of the file's names */
	bool has_slot_target;	      /* `target_place` is that of the function in the slot */
	char *slot_name;	      /* of the function that an indirect call finds in the GOT */
};

/* The code of one symbol: the function, a clone or a cold part, or a function that inlines it. */
struct code_block {
	struct code_file *file;
	uint64_t start, end;
	bool is_unbounded; /* nothing says where it ends */
	char *symbol;	   /* may be NULL */
	uint32_t host;	   /* the name of the outermost function */
	int64_t weight;	   /* the sum of the instructions' totals */
	ARRAY(struct annotated_instruction) instructions;
};

struct annotation {
	uint32_t name; /* in the stacks' names */
	struct cost cost;
	ARRAY(uint32_t) lines, addresses; /* indexes of counters */
	ARRAY(struct code_block) blocks;  /* the hottest first */
	size_t blocks_left_out;
	ARRAY(char *) remarks;
	bool lacks_source; /* a remark names a file that was not found, which is enough */
};

struct annotator {
	/* The user sets these, and leaves the rest as zeros. */
	const struct named_stacks *stacks;
	struct symbolize_options options; /* `lines` and `path_map` must be set */
	bool uses_intel_syntax;
	bool lists_all_types; /* a sample gets rows even if its value of the default type is 0 */
	size_t max_blocks;    /* for each function */
	void (*source_read)(struct annotator *annotator, struct source_file *source);
	const void *source_context;

	ARRAY(struct annotation) annotations;
	int64_t whole; /* of the profile's default sample type */
	struct intern counter_keys, code_keys, source_keys;
	ARRAY(struct counter) counters;
	ARRAY(struct code_file *) code_files;
	ARRAY(struct source_file *) sources;
	size_t sources_sought;
	struct dwarf_worker worker;
};

void annotator_deinit(struct annotator *annotator);
void annotator_add(struct annotator *annotator, uint32_t name);

/* Adds a remark, unless the annotation has it. */
void annotation_remark(struct annotation *annotation, const char *text);

/* These return an existing entry, or add one. Neither opens a file. @mapping may be no mapping. */
struct code_file *annotator_code_file(struct annotator *annotator, uint32_t mapping);
uint32_t annotator_source(struct annotator *annotator, struct code_file *code, const char *path);

/* Calls code_file_seek(). */
void annotator_seek(struct annotator *annotator, struct code_file *file);

/* Returns the text of a line, which counts from 1, or NULL. Reads the file on first use. */
const char *annotator_source_line(struct annotator *annotator, uint32_t source, uint32_t line);

/* Returns when the profile ended, in nanoseconds since 1970, or 0 if it does not say. */
uint64_t annotator_recorded(const struct annotator *annotator);
