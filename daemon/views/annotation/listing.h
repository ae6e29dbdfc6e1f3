/* The rows in which the terminal and the page show an annotation. All their texts are printable. */
#pragma once

#include "daemon/views/annotation/annotator.h"
#include "daemon/views/annotation/arrows.h"

enum row_kind {
	ROW_HEADING, /* starts a source file or a block of code */
	ROW_GAP,     /* says what is left out */
	ROW_LINE,
	ROW_INLINED_LINE,
	ROW_INSTRUCTION,
	ROW_ORIGIN, /* the line that the next instructions come from */
};

struct listing_row {
	enum row_kind kind;
	struct cost cost;
	struct frame_list frames; /* belongs to the annotator */
	/* The number of a line, or the address of an instruction. 0 if the line is not known. */
	uint64_t number;
	uint64_t target; /* of a jump, or 0 */
	uint32_t line;	 /* the function's own line that the row belongs to, or 0 */
	uint32_t depth;	 /* of inlining */
	struct margin margin;
	char *place; /* such as "mix hash.h:12" for inlined code; may be NULL */
	char *text;
};

struct listing_rows {
	struct listing_row *items;
	size_t count, capacity;
};

void listing_rows_deinit(struct listing_rows *rows);

/*
 * These append the rows of an annotation, and may add remarks to it. Unless @shows_all, they show
 * only the surroundings of the samples in a long function.
 */
void line_rows_add(struct listing_rows *rows, struct annotator *annotator,
		   struct annotation *annotation, bool shows_all);
void instruction_rows_add(struct listing_rows *rows, struct annotator *annotator,
			  struct annotation *annotation, bool shows_all);

/* The rest serves those two. */

/* Appends a row whose text is formatted, and then made printable. */
struct listing_row *listing_add(struct listing_rows *rows, enum row_kind kind, const char *format,
				...) __attribute__((format(printf, 3, 4)));

/* Appends a row with a line of source, which is empty if the file cannot be shown. */
struct listing_row *listing_add_source(struct listing_rows *rows, enum row_kind kind,
				       struct annotator *annotator, struct annotation *annotation,
				       uint32_t source, uint32_t line);

/* Returns "FUNCTION FILE:LINE", without template arguments or folders. The caller frees it. */
char *place_describe(const char *function, const char *path, uint32_t line);
