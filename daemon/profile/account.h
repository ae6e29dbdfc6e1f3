/*
 * What a profile's samples do not tell: how many more were lost, which files are missing from a
 * merge, and what time and sampling periods it covers.
 *
 * pprof has no fields for these, so a file holds them as comments. In memory they are numbers in
 * `profile->account`, which profile_merge() sums and which filters leave as they are: nobody knows
 * which process or function a lost sample belonged to.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum account_loss {
	ACCOUNT_RING_FULL,
	ACCOUNT_SKIPPED,     /* the kernel did not run the sampler for them */
	ACCOUNT_NOT_WRITTEN, /* the daemon could not store their profile */
	ACCOUNT_LOSS_COUNT
};

enum {
	ACCOUNT_KERNEL_COUNTS = 3,
	ACCOUNT_SPE_COUNTS = 5,
	ACCOUNT_MAX_REASONS = 10,
	ACCOUNT_REASON_SIZE = 512,
};

/* Starts as zeros, and owns no memory. */
struct account {
	bool has_samples; /* the next three are known; other producers' profiles do not say */
	uint64_t taken, written, lost[ACCOUNT_LOSS_COUNT];
	/*
	 * Samples of the intervals just before this one, which the daemon could not store. They are
	 * not in `taken`. A merge moves them there, and to ACCOUNT_NOT_WRITTEN.
	 */
	uint64_t lost_before;
	union {
		struct {
			uint64_t throttles, mapping_records_lost, tasks_missed;
		};
		uint64_t kernel[ACCOUNT_KERNEL_COUNTS];
	};
	bool has_spe;
	uint64_t spe[ACCOUNT_SPE_COUNTS]; /* operations, and then each kind of damaged record */

	/*
	 * Set by a merge, whose `duration` is a sum and whose `period` is the longest. Read them
	 * with profile_account(), which also fills them in for a single profile.
	 */
	uint64_t start, end; /* nanoseconds since 1970 */
	uint64_t shortest_period, longest_period;

	uint64_t files_left_out;
	size_t reason_count;
	char reasons[ACCOUNT_MAX_REASONS][ACCOUNT_REASON_SIZE]; /* "FILE: why", of the first few */
};

void account_add(struct account *sum, const struct account *more);
/* Moves `lost_before` into the other counts. */
void account_absorb_earlier_losses(struct account *account);

/* Notes that the file @name is missing from a merge. Both texts may be any bytes. */
void account_leave_out(struct account *account, const char *name, const char *why);

/* Of every cause, `lost_before` included. */
uint64_t account_lost(const struct account *account);
/* Those as a part of all samples, from 0 to 1. */
double account_lost_share(const struct account *account);

/* Adds what @comment says. Returns false, and adds nothing, if it is any other comment. */
bool account_parse(struct account *account, const char *comment);
/* Writes the comments, one on each line, and each after @prefix. */
void account_print(const struct account *account, const char *prefix, FILE *out);
/* The same, but only the counts of samples and records. */
void account_print_samples(const struct account *account, const char *prefix, FILE *out);
