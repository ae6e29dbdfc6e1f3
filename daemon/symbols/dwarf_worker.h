/*
 * The DWARF worker is a child process without privileges, in which libdw, the demangler, liblzma
 * and LLVM parse users' files. It is this program executed afresh, so it holds none of the parent's
 * memory. It opens nothing, and is handed descriptors instead. This file is the parent's side, and
 * dwarf_worker_main.c is the child's.
 *
 * The child starts at the first question. One child serves the files of one owner, so a file that
 * takes control of it can neither read nor falsify another user's. Its answers are untrusted.
 */
#pragma once

#include "daemon/binary/bytes_span.h"
#include "daemon/symbols/symbol_files.h"

/* A program that asks questions must call dwarf_worker_main() when this is its first argument. */
#define DWARF_WORKER_COMMAND "read-debug-data"

int dwarf_worker_main(int argc, char **argv);

/* Starts as zeros. */
struct dwarf_worker {
	pid_t pid; /* 0 while there is no child */
	int socket;
	uid_t owner;
	bool unavailable; /* the child cannot be started */
	/* From this time of CLOCK_MONOTONIC, questions fail without a warning. 0 sets no limit. */
	uint64_t deadline;
};

void dwarf_worker_stop(struct dwarf_worker *worker);

/*
 * Asks about the image of @files, and returns whether there is an answer. @file, if not NULL, goes
 * with the question. If the child crashes or runs out of time, this warns once for the image, and
 * does not ask that kind of question about it again.
 */
bool dwarf_worker_ask(struct dwarf_worker *worker, struct symbol_files *files,
		      enum message_kind kind, struct span question, const struct elf_file *file,
		      struct bytes *answer);

/* Whether every question about @files so far has had an answer. */
bool dwarf_worker_has_answered(const struct dwarf_worker *worker, const struct symbol_files *files);

/* Asks about names that come from a profile, whose files and owners are no longer known. */
bool dwarf_worker_ask_about_profile(struct dwarf_worker *worker, enum message_kind kind,
				    struct span question, struct bytes *answer);
