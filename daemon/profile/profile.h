/*
 * A profile in memory, shaped like pprof's.
 *
 * Everything is interned, so adding a part twice yields the same id, and adding an equal sample
 * sums its values. Ids count from 0. String 0 is the empty string.
 *
 * Parts cannot be changed or removed. To change a profile, copy it with a copier (copy.h).
 */
#pragma once

#include <stdbool.h>

#include "daemon/base/bytes.h"
#include "daemon/base/intern.h"
#include "daemon/profile/account.h"

#define PROFILE_NO_MAPPING UINT32_MAX

/* This label marks the samples of the base in a difference; see difference.h. */
#define BASE_LABEL_KEY "pprof::base"

enum {
	PROFILE_MAX_DEPTH = 1 << 20, /* the most frames in a stack that is read from a file */
	PROFILE_NUMBER_SIZE = sizeof("-9223372036854775808"),
};

typedef uint32_t string_id;

struct value_type {
	string_id type, unit;
};

enum {
	MAPPING_HAS_FUNCTIONS = 1,
	MAPPING_HAS_FILES = 2,
	MAPPING_HAS_LINES = 4,
	MAPPING_HAS_INLINES = 8,
};

struct profile_mapping {
	uint64_t start, limit, file_offset;
	string_id path, build_id;
	uint64_t flags;
};

struct profile_function {
	string_id name, system_name, file;
	uint32_t start_line;
	/*
	 * The file within which the name is unique: the source file that defines the function, or
	 * the path of its mapping for a global symbol without DWARF. 0 if unknown. `file` cannot
	 * tell this, since it goes with the line. Only unspool reads this extension of pprof.
	 */
	string_id defined_in;
};

struct profile_line {
	uint32_t function;
	uint32_t line, column;
	/* Tells apart the blocks of code on one line (DWARF 5, 6.2.2). An extension of pprof. */
	uint32_t discriminator;
};

struct profile_location {
	uint64_t address;
	uint32_t mapping;
	uint32_t line_count : 31;    /* 0 if its producer did not name it */
	uint32_t is_folded : 1;	     /* the linker gave several functions this code */
	struct profile_line lines[]; /* innermost first */
};

/* A label has a text, or else a number and perhaps its unit. */
struct profile_label {
	string_id key, text;
	int64_t number;
	uint64_t unit;
};

struct profile_sample {
	uint32_t label_set;
	uint32_t depth;
	uint32_t locations[]; /* leaf first */
};

/* When one of the samples that a record sums was taken. See times.h. */
struct sample_time {
	int64_t time; /* on the scale of the profile's `time`; for a wait, its start */
	uint32_t sample, weight;
};

struct sample_times {
	struct sample_time *items;
	size_t count, capacity;
};

enum times_state {
	TIMES_UNKNOWN, /* the producer gave none, or one of the merged profiles had none */
	TIMES_KNOWN,   /* each record has at least one */
	TIMES_TOO_MANY,
	TIMES_DAMAGED,
};

struct profile {
	ARRAY(struct value_type) sample_types;
	string_id default_sample_type; /* without one, pprof shows the last */
	struct value_type period_type;
	int64_t period;
	/* In nanoseconds. `time` counts from 1970. */
	int64_t time, duration;
	ARRAY(string_id) comments; /* except those that are parsed into the accounts */
	struct account account;
	struct account base_account; /* of the base, in a difference */
	/* Patterns for the frames that the producer asks viewers to hide; see profile_prune(). */
	string_id drop_frames, keep_frames;
	string_id doc_url;

	struct intern strings, mappings, functions, locations, label_sets, samples;
	ARRAY(int64_t) values; /* for each sample, one of each type */
	struct {
		enum times_state state;
		const char *damage;	  /* a literal that says what is wrong with damaged times */
		struct sample_times list; /* in no order */
		struct intern weights;
	} times;
	struct bytes scratch;

	/* merge.c builds this index, to find the mapping of a file whatever its load address. */
	struct {
		struct intern keys;
		ARRAY(uint32_t) first; /* for each key, the first mapping that has it */
		size_t mappings_seen;
	} mappings_by_file;
};

struct profile *profile_new(void);
void profile_free(struct profile *profile);

static inline void profile_drop(struct profile **profile)
{
	profile_free(*profile);
}

/* Frees `*profile`, and puts @replacement in its place. */
static inline void profile_replace(struct profile **profile, struct profile *replacement)
{
	profile_free(*profile);
	*profile = replacement;
}

/* Bytes that are not UTF-8 are escaped, since readers of pprof may refuse them. NULL is "". */
string_id profile_add_string(struct profile *profile, const char *text);
/* Like profile_add_string(), for @size bytes. A NUL among them is escaped too. */
string_id profile_add_text(struct profile *profile, const char *text, size_t size);
uint32_t profile_add_mapping(struct profile *profile, struct profile_mapping mapping);
uint32_t profile_add_function(struct profile *profile, struct profile_function function);
uint32_t profile_add_location(struct profile *profile, uint32_t mapping, uint64_t address,
			      const struct profile_line *lines, size_t line_count);
uint32_t profile_add_location_like(struct profile *profile, const struct profile_location *header,
				   const struct profile_line *lines);
/*
 * Returns the system name for a function whose @name is not demangled from a symbol. That is @name
 * itself, or 0 if pprof would mistake it for C++.
 */
string_id profile_system_name(const struct profile *profile, string_id name);

/* Adds a location that has only a name, such as "[truncated: no-rule]" or a folded frame. */
uint32_t profile_add_marker(struct profile *profile, string_id name);
uint32_t profile_add_label_set(struct profile *profile, const struct profile_label *labels,
			       size_t count);
/* Adds a sample, and returns the id of its record. All sample types must have been added before. */
uint32_t profile_add_sample(struct profile *profile, uint32_t label_set, const uint32_t *locations,
			    size_t depth, const int64_t *values);
/* A comment that states a part of an account is added to that account instead. */
void profile_add_comment(struct profile *profile, const char *text);
/* Like profile_add_comment(), for a string that the profile already holds. */
void profile_add_comment_id(struct profile *profile, string_id id);

/* Returns the account, with the span and the periods filled in even if the profile is no merge. */
struct account profile_account(const struct profile *profile);
/* Returns both accounts as comments, each ended by a newline. The caller frees the text. */
char *profile_account_comments(const struct profile *profile);

/* Returns the sum of the first sample type, which in unspool's own profiles is the count. */
int64_t profile_sample_count(const struct profile *profile);

/* Returns the index of the sample type @name, in any letter case, or else the number of types. */
size_t profile_find_type(const struct profile *profile, const char *name);
/* Returns the index of the type that viewers show first, or 0 if the profile has no types. */
size_t profile_default_type(const struct profile *profile);

/* Returns the first label in @set with that @key, or NULL. */
const struct profile_label *profile_find_label(const struct profile *profile, uint32_t set,
					       const char *key);
/* Returns the text of @label, or else its number, which is formatted into @number. */
const char *profile_label_text(const struct profile *profile, const struct profile_label *label,
			       char number[PROFILE_NUMBER_SIZE]);

/* A file may hold any values, so their sums wrap, as pprof's do. */
static inline int64_t value_add(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

/* Returns the absolute value, which is right for INT64_MIN too. */
static inline uint64_t value_size(int64_t value)
{
	return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

/* A pointer that these functions return is valid until the next part of its kind is added. */
static inline const char *profile_string(const struct profile *profile, string_id id)
{
	return intern_key(&profile->strings, id);
}

static inline const struct profile_mapping *profile_mapping(const struct profile *profile,
							    uint32_t id)
{
	return intern_key(&profile->mappings, id);
}

/* Returns the mapping of @location, or all zeros if it has none. */
static inline struct profile_mapping location_mapping(const struct profile *profile,
						      const struct profile_location *location)
{
	return location->mapping == PROFILE_NO_MAPPING
		       ? (struct profile_mapping){ 0 }
		       : *profile_mapping(profile, location->mapping);
}

static inline const struct profile_label *profile_labels(const struct profile *profile,
							 uint32_t set, size_t *count)
{
	*count = intern_size(&profile->label_sets, set) / sizeof(struct profile_label);
	return intern_key(&profile->label_sets, set);
}

static inline const struct profile_function *profile_function(const struct profile *profile,
							      uint32_t id)
{
	return intern_key(&profile->functions, id);
}

static inline const struct profile_location *profile_location(const struct profile *profile,
							      uint32_t id)
{
	return intern_key(&profile->locations, id);
}

static inline const struct profile_sample *profile_sample(const struct profile *profile,
							  uint32_t id)
{
	return intern_key(&profile->samples, id);
}

static inline int64_t *profile_values(const struct profile *profile, uint32_t sample)
{
	return profile->values.items + sample * profile->sample_types.count;
}
