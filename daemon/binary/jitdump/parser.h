/*
 * Parses a jitdump as it grows, and adds its loads to a timeline. The format is described in
 * tools/perf/Documentation/jitdump-specification.txt of Linux. All bytes are untrusted.
 *
 * A forked child may write its copy of the parent's buffer into the same file. So records may come
 * twice, and may start in the middle of others. The parser ignores a load that it already knows,
 * and after damage it searches for the next load. If that search may have passed over a load, all
 * earlier code becomes unknown, since any of it may have been replaced.
 */
#pragma once

#include "daemon/binary/jitdump/timeline.h"
#include "daemon/os/channel.h"

#define JITDUMP_HEADER_SIZE 40
/* A longer name is cut. */
#define JITDUMP_MAX_NAME_LENGTH 4096
/* A larger record of lines, or a larger unwind table, is skipped, and larger code is not kept. */
#define JITDUMP_MAX_RECORD_SIZE (1 << 20)
/* After this many bytes that belong to no record, the rest of the file is refused. */
#define JITDUMP_MAX_DAMAGE (64 << 20)

/* Starts as zeros, apart from the first five fields. */
struct jitdump_parser {
	struct jit_timeline *timeline;
	uid_t owner;
	uint64_t clock_offset; /* the writer's CLOCK_MONOTONIC less that of the samples */
	/* A record is valid only if it was made between these times. The second moves on. */
	uint64_t earliest, latest;

	/* The offset of the next record. It may lie past the bytes that have been parsed. */
	uint64_t position;
	uint8_t header[JITDUMP_HEADER_SIZE]; /* valid once `position` is not 0 */
	const char *fault;  /* if not NULL, a clause that says why the rest is refused */
	uint64_t last_time; /* of the latest load or move */
	/* The least time of the new loads and moves since the caller has last reset this. */
	uint64_t first_time;
	bool is_lost;	/* the parser is searching for a record */
	bool is_closed; /* the last record says that the JIT has ended */

	/* Private. */
	uint32_t pid;
	const struct arch *arch;
	bool is_v8;
	bool has_plain_lines, has_shifted_lines;
	uint64_t last_index, damage;
	struct bytes lines, table; /* the records that precede the next load */
};

void jitdump_parser_deinit(struct jitdump_parser *parser);

/*
 * Parses as much as it can of @bytes, which start at parser->position. It always gets on if it is
 * given JITDUMP_MAX_RECORD_SIZE bytes, unless it refuses the file.
 */
void jitdump_parse(struct jitdump_parser *parser, struct span bytes);

/*
 * Whether a file of @size bytes ends after the last load that has been parsed, and not
 * within one.
 */
bool jitdump_parser_is_at_end(const struct jitdump_parser *parser, uint64_t size);

/* Notes that all memory may hold unknown code after @time. */
void jitdump_timeline_interrupt(struct jit_timeline *timeline, uint64_t time);
