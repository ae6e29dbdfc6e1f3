/*
 * A profile's account holds what its samples cannot tell: how many more were lost, which files are
 * missing from a merge, and what time and sampling periods the profile covers.
 *
 * pprof has no fields for these facts, so a file holds them as comments. In memory they are numbers
 * in `profile->account`. profile_merge() sums them. Filters leave them unchanged, because nobody
 * knows which process or function a lost sample belonged to.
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

/* A zeroed account is empty. An account owns no memory, so it may be copied by assignment. */
struct account {
	/* Whether `taken`, `written` and `lost` are known. Other profilers do not state them. */
	bool has_samples;
	uint64_t taken, written, lost[ACCOUNT_LOSS_COUNT];
	/*
	 * The samples of the intervals just before this one, which the daemon could not store. They
	 * are not in `taken`. A merge adds them to `taken` and to `lost[ACCOUNT_NOT_WRITTEN]`.
	 */
	uint64_t lost_before;
	union {
		struct {
			uint64_t throttles, mapping_records_lost, tasks_missed;
		};
		uint64_t kernel[ACCOUNT_KERNEL_COUNTS];
	};
	bool has_spe;
	/* SPE's operations, incomplete records, bad bytes, truncated chunks and collided chunks. */
	uint64_t spe[ACCOUNT_SPE_COUNTS];

	/*
	 * Only a merge sets these, because its `duration` is a sum and its `period` is the longest.
	 * Read them with profile_account(), which also fills them in for a single profile.
	 */
	uint64_t start, end; /* nanoseconds since 1970 */
	uint64_t shortest_period, longest_period;

	uint64_t files_left_out;
	size_t reason_count;
	/* These are "FILE: why", for the first few files that were left out. */
	char reasons[ACCOUNT_MAX_REASONS][ACCOUNT_REASON_SIZE];
};

void account_add(struct account *sum, const struct account *more);
/* Moves `lost_before` into the other counts. */
void account_absorb_earlier_losses(struct account *account);

/* Notes that the file @name is missing from a merge. Both texts may be any bytes. */
void account_leave_out(struct account *account, const char *name, const char *why);

/* Returns the number of samples that were lost for any cause, including `lost_before`. */
uint64_t account_lost(const struct account *account);
/* Returns the lost samples as a fraction of all samples, from 0 to 1. */
double account_lost_share(const struct account *account);

/* If @comment is one that account_print() writes, adds its numbers and returns true. */
bool account_parse(struct account *account, const char *comment);
/* Writes the account as comments, one on each line, and each after @prefix. */
void account_print(const struct account *account, const char *prefix, FILE *out);
/* Like account_print(), but writes only the counts of samples and records. */
void account_print_samples(const struct account *account, const char *prefix, FILE *out);
