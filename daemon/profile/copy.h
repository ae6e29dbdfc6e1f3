/*
 * Carries parts of one profile into another, and gives their ids there. Each part is looked up
 * once, and only if it is asked for, so what no sample refers to stays behind.
 */
#pragma once

#include "daemon/profile/profile.h"

/* How much of a location is kept. Locations that then are equal become one. */
enum location_detail {
	DETAIL_ADDRESSES,
	DETAIL_LINES /* no column, and no address unless the location has no function to go by */
};

/* Zeros keep everything. */
struct copy_options {
	/* The keys of the labels to keep, up to a NULL. The mark of a difference's base stays too.
	 */
	const char *const *label_keys;
	enum location_detail detail;
};

struct copier {
	struct profile *to;
	const struct profile *from;
	struct copy_options options;
	/* By the id in `from`: the id in `to` plus one, or 0 for a part that is not copied yet. */
	uint32_t *strings, *mappings, *functions, *locations, *label_sets;
	ARRAY(struct profile_line) lines;
	ARRAY(struct profile_label) labels;
	ARRAY(uint32_t) stack;
};

struct copier copier_make(struct profile *to, const struct profile *from);
/* To a new profile that has the header of @from and no samples. The caller comes to own `to`. */
struct copier copier_make_with_header(const struct profile *from);
/* The same, with the first mapping too. */
struct copier copier_make_new(const struct profile *from);
void copier_deinit(struct copier *copier);

string_id copy_string(struct copier *copier, string_id id);
uint32_t copy_mapping(struct copier *copier, uint32_t id);
uint32_t copy_function(struct copier *copier, uint32_t id);
uint32_t copy_label_set(struct copier *copier, uint32_t id);
/* Whether it has functions, and each has a name. Reports then have no use for its address. */
bool location_is_named(const struct profile *profile, const struct profile_location *location);
/* Leaves out the @skipped innermost lines. */
uint32_t copy_location(struct copier *copier, uint32_t id, size_t skipped);
/* The same up to the last step: leaves the copy's header in @ret, and its lines in `lines`. */
void copy_location_parts(struct copier *copier, uint32_t id, size_t skipped,
			 struct profile_location *ret);
/* Into `copier->stack`. */
void copy_stack(struct copier *copier, const uint32_t *locations, size_t depth);
void copy_sample(struct copier *copier, uint32_t id, const int64_t *values);
void copy_samples(struct copier *copier);

/*
 * Fills in what the header of `to` lacks, takes the earlier time, and adds the durations. The
 * accounts are left to the caller.
 */
void copy_header(struct copier *copier);
