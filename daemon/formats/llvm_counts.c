#include "daemon/formats/llvm_counts.h"

#include <ctype.h>
#include <sys/param.h>

#include "daemon/base/text.h"
#include "daemon/profile/clone_suffix.h"
#include "daemon/profile/kernel_mapping.h"

#define NONE UINT32_MAX
/* Each level indents all below it, so the size of the text grows with the square of this. */
#define MAX_INLINE_DEPTH 256
/* -funique-internal-linkage-names adds this suffix and a number before any optimisation. */
#define UNIQUE_SUFFIX ".__uniq."

/* Where the code of one location counts. */
struct site {
	bool is_known;
	uint32_t name;	   /* of the outermost function, or NONE */
	uint32_t function; /* the body of that function, or NONE */
	uint32_t line;	   /* in the innermost body, or NONE */
	double self;
};

struct counter {
	struct llvm_counts *counts;
	const struct profile *profile;
	struct site *sites; /* for each location */
};

void llvm_counts_deinit(struct llvm_counts *counts)
{
	intern_deinit(&counts->names);
	intern_deinit(&counts->bodies);
	intern_deinit(&counts->lines);
	intern_deinit(&counts->targets);
	free(counts->body_counts.items);
	free(counts->line_counts.items);
	free(counts->target_counts.items);
}

/*
 * LLVM packs three numbers into a discriminator, and looks up only the lowest. That is a set bit
 * for 0, or else takes 7 or 14 bits: see DILocation::getUnsignedFromPrefixEncoding().
 */
static uint32_t base_discriminator(uint32_t bits)
{
	return bits & 1 ? 0 : (bits >> 1 & 0x1f) | (bits & 0x40 ? bits >> 2 & 0xfe0 : 0);
}

/*
 * The format has no quoting, and tells a count from a name by its first character. This also leaves
 * out markers, PLT stubs and the placeholders of unnamed code.
 */
static bool is_symbol(const char *name)
{
	if (!*name || isdigit((unsigned char)*name) || strchr("#![", *name))
		return false;
	for (; *name; name++) {
		if ((unsigned char)*name <= ' ' || strchr(":@+\x7f", *name))
			return false;
	}
	return true;
}

/* A function does not have the suffixes of its clones and parts yet when the profile is read. */
static uint32_t name_add(struct counter *counter, uint32_t id)
{
	const struct profile_function *function = profile_function(counter->profile, id);
	const char *symbol =
		profile_string(counter->profile, function->system_name ?: function->name);
	const char *unique = text_after(strstr(symbol, UNIQUE_SUFFIX) ?: "", UNIQUE_SUFFIX);
	size_t length =
		unique ? (size_t)(strchrnul(unique, '.') - symbol) : clone_origin_length(symbol);
	scoped_free char *name = allocated(strndup(symbol, length));

	return is_symbol(name) ? intern_add_string(&counter->counts->names, name) : NONE;
}

static uint32_t body_add(struct llvm_counts *counts, struct llvm_call call)
{
	uint32_t id = intern_add(&counts->bodies, &call, sizeof(call));

	if (id == counts->body_counts.count)
		array_append(&counts->body_counts, (struct llvm_body){ 0 });
	return id;
}

static uint32_t line_add(struct llvm_counts *counts, struct llvm_place place)
{
	uint32_t id = intern_add(&counts->lines, &place, sizeof(place));

	if (id == counts->line_counts.count)
		array_append(&counts->line_counts, 0);
	return id;
}

static void site_fill(struct counter *counter, struct site *site,
		      const struct profile_location *location)
{
	struct llvm_place place = { LLVM_NO_PARENT, 0, 0 };

	for (size_t i = location->line_count; i--;) {
		const struct profile_line *line = &location->lines[i];
		uint32_t start = profile_function(counter->profile, line->function)->start_line;
		uint32_t name = name_add(counter, line->function);
		bool is_outermost = place.body == LLVM_NO_PARENT;

		if (is_outermost)
			site->name = name;
		if (name == NONE || !start)
			return;
		place.body = body_add(counter->counts, (struct llvm_call){ place, name });
		/* LLVM keeps 16 bits of the difference, even if it is negative. */
		place.offset = (line->line - start) & UINT16_MAX;
		place.discriminator = base_discriminator(line->discriminator);
		if (is_outermost)
			site->function = place.body;
	}
	site->line = line_add(counter->counts, place);
}

static struct site *site_get(struct counter *counter, uint32_t id)
{
	const struct profile_location *location = profile_location(counter->profile, id);
	struct site *site = &counter->sites[id];

	if (site->is_known)
		return site;
	*site = (struct site){ true, NONE, NONE, NONE, 0 };
	/* Code does not call the kernel's functions, but is interrupted by them. */
	if (location->line_count && location->line_count <= MAX_INLINE_DEPTH &&
	    !is_kernel_mapping(profile_string(counter->profile,
					      location_mapping(counter->profile, location).path)))
		site_fill(counter, site, location);
	return site;
}

static void target_add(struct llvm_counts *counts, uint32_t line, uint32_t name, double value)
{
	struct llvm_call call = { *(const struct llvm_place *)intern_key(&counts->lines, line),
				  name };
	uint32_t id = intern_add(&counts->targets, &call, sizeof(call));

	if (id == counts->target_counts.count)
		array_append(&counts->target_counts, 0);
	counts->target_counts.items[id] += value;
}

/* Until targets_estimate(), a target has the time in the callee's own code under that call. */
static void sample_add(struct counter *counter, const struct profile_sample *sample, double value)
{
	const struct site *callee = NULL;

	for (size_t depth = 0; depth < sample->depth; depth++) {
		struct site *site = site_get(counter, sample->locations[depth]);

		if (!depth)
			site->self += value;
		if (callee && callee->name != NONE && site->line != NONE)
			target_add(counter->counts, site->line, callee->name,
				   depth == 1 ? value : 0);
		callee = site;
	}
}

static const struct llvm_place *line_place(const struct llvm_counts *counts, uint32_t line)
{
	return intern_key(&counts->lines, line);
}

static const struct llvm_call *body_call(const struct llvm_counts *counts, uint32_t body)
{
	return intern_key(&counts->bodies, body);
}

static void lines_count(struct counter *counter)
{
	struct llvm_counts *counts = counter->counts;

	for (size_t id = 0; id < intern_count(&counter->profile->locations); id++) {
		const struct site *site = &counter->sites[id];

		if (!site->is_known || site->line == NONE)
			continue;
		counts->line_counts.items[site->line] += site->self;
		counts->body_counts.items[line_place(counts, site->line)->body].total += site->self;
		counts->total += site->self;
	}
	for (size_t body = counts->body_counts.count; body--;) {
		uint32_t parent = body_call(counts, body)->from.body;

		if (parent != LLVM_NO_PARENT)
			counts->body_counts.items[parent].total +=
				counts->body_counts.items[body].total;
	}
}

static void first_place_offer(struct llvm_counts *counts, uint64_t *firsts,
			      const struct llvm_place *place, double count)
{
	uint64_t rank = 1 + ((uint64_t)place->offset << 32 | place->discriminator);

	if (count > 0 && (!firsts[place->body] || rank < firsts[place->body])) {
		firsts[place->body] = rank;
		counts->body_counts.items[place->body].head = count;
	}
}

/* As in LLVM's own estimate, a body is entered as often as its first line with samples runs. */
static void heads_estimate(struct llvm_counts *counts)
{
	scoped_free uint64_t *firsts = new_array(uint64_t, counts->body_counts.count);

	for (size_t line = 0; line < counts->line_counts.count; line++)
		first_place_offer(counts, firsts, line_place(counts, line),
				  counts->line_counts.items[line]);
	for (size_t body = counts->body_counts.count; body--;) {
		const struct llvm_place *from = &body_call(counts, body)->from;

		if (from->body != LLVM_NO_PARENT)
			first_place_offer(counts, firsts, from,
					  counts->body_counts.items[body].head);
	}
}

/*
 * The entries of a function are divided among its callers as its own time is. Nothing tells how
 * often a function without lines was entered, so a call of one counts for nothing.
 */
static void targets_estimate(struct llvm_counts *counts)
{
	scoped_free double *calls = new_array(double, counts->line_counts.count);

	for (size_t id = 0; id < counts->target_counts.count; id++) {
		const struct llvm_call *call = intern_key(&counts->targets, id);
		struct llvm_call function = { { LLVM_NO_PARENT, 0, 0 }, call->name };
		double *count = &counts->target_counts.items[id];
		struct llvm_body callee = { 0 };
		uint32_t body, line = line_add(counts, call->from);

		if (intern_find(&counts->bodies, &function, sizeof(function), &body))
			callee = counts->body_counts.items[body];
		*count = callee.total > 0 ? callee.head * MIN(*count / callee.total, 1) : 0;
		calls[line] += *count;
		counts->line_counts.items[line] = MAX(counts->line_counts.items[line], calls[line]);
	}
}

static void discriminators_check(const struct counter *counter)
{
	const struct profile *profile = counter->profile;
	size_t count = intern_count(&profile->mappings), best = 0;
	scoped_free double *sums = new_array(double, count);
	scoped_free bool *has_any = new_array(bool, count);

	for (size_t id = 0; id < intern_count(&profile->locations); id++) {
		const struct profile_location *location = profile_location(profile, id);
		const struct site *site = &counter->sites[id];

		if (location->mapping == PROFILE_NO_MAPPING || !site->is_known ||
		    site->line == NONE)
			continue;
		sums[location->mapping] += site->self;
		best = sums[location->mapping] > sums[best] ? location->mapping : best;
		for (size_t i = 0; i < location->line_count; i++)
			has_any[location->mapping] |= location->lines[i].discriminator != 0;
	}
	if (sums[best] > 0 && !has_any[best])
		counter->counts->without_discriminators = profile_mapping(profile, best)->path;
}

void llvm_counts_make(struct llvm_counts *counts, const struct profile *profile, size_t type)
{
	scoped_free struct site *sites = new_array(struct site, intern_count(&profile->locations));
	struct counter counter = { counts, profile, sites };

	for (size_t id = 0; id < intern_count(&profile->samples); id++) {
		int64_t value = profile_values(profile, id)[type];

		if (value > 0)
			sample_add(&counter, profile_sample(profile, id), (double)value);
	}
	lines_count(&counter);
	heads_estimate(counts);
	targets_estimate(counts);
	discriminators_check(&counter);
}
