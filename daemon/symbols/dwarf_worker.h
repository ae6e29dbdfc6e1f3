/*
 * The reader is a child without privileges, in which libdw, the demangler and liblzma meet users'
 * files. It is this program executed afresh, so it holds none of our memory, and it opens nothing:
 * it is handed descriptors. This is our side of it; reader_main.c is the other.
 *
 * It starts at the first question. One child serves the files of one owner, so a file that takes
 * it over can neither read nor falsify another user's. Its answers are untrusted.
 */
#pragma once

#include "daemon/os/channel.h"
#include "daemon/binary/image.h"

/* Every program that asks questions must run reader_main() when this is its first argument. */
#define READER_COMMAND "read-debug-data"

int reader_main(int argc, char **argv);

/* Starts as zeros. */
struct reader {
	pid_t pid; /* 0 while there is no child */
	int socket;
	uid_t owner;
	bool unavailable;  /* it cannot be started */
	uint64_t deadline; /* CLOCK_MONOTONIC, or 0. From then on, questions fail without a warning.
			    */
};

void reader_stop(struct reader *reader);

/*
 * Asks about @image. @file, if not NULL, goes with the question. If the child crashes or runs out
 * of time, warns, once for an image, and does not put that kind of question about it again.
 */
bool reader_ask(struct reader *reader, struct image *image, enum message_kind kind,
		struct span question, const struct elf_file *file, struct bytes *answer);

/* The same for names that come from a profile, whose files and owners are no longer known. */
bool reader_ask_about_profile(struct reader *reader, enum message_kind kind, struct span question,
			      struct bytes *answer);
