/*
 * The reader is a child without privileges, in which libdw, the demangler and liblzma meet users'
 * files. It is this program executed afresh, so it holds none of our memory, and it opens nothing:
 * it is handed descriptors. This is our side of it; dwarf_worker_main.c is the other.
 *
 * It starts at the first question. One child serves the files of one owner, so a file that takes
 * it over can neither read nor falsify another user's. Its answers are untrusted.
 */
#pragma once

#include "daemon/binary/image.h"
#include "daemon/os/channel.h"

/*
 * Every program that asks questions must run dwarf_worker_main() when this is its first argument.
 */
#define DWARF_WORKER_COMMAND "read-debug-data"

int dwarf_worker_main(int argc, char **argv);

static inline struct span bytes_span(const struct bytes *bytes)
{
	return (struct span){ bytes->items, bytes->count, 0 };
}

/* Starts as zeros. */
struct dwarf_worker {
	pid_t pid; /* 0 while there is no child */
	int socket;
	uid_t owner;
	bool unavailable;  /* it cannot be started */
	uint64_t deadline; /* CLOCK_MONOTONIC, or 0. From then on, questions fail without a warning.
			    */
};

void dwarf_worker_stop(struct dwarf_worker *reader);

/*
 * Asks about @image. @file, if not NULL, goes with the question. If the child crashes or runs out
 * of time, warns, once for an image, and does not put that kind of question about it again.
 */
bool dwarf_worker_ask(struct dwarf_worker *reader, struct image *image, enum message_kind kind,
		      struct span question, const struct elf_file *file, struct bytes *answer);

/* The same for names that come from a profile, whose files and owners are no longer known. */
bool dwarf_worker_ask_about_profile(struct dwarf_worker *reader, enum message_kind kind,
				    struct span question, struct bytes *answer);
