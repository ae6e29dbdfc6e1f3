/*
 * A copier copies parts of one profile into another, and returns their ids there. Each part is
 * copied once, and only when it is asked for, so parts that no sample refers to are left out.
 * Merging, filtering and every other change of a profile are built on this.
 */
#pragma once

#include "daemon/profile/profile.h"

/* How much of a location is kept. Locations that become equal are merged. */
enum location_detail {
	DETAIL_ADDRESSES,
	/* Drops the column, and also the address if the location is named. */
	DETAIL_LINES
};

/* Zeroed options keep everything. */
struct copy_options {
	/* The keys of the labels to keep, ended by NULL. BASE_LABEL_KEY is always kept. */
	const char *const *label_keys;
	enum location_detail detail;
	size_t max_times; /* a copy that would have more has none; 0 stands for MAX_TIMES */
};

#define NO_SOURCE_TYPE SIZE_MAX

struct copier {
	struct profile *to;
	const struct profile *from;
	struct copy_options options;
	/*
	 * Each array maps an id in `from` to the id in `to` plus one, and holds 0 for a part that
	 * has not been copied yet. A caller may set an entry beforehand, to substitute another
	 * part.
	 */
	uint32_t *strings, *mappings, *functions, *locations, *label_sets, *time_weights;
	ARRAY(struct profile_line) lines;
	ARRAY(struct profile_label) labels;
	ARRAY(uint32_t) stack;

	/* If the sample types differ: for each type of `to`, the one whose shares its times get. */
	const size_t *source_types;
	/* Once a time has been copied, those of record N start at `times[time_starts[N]]`. */
	struct sample_time *times;
	uint32_t *time_starts;
};

struct copier copier_make(struct profile *to, const struct profile *from);
/* Makes a copier into a new profile that has the header of @from. The caller owns `to`. */
struct copier copier_make_with_header(const struct profile *from);
/* Like copier_make_with_header(), but also copies the first mapping, so that it stays first. */
struct copier copier_make_new(const struct profile *from);
void copier_deinit(struct copier *copier);

string_id copy_string(struct copier *copier, string_id id);
uint32_t copy_mapping(struct copier *copier, uint32_t id);
uint32_t copy_function(struct copier *copier, uint32_t id);
uint32_t copy_label_set(struct copier *copier, uint32_t id);
/* Copies a label set with one more label. The copier does not remember the result. */
uint32_t copy_label_set_with(struct copier *copier, uint32_t id, const char *key, const char *text);
/* Tells whether @location has functions, all with names. If so, reports do not need its address. */
bool location_is_named(const struct profile *profile, const struct profile_location *location);
/* Copies a location without its @skipped innermost lines. */
uint32_t copy_location(struct copier *copier, uint32_t id, size_t skipped);
/*
 * Prepares the same copy but does not add it, so that the caller can change it first. Leaves its
 * header in @ret, and its lines in `copier->lines`.
 */
void copy_location_parts(struct copier *copier, uint32_t id, size_t skipped,
			 struct profile_location *ret);
/* Copies the @locations, and leaves their new ids in `copier->stack`. */
void copy_stack(struct copier *copier, const uint32_t *locations, size_t depth);
/* Copies sample @id with its times but with other @values, and returns its id in `to`. */
uint32_t copy_sample(struct copier *copier, uint32_t id, const int64_t *values);
/* Copies the labels and values of sample @id, and gives it the stack in `copier->stack`. */
void copy_sample_with_stack(struct copier *copier, uint32_t id);
/* Does the same, but also gives it the label @set of `to`. */
void copy_sample_with_labels(struct copier *copier, uint32_t id, uint32_t set);
void copy_samples(struct copier *copier);

/*
 * Fills in what the header of `to` lacks, takes the earlier time, and adds the durations. It does
 * not copy the accounts. `to` keeps the times of its samples only if `from` has them too.
 */
void copy_header(struct copier *copier);
