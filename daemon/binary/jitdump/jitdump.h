/*
 * Follows the jitdump of one process, and says which function was at an address at some time.
 *
 * A load names a sample only if no later load can have covered its address before the sample. That
 * is certain up to the *horizon*, which is the time of the last record. If the writer's buffer can
 * be read too, it is the time of that read. For a sample after the horizon, the answer is put off
 * until the profile is written. Its frames then refer to a *period*, a stretch of time that many
 * samples share.
 *
 * Only the main thread may call the functions that take a dump which is not const.
 */
#pragma once

#include "daemon/binary/jitdump/function.h"
#include "unwind/input.h"

/* Past these limits, a dump forgets its replaced code, and if need be all of its code. */
#define JITDUMP_MAX_BYTES (128 << 20)
#define JITDUMP_MAX_TOTAL_BYTES (512 << 20)

struct image;
struct jitdump;

struct jit_period {
	/* The frames that refer to the period. Each also holds a reference to `image`. */
	_Atomic unsigned int users;
	struct image *image;  /* the anonymous image that has the dump */
	uint64_t first, last; /* the times of its samples */
	struct jit_period *prev, *next;
};

struct jit_position {
	struct jit_function *function; /* borrowed; NULL if the code is unknown */
	uint64_t offset;
};

/* A file that a process has announced as its jitdump. All times are those of samples. */
struct jitdump_file {
	int fd; /* from user_file_hand_over(); -1 if the file could not be opened */
	const char *path;
	pid_t pid;
	uint64_t started;      /* no record of the process is older */
	uint64_t clock_offset; /* the process's CLOCK_MONOTONIC less that of the samples */
	int *open_files;       /* a counter of descriptors that includes `fd`, or NULL */
};

/*
 * @image owns the result, and is only passed on to its periods. @clock_offset is unspool's own
 * CLOCK_MONOTONIC less that of the samples.
 */
struct jitdump *jitdump_new(struct image *image, uint64_t clock_offset);
void jitdump_free(struct jitdump *dump);

/* Follows @file from now on, in the place of any earlier one. Takes its descriptor. */
void jitdump_follow(struct jitdump *dump, const struct jitdump_file *file);

/*
 * A file is read only once it has been checked. It is refused, with a warning, unless it belongs to
 * @user. For @stream_list, see struct stdio_stream.
 */
bool jitdump_is_unchecked(const struct jitdump *dump);
void jitdump_check(struct jitdump *dump, uid_t user, uint64_t stream_list);

/*
 * Must be called for each sample before its frames are looked up. Reads what is new if the sample
 * is, and takes a bounded time.
 */
void jitdump_add_sample(struct jitdump *dump, uint64_t time);

/*
 * Returns the period of a sample after the horizon, or NULL if jitdump_find() can answer for
 * certain.
 */
struct jit_period *jitdump_period(const struct jitdump *dump, uint64_t time);

/*
 * Answers from the records so far. After the horizon, it answers only if the file looks
 * complete.
 */
struct jit_position jitdump_find(const struct jitdump *dump, uint64_t address, uint64_t time);

struct published_code jitdump_code(const struct jitdump *dump, uint64_t address, uint64_t time);

/* Reads the rest of the file, before the frames of periods are named. */
void jitdump_catch_up(struct jitdump *dump);

/* Answers only if the same function was at @address for all of the samples of @period. */
struct jit_position jitdump_find_in_period(const struct jitdump *dump, uint64_t address,
					   const struct jit_period *period);

/* Whether the file may lack loads from before the end of @period. */
bool jitdump_is_behind(const struct jitdump *dump, const struct jit_period *period);
